/* From JSON to the model's fields. A value that is missing or null gives the field's default. */
#include "recording/decode.h"

#include <errno.h>
#include <math.h>

#include "model/schema.h"
#include "recording/recording.h"

#define MAX_CORES 16384
#define MAX_ROWS 1000000 /* of one table */
#define MAX_DEPTH 65536
#define MAX_TREE_DEPTH 32768
/*
 * Columns may be left out, so a few bytes could claim millions of rows. Of what the writer makes,
 * a figure grows the most, at about 10 times.
 */
#define MAX_GROWTH 256
#define FREE_BYTES (256 << 10)

static void decode(struct decoder *decoder, const struct field *field, void *row,
                   const json_t *value);

static bool require(struct decoder *decoder, bool holds, const char *name)
{
    if (!holds && !decoder->error)
        error__set(&decoder->error, EINVAL, "its field '%s' has an impossible value", name);
    return !decoder->error;
}

static bool reserve(struct decoder *decoder, uint64_t bytes)
{
    decoder->bytes += bytes;
    if (decoder->bytes > RECORDING_MAX_BYTES && !decoder->error)
        error__set(&decoder->error, EFBIG, "it would take more than 2 GiB of memory");
    if (decoder->bytes > FREE_BYTES + MAX_GROWTH * decoder->text_bytes && !decoder->error)
        error__set(&decoder->error, EFBIG, "it claims far more rows than it holds");
    return !decoder->error;
}

static bool is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

static int64_t decode_whole(struct decoder *decoder, const json_t *value, int64_t min, int64_t max,
                            const char *name)
{
    int64_t whole = json_integer_value(value);
    bool typed = !is_given(value) || json_is_integer(value);

    return require(decoder, typed && whole >= min && whole <= max, name) ? whole : 0;
}

static double decode_real(struct decoder *decoder, const json_t *value, double min,
                          const char *name)
{
    double real = json_number_value(value);
    bool typed = !is_given(value) || json_is_number(value);

    return require(decoder, typed && real >= min && real <= MAX_REAL, name) ? real : 0;
}

static const char *decode_text(struct decoder *decoder, const json_t *value, const char *name)
{
    require(decoder, !is_given(value) || json_is_string(value), name);
    return profile__text(decoder->profile, json_string_value(value));
}

static unsigned decode_choice(struct decoder *decoder, const json_t *value,
                              const char *const *choices, const char *name)
{
    const char *text = decode_text(decoder, value, name);

    for (unsigned i = 0; text && choices[i]; i++)
        if (g_str_equal(choices[i], text))
            return i;
    if (text && !decoder->error)
        error__set(&decoder->error, EINVAL, "its field '%s' has a value that this aeprof lacks",
                   name);
    return 0;
}

static struct figure decode_figure(struct decoder *decoder, const json_t *value, const char *name)
{
    const json_t *high = json_object_get(value, "high");
    const char *why = decode_text(decoder, json_object_get(value, "why"), name);
    struct figure figure;

    if (!is_given(value))
        return figure__absent("the recording does not have it");
    if (!json_is_object(value))
        return figure__exact(decode_real(decoder, value, -MAX_REAL, name));
    figure = (struct figure){
        .kind = decode_choice(decoder, json_object_get(value, "kind"), figure_kinds, name),
        .value = decode_real(decoder, json_object_get(value, "value"), -MAX_REAL, name),
        .low = decode_real(decoder, json_object_get(value, "low"), -MAX_REAL, name),
        .high = is_given(high) ? decode_real(decoder, high, -MAX_REAL, name) : INFINITY,
    };
    figure.why = g_intern_string(why || figure__known(figure) ? why : "no reason was recorded");
    return figure;
}

static void decode_struct(struct decoder *decoder, const struct shape *shape, void *row,
                          const json_t *object)
{
    require(decoder, !is_given(object) || json_is_object(object), shape->tag);
    FOR_EACH_FIELD (field, shape)
        decode(decoder, field, row, json_object_get(object, field->name));
}

/* Goes through a whole row even after an error, as its destructor expects its lists. */
static void decode_row(struct decoder *decoder, const struct shape *shape, void *row,
                       const json_t *table, size_t index)
{
    FOR_EACH_FIELD (field, shape) {
        const json_t *column = json_object_get(table, field->name);

        require(decoder, !column || index < json_array_size(column), field->name);
        decode(decoder, field, row, json_array_get(column, index));
    }
}

static void decode_rows(struct decoder *decoder, const struct field *list, void *owner,
                        const json_t *table)
{
    size_t count = decode_whole(decoder, json_object_get(table, "rows"), 0, MAX_ROWS, list->name);

    field__make_list(list, owner);
    require(decoder, !is_given(table) || json_is_object(table), list->name);
    reserve(decoder, count * list->shape->size);
    for (size_t i = 0; i < count && !decoder->error; i++)
        decode_row(decoder, list->shape, field__add_row(list, owner), table, i);
}

static void decode_cores(struct decoder *decoder, const struct field *field, void *owner,
                         const json_t *table)
{
    unsigned count = decoder->profile->core_count;

    if (!reserve(decoder, count * field->shape->size))
        return;
    MEMBER(void *, owner, field) = g_malloc0_n(count, field->shape->size);
    for (unsigned i = 0; i < count; i++)
        decode_row(decoder, field->shape, field__row(field, owner, i), table, i);
}

static void decode_optional(struct decoder *decoder, const struct field *field, void *owner,
                            const json_t *object)
{
    if (!is_given(object) || !require(decoder, !MEMBER(void *, owner, field), field->name))
        return;
    MEMBER(void *, owner, field) = field->shape->create();
    decode_struct(decoder, field->shape, MEMBER(void *, owner, field), object);
}

static void *decode_operation(struct decoder *decoder, const json_t *value, const char *name)
{
    const GPtrArray *operations = decoder->profile->operations;
    int64_t index = decode_whole(decoder, value, 0, (int64_t)operations->len - 1, name);

    return decoder->error ? NULL : operations->pdata[index];
}

static void decode_frames(struct decoder *decoder, struct stack *stack, const json_t *array)
{
    size_t depth = json_array_size(array);

    if (!require(decoder, depth <= MAX_DEPTH, "frames") ||
        !reserve(decoder, depth * sizeof *stack->frames))
        return;
    stack->depth = depth;
    stack->frames = g_new(uint32_t, depth);
    for (size_t i = 0; i < depth; i++)
        stack->frames[i] = decode_whole(decoder, json_array_get(array, i), 0,
                                        (int64_t)decoder->profile->frames->len - 1, "frames");
}

static void decode_points(struct decoder *decoder, struct traffic_type *type, const json_t *array)
{
    if (require(decoder, json_array_size(array) <= TRAFFIC_MAX_POINTS, "points"))
        type->point_count = json_array_size(array);
    for (size_t i = 0; i < type->point_count; i++)
        type->points[i] =
            (float)decode_real(decoder, json_array_get(array, i), -MAX_REAL, "points");
}

static void decode_notes(struct decoder *decoder, const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        g_ptr_array_add(decoder->profile->notes,
                        (void *)(decode_text(decoder, json_array_get(array, i), "notes") ?: ""));
}

static void decode(struct decoder *decoder, const struct field *field, void *row,
                   const json_t *value)
{
    const char *name = field->name;

    switch (field->kind) {
    case FIELD_BOOL:
        require(decoder, !is_given(value) || json_is_boolean(value), name);
        field__set_whole(field, row, json_is_true(value));
        break;
    case FIELD_INT:
        field__set_whole(field, row, decode_whole(decoder, value, INT_MIN, INT_MAX, name));
        break;
    case FIELD_U32:
        field__set_whole(field, row, decode_whole(decoder, value, 0, UINT32_MAX, name));
        break;
    case FIELD_U64:
        field__set_whole(field, row, decode_whole(decoder, value, 0, INT64_MAX, name));
        break;
    case FIELD_CHOICE:
        field__set_whole(field, row, decode_choice(decoder, value, field->choices, name));
        break;
    case FIELD_REAL:
        MEMBER(double, row, field) = decode_real(decoder, value, 0, name);
        break;
    case FIELD_TEXT:
        MEMBER(const char *, row, field) =
            decode_text(decoder, value, name) ?: profile__text(decoder->profile, "");
        break;
    case FIELD_MAYBE_TEXT:
    case FIELD_COMMAND:
        MEMBER(const char *, row, field) = decode_text(decoder, value, name);
        break;
    case FIELD_FIGURE:
        MEMBER(struct figure, row, field) = decode_figure(decoder, value, name);
        break;
    case FIELD_COUNTS:
        for (size_t i = 0; i < field->length; i++)
            (&MEMBER(uint64_t, row, field))[i] =
                decode_whole(decoder, json_array_get(value, i), 0, INT64_MAX, name);
        break;
    case FIELD_STRUCT:
        decode_struct(decoder, field->shape, &MEMBER(char, row, field), value);
        break;
    case FIELD_OPTIONAL:
        decode_optional(decoder, field, row, value);
        break;
    case FIELD_LIST:
    case FIELD_OPERATIONS:
        decode_rows(decoder, field, row, value);
        break;
    case FIELD_CORES:
        decode_cores(decoder, field, row, value);
        break;
    case FIELD_OPERATION:
        MEMBER(void *, row, field) = decode_operation(decoder, value, name);
        break;
    case FIELD_NOTES:
        decode_notes(decoder, value);
        break;
    case FIELD_FRAMES:
        decode_frames(decoder, row, value);
        break;
    case FIELD_POINTS:
        decode_points(decoder, row, value);
        break;
    case FIELD_UNSAVED:
        break;
    }
}

void decoder__add(struct decoder *decoder, const json_t *part, bool first)
{
    if (first)
        decode_whole(decoder, json_object_get(part, "core_count"), 1, MAX_CORES, "core_count");
    FOR_EACH_FIELD (field, &profile_shape)
        if (first || field->kind == FIELD_LIST || field->kind == FIELD_OPERATIONS ||
            field->kind == FIELD_OPTIONAL)
            decode(decoder, field, decoder->profile, json_object_get(part, field->name));
}

static void check_stacks(struct decoder *decoder, const GArray *stacks)
{
    const struct profile *profile = decoder->profile;

    for (unsigned i = 0; i < stacks->len; i++) {
        const struct stack *stack = &g_array_index(stacks, struct stack, i);

        require(decoder, stack->thread < profile->threads->len, "thread");
        require(decoder, stack->core < profile->core_count, "core");
    }
}

static void check_timeline(struct decoder *decoder)
{
    const struct profile *profile = decoder->profile;
    const struct moment *moments = (const struct moment *)profile->timeline->data;

    require(decoder, profile->tick_ns >= 1 || (!profile->tick_ns && !profile->timeline->len),
            "tick_ns");
    for (unsigned i = 0; i < profile->timeline->len; i++) {
        require(decoder, moments[i].stack < profile->stacks->len, "stack");
        require(decoder, !i || moments[i - 1].tick <= moments[i].tick, "tick");
    }
}

static void check_tree(struct decoder *decoder, const struct process_tree *tree)
{
    g_autofree unsigned *depths = g_new0(unsigned, tree->nodes->len);

    require(decoder, tree->nodes->len && process_tree__node(tree, 0)->parent == NO_PARENT, "nodes");
    for (uint32_t i = 1; i < tree->nodes->len; i++) {
        uint32_t parent = process_tree__node(tree, i)->parent;

        if (require(decoder, parent < i && depths[parent] < MAX_TREE_DEPTH, "parent"))
            depths[i] = depths[parent] + 1;
    }
}

void decoder__finish(struct decoder *decoder)
{
    check_stacks(decoder, decoder->profile->stacks);
    check_stacks(decoder, decoder->profile->lock_waits);
    check_timeline(decoder);
    if (decoder->profile->tree)
        check_tree(decoder, decoder->profile->tree);
}
