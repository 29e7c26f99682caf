/* pprof's gzipped protocol buffer. Messages that are joined read as one, so it is made in pieces.
 */
#include <math.h>

#include "base/gzip.h"
#include "output/format.h"
#include "output/text.h"
#include "pprof.pb-c.h"

#define MAX_MEASURES 5

struct pprof {
    const struct views *views;
    const struct profile *profile;
    GString *bytes;
    GHashTable *strings;  /* a text -> its index */
    GHashTable *mappings; /* a path -> its id */
    GArray *locations;    /* of the stack at hand */
};

struct measure {
    const char *name, *unit;
    double value;
};

static void emit(struct pprof *pprof, Pprof__Profile piece)
{
    size_t used = pprof->bytes->len;

    piece.base.descriptor = &pprof__profile__descriptor;
    g_string_set_size(pprof->bytes, used + pprof__profile__get_packed_size(&piece));
    pprof__profile__pack(&piece, (uint8_t *)pprof->bytes->str + used);
}

static int64_t string_index(struct pprof *pprof, const char *text)
{
    void *index = GUINT_TO_POINTER(g_hash_table_size(pprof->strings));
    g_autofree char *printable = NULL;
    void *known;

    if (!text)
        return 0;
    if (g_hash_table_lookup_extended(pprof->strings, text, NULL, &known))
        return GPOINTER_TO_UINT(known);
    printable = text__printable(text);
    g_hash_table_insert(pprof->strings, g_strdup(text), index);
    emit(pprof, (Pprof__Profile){.n_strings = 1, .strings = &printable});
    return GPOINTER_TO_UINT(index);
}

/* The second is the one that a reader shows first. */
static size_t measures_of(const struct profile *profile, const struct stack *stack,
                          struct measure measures[MAX_MEASURES])
{
    double samples = (double)stack->samples, waited = stack->waited.ns;
    bool runnable = stack->activity == ACTIVITY_RUNNABLE;

    measures[0] = (struct measure){"samples", "count", samples};
    measures[1] = (struct measure){"cpu", "nanoseconds", samples * profile->sample_weight_ns};
    measures[2] = (struct measure){"wall", "nanoseconds", waits__stack_ns(profile, stack)};
    measures[3] = (struct measure){"blocked", "nanoseconds", runnable ? 0 : waited};
    measures[4] = (struct measure){"runnable", "nanoseconds", runnable ? waited : 0};
    if (profile->event.name)
        measures[1] =
            (struct measure){profile->event.name, "count", samples * profile->event.weight};
    return profile->samples.has_waits ? MAX_MEASURES : 2;
}

static void add_header(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    struct measure measures[MAX_MEASURES];
    size_t count = measures_of(profile, &(struct stack){.samples = 1}, measures);
    Pprof__Measure types[MAX_MEASURES], *listed[MAX_MEASURES];
    int64_t target = string_index(pprof, profile->target);

    for (size_t i = 0; i < MAX_MEASURES; i++) {
        pprof__measure__init(listed[i] = &types[i]);
        types[i].name = string_index(pprof, measures[i].name);
        types[i].unit = string_index(pprof, measures[i].unit);
    }
    emit(pprof, (Pprof__Profile){.n_measures = count,
                                 .measures = listed,
                                 .start_unix_ns = pprof->views->start_unix_ns,
                                 .duration_ns = llround(profile->seconds * 1e9),
                                 .period_measure = &types[1],
                                 .period = llround(measures[1].value),
                                 .n_comments = 1,
                                 .comments = &target,
                                 .default_measure = types[1].name});
}

static uint64_t mapping_id(struct pprof *pprof, const struct frame *frame)
{
    const char *path = frame->object ?: frame->kernel ? "[kernel]" : "[unknown]";
    Pprof__Mapping mapping = PPROF__MAPPING__INIT, *listed = &mapping;

    mapping.id = GPOINTER_TO_UINT(g_hash_table_lookup(pprof->mappings, path));
    if (mapping.id)
        return mapping.id;
    mapping.id = g_hash_table_size(pprof->mappings) + 1;
    mapping.path = string_index(pprof, path);
    mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlines = true;
    g_hash_table_insert(pprof->mappings, (void *)path, GUINT_TO_POINTER(mapping.id));
    emit(pprof, (Pprof__Profile){.n_mappings = 1, .mappings = &listed});
    return mapping.id;
}

/* A reader joins the functions that have one name and file. */
static void add_frame(struct pprof *pprof, const struct frame *frame, uint64_t id)
{
    Pprof__Function function = PPROF__FUNCTION__INIT, *functions = &function;
    Pprof__Location location = PPROF__LOCATION__INIT, *locations = &location;
    Pprof__Line line = PPROF__LINE__INIT, *lines = &line;

    function.id = location.id = line.function = id;
    function.name = string_index(pprof, frame->name);
    function.file = string_index(pprof, frame->file);
    line.number = frame->line;
    location.mapping = mapping_id(pprof, frame);
    location.n_lines = 1;
    location.lines = &lines;
    emit(pprof,
         (Pprof__Profile){
             .n_locations = 1, .locations = &locations, .n_functions = 1, .functions = &functions});
}

static void set_locations(struct pprof *pprof, const struct stack *stack)
{
    uint64_t cut = pprof->profile->frames->len + 1;

    g_array_set_size(pprof->locations, stack->depth);
    for (uint32_t i = 0; i < stack->depth; i++)
        g_array_index(pprof->locations, uint64_t, i) = stack->frames[stack->depth - 1 - i] + 1;
    if (!stack->whole || !stack->depth)
        g_array_append_val(pprof->locations, cut);
}

static void add_sample(struct pprof *pprof, const struct stack *stack)
{
    const struct thread *thread =
        &g_array_index(pprof->profile->threads, struct thread, stack->thread);
    g_autofree char *pid = g_strdup_printf("%d", thread->pid);
    g_autofree char *core = g_strdup_printf("%u", stack->core);
    const char *tags[][2] = {
        {"thread", g_array_index(pprof->views->threads, struct thread_view, stack->thread).label},
        {"pid", pid},
        {"core", core},
    };
    Pprof__Label labels[G_N_ELEMENTS(tags)], *listed[G_N_ELEMENTS(tags)];
    Pprof__Sample sample = PPROF__SAMPLE__INIT, *samples = &sample;
    struct measure measures[MAX_MEASURES];
    int64_t values[MAX_MEASURES];

    sample.n_values = measures_of(pprof->profile, stack, measures);
    sample.values = values;
    for (size_t i = 0; i < sample.n_values; i++)
        values[i] = llround(measures[i].value);
    /* A wait is on no core. */
    sample.n_labels = G_N_ELEMENTS(tags) - (stack->activity != ACTIVITY_RUNNING);
    sample.labels = listed;
    for (size_t i = 0; i < sample.n_labels; i++) {
        pprof__label__init(listed[i] = &labels[i]);
        labels[i].key = string_index(pprof, tags[i][0]);
        labels[i].text = string_index(pprof, tags[i][1]);
    }
    set_locations(pprof, stack);
    sample.n_locations = pprof->locations->len;
    sample.locations = (uint64_t *)pprof->locations->data;
    emit(pprof, (Pprof__Profile){.n_samples = 1, .samples = &samples});
}

void pprof__write(const struct views *views, FILE *out)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) mappings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) locations = g_array_new(false, false, sizeof(uint64_t));
    const struct profile *profile = views->profile;
    struct pprof pprof = {views, profile, bytes, strings, mappings, locations};

    string_index(&pprof, "");
    add_header(&pprof);
    /* A reader names the profile after the first mapping, so that is the hottest function's. */
    if (views->functions->len) {
        const struct function_profile *hottest = (struct function_profile *)views->functions->data;

        mapping_id(&pprof, &(struct frame){.object = hottest->object, .kernel = hottest->kernel});
    }
    for (unsigned i = 0; i < profile->frames->len; i++)
        add_frame(&pprof, &g_array_index(profile->frames, struct frame, i), i + 1);
    add_frame(&pprof, &(struct frame){.name = "[cut]"}, profile->frames->len + 1);
    for (unsigned i = 0; i < profile->stacks->len; i++)
        add_sample(&pprof, &g_array_index(profile->stacks, struct stack, i));
    gzip__write(bytes->str, bytes->len, out);
}
