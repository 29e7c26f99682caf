/* Access to a struct's members through their descriptions. */
#include "model/schema.h"

size_t field__row_count(const struct field *field, const void *owner, const struct profile *profile)
{
    if (field->kind == FIELD_CORES)
        return profile->core_count;
    if (field->kind == FIELD_OPERATIONS)
        return MEMBER(GPtrArray *, owner, field)->len;
    return MEMBER(GArray *, owner, field) ? MEMBER(GArray *, owner, field)->len : 0;
}

void *field__row(const struct field *field, const void *owner, size_t index)
{
    if (field->kind == FIELD_CORES)
        return MEMBER(char *, owner, field) + index * field->shape->size;
    if (field->kind == FIELD_OPERATIONS)
        return MEMBER(GPtrArray *, owner, field)->pdata[index];
    return MEMBER(GArray *, owner, field)->data + index * field->shape->size;
}

void field__make_list(const struct field *field, void *owner)
{
    if (!MEMBER(GArray *, owner, field))
        MEMBER(GArray *, owner, field) = g_array_new(false, true, field->shape->size);
}

void *field__add_row(const struct field *field, void *owner)
{
    GArray *list = MEMBER(GArray *, owner, field);
    void *row;

    if (field->kind == FIELD_OPERATIONS) {
        row = g_malloc0(field->shape->size);
        g_ptr_array_add(MEMBER(GPtrArray *, owner, field), row);
        return row;
    }
    g_array_set_size(list, list->len + 1);
    return memset(field__row(field, owner, list->len - 1), 0, field->shape->size);
}

int64_t field__whole(const struct field *field, const void *row)
{
    switch (field->kind) {
    case FIELD_BOOL:
        return MEMBER(bool, row, field);
    case FIELD_INT:
        return MEMBER(int, row, field);
    case FIELD_U64:
        return (int64_t)MIN(MEMBER(uint64_t, row, field), INT64_MAX);
    default:
        return MEMBER(uint32_t, row, field);
    }
}

void field__set_whole(const struct field *field, void *row, int64_t value)
{
    switch (field->kind) {
    case FIELD_BOOL:
        MEMBER(bool, row, field) = value;
        break;
    case FIELD_INT:
        MEMBER(int, row, field) = (int)value;
        break;
    case FIELD_U64:
        MEMBER(uint64_t, row, field) = value;
        break;
    default:
        MEMBER(uint32_t, row, field) = value;
    }
}
