/* Writes a recording: the model's fields as JSON, in parts that are compressed one by one. */
#include <jansson.h>
#include <math.h>

#include "base/gzip.h"
#include "model/schema.h"
#include "recording/recording.h"

#define PART_ROWS 4096
/* A part of several rows is split if it is larger. The reader takes much more. */
#define PART_BYTES (4 << 20)

struct writer {
    const struct profile *profile;
    GHashTable *operations; /* struct operation_profile -> its index */
    FILE *out;
};

static json_t *encode(const struct writer *writer, const struct field *field, const void *row);

static bool is_list(const struct field *field)
{
    return field->kind == FIELD_LIST || field->kind == FIELD_OPERATIONS;
}

static json_t *encode_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

    return valid ? json_string_nocheck(valid) : json_null();
}

static json_t *encode_real(double value)
{
    return fabs(value) <= MAX_REAL ? json_real(value) : json_null();
}

static json_t *encode_figure(struct figure figure)
{
    if (figure.kind == FIGURE_EXACT)
        return encode_real(figure.value);
    return json_pack("{ss so so so so*}", "kind", figure_kinds[figure.kind], "value",
                     encode_real(figure.value), "low", encode_real(figure.low), "high",
                     encode_real(figure.high), "why", figure.why ? encode_text(figure.why) : NULL);
}

/* Arguments are read from a process's memory, so only those that the user typed are saved. */
static json_t *encode_command(const struct writer *writer, const char *command)
{
    g_autofree char *program = NULL;

    if (!command || !strchr(command, ' ') || strstr(writer->profile->target, command))
        return encode_text(command);
    program = g_strdup_printf("%.*s ...", (int)strcspn(command, " "), command);
    return encode_text(program);
}

static json_t *encode_struct(const struct writer *writer, const struct shape *shape,
                             const void *row, bool with_lists)
{
    json_t *object = json_object();

    FOR_EACH_FIELD (field, shape)
        if (field->kind != FIELD_UNSAVED &&
            (with_lists || (!is_list(field) && field->kind != FIELD_OPTIONAL)))
            json_object_set_new(object, field->name, encode(writer, field, row));
    return object;
}

/* Whether a reader gets the same from a column that is left out. */
static bool is_default(const struct field *field, const json_t *value)
{
    return json_is_null(value) || json_is_false(value) ||
           (field->kind != FIELD_FIGURE && field->kind != FIELD_OPERATION &&
            json_is_number(value) && json_number_value(value) == 0);
}

static json_t *encode_rows(const struct writer *writer, const struct field *list, const void *owner,
                           size_t first, size_t count)
{
    json_t *table = json_pack("{sI}", "rows", (json_int_t)count);

    FOR_EACH_FIELD (field, list->shape) {
        json_auto_t *column = json_array();
        bool needed = false;

        for (size_t i = first; i < first + count; i++) {
            json_t *value = encode(writer, field, field__row(list, owner, i));

            needed |= !is_default(field, value);
            json_array_append_new(column, value);
        }
        if (needed)
            json_object_set(table, field->name, column);
    }
    return table;
}

static json_t *encode_array(const struct field *field, const void *row)
{
    const struct traffic_type *type = row;
    const struct profile *profile = row;
    const struct stack *stack = row;
    json_t *array = json_array();

    for (size_t i = 0; field->kind == FIELD_NOTES && i < profile->notes->len; i++)
        json_array_append_new(array, encode_text(profile->notes->pdata[i]));
    for (size_t i = 0; field->kind == FIELD_FRAMES && i < stack->depth; i++)
        json_array_append_new(array, json_integer(stack->frames[i]));
    for (size_t i = 0; field->kind == FIELD_POINTS && i < type->point_count; i++)
        json_array_append_new(array, encode_real(type->points[i]));
    for (size_t i = 0; field->kind == FIELD_COUNTS && i < field->length; i++)
        json_array_append_new(array,
                              json_integer(MIN((&MEMBER(uint64_t, row, field))[i], INT64_MAX)));
    return array;
}

static json_t *encode(const struct writer *writer, const struct field *field, const void *row)
{
    switch (field->kind) {
    case FIELD_BOOL:
        return json_boolean(field__whole(field, row));
    case FIELD_INT:
    case FIELD_U32:
    case FIELD_U64:
        return json_integer(field__whole(field, row));
    case FIELD_REAL:
        return encode_real(fmax(MEMBER(double, row, field), 0));
    case FIELD_TEXT:
    case FIELD_MAYBE_TEXT:
        return encode_text(MEMBER(const char *, row, field));
    case FIELD_COMMAND:
        return encode_command(writer, MEMBER(const char *, row, field));
    case FIELD_CHOICE:
        return encode_text(field->choices[field__whole(field, row)]);
    case FIELD_FIGURE:
        return encode_figure(MEMBER(struct figure, row, field));
    case FIELD_STRUCT:
        return encode_struct(writer, field->shape, &MEMBER(char, row, field), true);
    case FIELD_LIST:
    case FIELD_OPERATIONS:
    case FIELD_CORES:
        return encode_rows(writer, field, row, 0, field__row_count(field, row, writer->profile));
    case FIELD_OPERATION:
        return json_integer(
            GPOINTER_TO_UINT(g_hash_table_lookup(writer->operations, MEMBER(void *, row, field))));
    case FIELD_COUNTS:
    case FIELD_NOTES:
    case FIELD_FRAMES:
    case FIELD_POINTS:
        return encode_array(field, row);
    case FIELD_OPTIONAL:
        if (MEMBER(void *, row, field))
            return encode_struct(writer, field->shape, MEMBER(void *, row, field), true);
        break;
    case FIELD_UNSAVED:
        break;
    }
    return json_null();
}

/* Takes `part`. Writes nothing and returns false if it has more than `limit` bytes. */
static bool write_part(const struct writer *writer, json_t *part, size_t limit)
{
    g_autofree char *line = json_dumps(part, JSON_COMPACT);
    size_t length = strlen(line);

    json_decref(part);
    line[length] = '\n';
    if (length <= limit)
        gzip__write(line, length + 1, writer->out);
    return length <= limit;
}

static void write_rows(const struct writer *writer, const struct field *list)
{
    size_t total = field__row_count(list, writer->profile, writer->profile), step = PART_ROWS;

    for (size_t first = 0; first < total && !ferror(writer->out);) {
        size_t count = MIN(step, total - first);
        json_t *rows = encode_rows(writer, list, writer->profile, first, count);

        if (write_part(writer, json_pack("{so}", list->name, rows),
                       count > 1 ? PART_BYTES : SIZE_MAX))
            first += count;
        else
            step = count / 2;
    }
}

void recording__write(const struct profile *profile, FILE *out)
{
    g_autoptr(GHashTable) operations = g_hash_table_new(NULL, NULL);
    const struct writer writer = {profile, operations, out};

    for (unsigned i = 0; i < profile->operations->len; i++)
        g_hash_table_insert(operations, profile->operations->pdata[i], GUINT_TO_POINTER(i));
    write_part(&writer,
               json_pack("{ss si}", "format", RECORDING_FORMAT, "version", RECORDING_VERSION),
               SIZE_MAX);
    write_part(&writer, encode_struct(&writer, &profile_shape, profile, false), SIZE_MAX);
    FOR_EACH_FIELD (field, &profile_shape) {
        if (is_list(field))
            write_rows(&writer, field);
        else if (field->kind == FIELD_OPTIONAL && MEMBER(void *, profile, field))
            write_part(&writer, json_pack("{so}", field->name, encode(&writer, field, profile)),
                       SIZE_MAX);
    }
    write_part(&writer, json_pack("{sb}", "end", true), SIZE_MAX);
}
