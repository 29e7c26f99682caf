/* The function table. */
#include "model/functions.h"

#include "model/measures.h"

struct builder {
    const struct profile *profile;
    GArray *functions;
    GHashTable *by_name[2]; /* user and kernel: from a name to its index plus one */
    uint64_t samples;
};

static struct function_profile *function_at(const struct builder *builder, guint index)
{
    return &g_array_index(builder->functions, struct function_profile, index);
}

static guint find_or_add(struct builder *builder, const struct frame *frame)
{
    GHashTable *names = builder->by_name[frame->kernel];
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(names, frame->name));

    if (!number) {
        struct function_profile function = {
            .name = frame->name, .object = frame->object, .kernel = frame->kernel};

        number = g_array_append_val(builder->functions, function)->len;
        g_hash_table_insert(names, (gpointer)frame->name, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

/* A function's line with most self time, or for one that has none, with most time in callees. */
static void find_hottest_lines(struct builder *builder, const guint *function_of)
{
    const struct profile *profile = builder->profile;
    const struct frame *frames = (const struct frame *)profile->frames->data;
    g_autofree uint64_t *self = g_new0(uint64_t, profile->frames->len);
    g_autofree uint64_t *total = g_new0(uint64_t, profile->frames->len);

    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);

        for (uint32_t level = 0; level < stack->depth; level++)
            (level + 1 == stack->depth ? self : total)[stack->frames[level]] += stack->samples;
    }
    for (guint i = 0; i < profile->frames->len; i++) {
        struct function_profile *function = function_at(builder, function_of[i]);
        size_t best = function->hottest ? function->hottest - frames : i;

        if (frames[i].file && frames[i].line &&
            (self[i] != self[best] ? self[i] > self[best] : total[i] >= total[best]))
            function->hottest = &frames[i];
    }
}

static void add_stacks(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    guint *function_of = g_new0(guint, profile->frames->len);
    /* For each function, the last stack that it was charged for, plus one. */
    guint *charged = g_new0(guint, profile->frames->len);

    for (guint i = 0; i < profile->frames->len; i++) {
        const struct frame *frame = &g_array_index(profile->frames, struct frame, i);

        function_of[i] = find_or_add(builder, frame);
        if (function_at(builder, function_of[i])->object != frame->object)
            function_at(builder, function_of[i])->object = NULL;
    }
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);

        builder->samples += stack->samples;
        for (uint32_t level = 0; level < stack->depth; level++) {
            guint index = function_of[stack->frames[level]];
            struct function_profile *function = function_at(builder, index);

            if (charged[index] != i + 1) {
                function->total_samples += stack->samples;
                waits__add(&function->total_waiting, stack);
            }
            charged[index] = i + 1;
            if (level + 1 == stack->depth) {
                function->self_samples += stack->samples;
                waits__add(&function->self_waiting, stack);
            }
        }
    }
    find_hottest_lines(builder, function_of);
    g_free(charged);
    g_free(function_of);
}

/* A function that was asked for, or timed, gets a row even if no sample fell in it. */
static void add_operations(struct builder *builder)
{
    for (guint i = 0; i < builder->profile->operations->len; i++) {
        const struct operation_profile *operation = builder->profile->operations->pdata[i];
        struct frame frame = {.name = operation->name};
        guint index;

        if (operation->role == ROLE_ANY_SEND || measures__never_ran(&operation->total))
            continue;
        if (operation->role != ROLE_FUNCTION && !operation->latency.calls &&
            !g_hash_table_contains(builder->by_name[false], operation->name))
            continue;
        index = find_or_add(builder, &frame);
        function_at(builder, index)->operation = operation;
    }
}

static void set_calls(struct function_profile *function, struct figure cycles_per_ns)
{
    const struct operation_profile *operation = function->operation;

    if (!operation) {
        function->calls = function->ns_per_call = figure__absent("not counted; ask with --func");
    } else if (operation->batch || operation->can_miss) {
        /* Its count leaves out the misses, and may take in the messages of a batch form. */
        function->calls = function->ns_per_call = figure__absent("counted in messages, not calls");
    } else {
        function->calls = operation->total.count;
        function->ns_per_call = figure__divide(measures__average(&operation->total), cycles_per_ns);
    }
}

static bool was_seen(const struct function_profile *function)
{
    return function->total_samples || waits__ns(&function->total_waiting) > 0;
}

static void set_wall_time(const struct profile *profile, struct function_profile *function)
{
    struct figure unseen = figure__absent("no sample has a frame of this name");

    function->self_wall = function->total_wall = (struct wall_time){unseen, unseen, unseen};
    if (!was_seen(function))
        return;
    function->self_wall =
        waits__wall_time(profile, &function->self_waiting, function->self_samples);
    function->total_wall =
        waits__wall_time(profile, &function->total_waiting, function->total_samples);
}

static void set_figures(const struct builder *builder, struct function_profile *function)
{
    const struct profile *profile = builder->profile;
    struct figure cycles_per_ns = figure__exact(profile->cycles_per_ns);

    set_calls(function, cycles_per_ns);
    if (profile->samples.has_waits)
        set_wall_time(profile, function);
    if (!was_seen(function)) {
        function->self_share = figure__absent("no sample has a frame of this name");
        function->total_share = function->self_ns = function->total_ns = function->self_share;
        if (function->operation)
            function->total_ns =
                figure__divide(measures__cycles(&function->operation->total), cycles_per_ns);
        return;
    }
    function->self_share = figure__share(function->self_samples, builder->samples);
    function->total_share = figure__share(function->total_samples, builder->samples);
    if (profile->event.name) {
        function->self_ns = function->total_ns = figure__absent(NOT_TIME);
        function->of_events = true;
        function->self_events = profile__events(profile, function->self_samples);
        function->total_events = profile__events(profile, function->total_samples);
        return;
    }
    function->self_ns = figure__from_events(function->self_samples, profile->sample_weight_ns);
    function->total_ns = figure__from_events(function->total_samples, profile->sample_weight_ns);
}

static gint hottest_first(gconstpointer left, gconstpointer right)
{
    const struct function_profile *a = left, *b = right;

    if (a->self_samples != b->self_samples)
        return a->self_samples > b->self_samples ? -1 : 1;
    if (a->total_samples != b->total_samples)
        return a->total_samples > b->total_samples ? -1 : 1;
    if (waits__ns(&a->total_waiting) != waits__ns(&b->total_waiting))
        return waits__ns(&a->total_waiting) > waits__ns(&b->total_waiting) ? -1 : 1;
    return strcmp(a->name, b->name);
}

GArray *functions__of(const struct profile *profile)
{
    g_autoptr(GHashTable) user_names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) kernel_names = g_hash_table_new(g_str_hash, g_str_equal);
    struct builder builder = {
        .profile = profile,
        .functions = g_array_new(false, true, sizeof(struct function_profile)),
        .by_name = {user_names, kernel_names},
    };

    add_stacks(&builder);
    add_operations(&builder);
    for (guint i = builder.functions->len; i-- > 0;) {
        struct function_profile *function = function_at(&builder, i);

        if (was_seen(function) || function->operation)
            set_figures(&builder, function);
        else
            g_array_remove_index_fast(builder.functions, i);
    }
    g_array_sort(builder.functions, hottest_first);
    return builder.functions;
}
