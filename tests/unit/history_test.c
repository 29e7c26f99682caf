/* The sum of slices: true totals, and a bounded size. */
#include <math.h>
#include <unistd.h>

#include "model/history.h"
#include "profile_fixture.h"

/* No process has such an ID, so these count as having exited. */
#define GONE 5000000

static uint32_t add_task(struct profile *profile, pid_t id, const char *name)
{
    struct thread thread = {id, id, profile__text(profile, name), profile__text(profile, name),
                            NULL};

    return g_array_append_val(profile->threads, thread)->len - 1;
}

static void add_path(struct profile *slice, uint32_t thread, const char *leaf, uint64_t samples)
{
    struct stack *stack = add_frames(slice, thread, 2, samples);
    struct moment moment = {0, slice->stacks->len - 1, samples};

    stack->frames[0] = profile__add_frame(slice, &(struct frame){.name = "main"});
    stack->frames[1] = profile__add_frame(slice, &(struct frame){.name = leaf});
    slice->samples.kept += samples;
    slice->tick_ns = 1e7;
    g_array_append_val(slice->timeline, moment);
}

static void add_sends(struct profile *slice, pid_t pid, struct figure count)
{
    struct process_count row = {.pid = pid, .process_name = "app", .count = count};

    row.operation = add_operation(slice, "send", ROLE_MESSAGE, count, figure__exact(100));
    g_array_append_val(slice->process_counts, row);
}

static void add(struct history *history, struct profile *slice)
{
    history__add(history, slice);
    profile__free(slice);
}

/* Those of the stacks that end in `leaf`, or of all. */
static uint64_t samples_in(const struct profile *profile, const char *leaf)
{
    uint64_t samples = 0;

    for (unsigned i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
        uint32_t last = stack->frames[stack->depth - 1];

        if (!leaf || g_str_equal(g_array_index(profile->frames, struct frame, last).name, leaf))
            samples += stack->samples;
    }
    return samples;
}

static const struct measures *sends_of(const struct profile *profile)
{
    return &((struct operation_profile *)profile->operations->pdata[0])->total;
}

static void slices_read_as_one_run(G_GNUC_UNUSED void **state)
{
    struct history *history = history__new();
    struct profile *sum;

    assert_null(history__profile(history));
    for (unsigned i = 1; i <= 100; i++) {
        struct profile *slice = new_profile();

        add_path(slice, add_task(slice, getpid(), "app"), i % 2 ? "odd" : "even", i);
        add_sends(slice, getpid(), figure__exact(i));
        profile__add_note(slice, "a note");
        add(history, slice);
    }
    sum = history__profile(history);
    history__free(history);
    assert_true(sum->seconds == 200 && sum->sample_weight_ns == 1e6 && sum->samples.kept == 5050);
    assert_true(sends_of(sum)->count.kind == FIGURE_EXACT && sends_of(sum)->count.value == 5050);
    assert_true(samples_in(sum, "odd") == 2500 && samples_in(sum, "even") == 2550);
    assert_true(sum->stacks->len == 2 && sum->threads->len == 1 && sum->process_counts->len == 1);
    assert_true(sum->runs->len == 0 && sum->notes->len == 1 && sum->timeline->len == 100);
    assert_true(g_array_index(sum->timeline, struct moment, 99).tick * sum->tick_ns == 198e9);
    profile__free(sum);
}

static void a_slice_without_a_count_makes_a_lower_bound(G_GNUC_UNUSED void **state)
{
    struct figure counts[] = {figure__exact(5), figure__absent("too hot"), figure__exact(7)};
    struct history *history = history__new();
    struct profile *sum;

    for (unsigned i = 0; i < G_N_ELEMENTS(counts); i++) {
        struct profile *slice = new_profile();

        add_sends(slice, getpid(), counts[i]);
        add(history, slice);
    }
    sum = history__profile(history);
    assert_true(sends_of(sum)->count.kind == FIGURE_LOWER_BOUND);
    assert_true(sends_of(sum)->count.value == 12);
    profile__free(sum);
    history__free(history);
}

static void churn_is_bounded_and_loses_nothing(G_GNUC_UNUSED void **state)
{
    const unsigned slices = 6000, paths = 30;
    struct history *history = history__new();
    uint64_t in_timeline = 0;
    double of_processes = 0;
    struct profile *sum;

    for (unsigned i = 0; i < slices; i++) {
        struct profile *slice = new_profile();
        g_autofree char *name = g_strdup_printf("job-%u", i);
        uint32_t job = add_task(slice, GONE + i, name);

        add_path(slice, add_task(slice, getpid(), "app"), "steady", 10);
        for (unsigned j = 0; j < paths; j++) {
            g_autofree char *leaf = g_strdup_printf("f%u_%u", i, j);

            add_path(slice, job, leaf, 1);
        }
        add_sends(slice, GONE + i, figure__exact(3));
        profile__add_note(slice, "note %u", i);
        add(history, slice);
    }
    sum = history__profile(history);
    history__free(history);
    for (unsigned i = 0; i < sum->timeline->len; i++)
        in_timeline += g_array_index(sum->timeline, struct moment, i).samples;
    for (unsigned i = 0; i < sum->process_counts->len; i++)
        of_processes += g_array_index(sum->process_counts, struct process_count, i).count.value;
    assert_int_equal(samples_in(sum, NULL), slices * (10 + paths));
    assert_int_equal(in_timeline, slices * (10 + paths));
    assert_int_equal(samples_in(sum, "steady"), slices * 10);
    assert_int_equal(samples_in(sum, "[folded]"), sum->samples.folded);
    assert_true(of_processes == 3 * slices && sends_of(sum)->count.value == 3 * slices);
    assert_true(sum->stacks->len <= 50000 && sum->frames->len <= 50000);
    assert_true(sum->threads->len < 1500 && sum->process_counts->len < 1500);
    assert_true(sum->notes->len <= 32 && sum->timeline->len <= 100000);
    profile__free(sum);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_read_as_one_run),
        cmocka_unit_test(a_slice_without_a_count_makes_a_lower_bound),
        cmocka_unit_test(churn_is_bounded_and_loses_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
