/* Divides the sites of each process between the hot counters and the uprobes. */
#include "session/counting.h"

#include "base/system.h"
#include "model/measures.h"
#include "session/patching.h"
#include "target/exit_watch.h"
#include "target/threads.h"

/* Sites that go uncounted for as long as a process lives. */
struct blind_spot {
    const struct plan *plan;
    const bool *counted; /* those that do not; may be NULL */
    const char *why;
};

struct probed_process {
    struct exit_watch *watch;
    GArray *requests; /* struct probe_request */
    GArray *blind_spots;
};

static void probed_process__free(void *data)
{
    struct probed_process *process = data;

    exit_watch__free(process->watch);
    g_array_unref(process->requests);
    g_array_unref(process->blind_spots);
    g_free(process);
}

struct counting *counting__new(struct survey *survey, struct prober *prober, struct hot *hot,
                               bool hot_counters, bool patches_running)
{
    struct counting *counting = g_new(struct counting, 1);

    *counting = (struct counting){
        .survey = survey,
        .prober = prober,
        .roster = roster__new(),
        .hot = hot,
        .hot_counters = hot_counters,
        .patches_running = patches_running,
        .processes = g_hash_table_new_full(NULL, NULL, NULL, probed_process__free),
        .late = g_hash_table_new(NULL, NULL),
        .unseen = g_hash_table_new(NULL, NULL),
        .notes = notes__new(),
        .debts = g_array_new(false, true, sizeof(double)),
    };
    return counting;
}

void counting__pause(struct counting *counting, bool paused)
{
    if (counting->hot)
        hot__pause(counting->hot, paused);
    prober__pause(counting->prober, paused);
}

void counting__reset(struct counting *counting)
{
    if (counting->hot)
        hot__reset(counting->hot);
    prober__reset(counting->prober);
    roster__reset(counting->roster);
    g_hash_table_remove_all(counting->late);
    g_array_set_size(counting->debts, 0);
}

void counting__stop(struct counting *counting)
{
    counting->stopped = true;
    if (counting->hot)
        hot__freeze(counting->hot);
    prober__stop(counting->prober);
}

void counting__free(struct counting *counting)
{
    if (!counting)
        return;
    g_hash_table_unref(counting->processes);
    g_hash_table_unref(counting->late);
    g_hash_table_unref(counting->unseen);
    notes__free(counting->notes);
    g_array_unref(counting->debts);
    roster__free(counting->roster);
    prober__free(counting->prober);
    hot__free(counting->hot);
    g_free(counting);
}

GArray *counting__probed(const struct counting *counting, pid_t pid)
{
    GArray *totals = g_array_new(false, true, sizeof(struct measures));

    g_array_set_size(totals, catalog__size(counting->survey->catalog));
    prober__read_process(counting->prober, pid, (struct measures *)totals->data);
    return totals;
}

void counting__forget(struct counting *counting, pid_t pid)
{
    if (!g_hash_table_remove(counting->processes, GINT_TO_POINTER(pid)))
        return;
    roster__end(counting->roster, pid, counting__probed(counting, pid));
    prober__forget(counting->prober, pid);
}

static void on_process_exit(void *context, pid_t pid)
{
    counting__forget(context, pid);
}

static const GArray *requests_of(const struct counting *counting, pid_t pid)
{
    struct probed_process *process = g_hash_table_lookup(counting->processes, GINT_TO_POINTER(pid));

    return process ? process->requests : NULL;
}

static const struct probe_request *find_request(const struct counting *counting, pid_t pid,
                                                const struct plan *plan)
{
    const GArray *requests = requests_of(counting, pid);

    for (unsigned i = 0; requests && i < requests->len; i++)
        if (g_array_index(requests, struct probe_request, i).plan == plan)
            return &g_array_index(requests, struct probe_request, i);
    return NULL;
}

static bool counts_all(const struct plan *plan, const bool *counted)
{
    return counted && !memchr(counted, false, plan->sites->len);
}

/* `counted` tells which sites need not be marked, and may be NULL. */
static void mark_unseen(struct counting *counting, const struct plan *plan, const bool *counted,
                        const char *why)
{
    for (unsigned i = 0; i < plan->sites->len; i++)
        if (!counted || !counted[i])
            g_hash_table_insert(counting->unseen, &g_array_index(plan->sites, struct site, i),
                                (void *)why);
}

static void add_blind_spot(struct counting *counting, pid_t pid, struct blind_spot spot)
{
    struct probed_process *process = g_hash_table_lookup(counting->processes, GINT_TO_POINTER(pid));

    g_array_append_val(process->blind_spots, spot);
    mark_unseen(counting, spot.plan, spot.counted, spot.why);
}

void counting__cut(struct counting *counting)
{
    prober__cut(counting->prober);
    if (counting->hot)
        hot__cut(counting->hot);
    counting->is_cut = true;
}

void counting__next(struct counting *counting)
{
    g_autoptr(GList) processes = g_hash_table_get_values(counting->processes);

    counting->is_cut = false;
    counting->slice_age = binary_cache__present_age(counting->survey->binaries);
    if (counting->hot)
        hot__next(counting->hot);
    prober__next(counting->prober);
    roster__next(counting->roster);
    notes__next(counting->notes);
    g_hash_table_remove_all(counting->late);
    g_hash_table_remove_all(counting->unseen);
    for (const GList *item = processes; item; item = item->next) {
        const struct probed_process *process = item->data;

        for (unsigned i = 0; i < process->requests->len; i++)
            g_array_index(process->requests, struct probe_request, i).late = false;
        for (unsigned i = 0; i < process->blind_spots->len; i++) {
            struct blind_spot spot = g_array_index(process->blind_spots, struct blind_spot, i);

            mark_unseen(counting, spot.plan, spot.counted, spot.why);
        }
    }
}

static const char *why_no_uprobes(const struct counting *counting, pid_t pid)
{
    /* The kernel finds a process's memory through its main thread. */
    if (!counting->no_uprobes && threads__living(pid) != pid)
        return "no uprobe fits a process whose main thread has exited; use --patch";
    return counting->no_uprobes;
}

/* A uprobe belongs to the file, so one request also serves a library that is loaded again. */
static void probe(struct counting *counting, struct probe_request request)
{
    void *key = GINT_TO_POINTER(request.pid);
    struct probed_process *process = g_hash_table_lookup(counting->processes, key);
    const char *why;

    if (counting->stopped || !request.plan->sites->len ||
        find_request(counting, request.pid, request.plan))
        return;
    if (!process) {
        struct exit_watch *watch = exit_watch__new(request.pid, on_process_exit, counting, NULL);

        if (!watch)
            return;
        process = g_new(struct probed_process, 1);
        *process = (struct probed_process){watch, g_array_new(false, false, sizeof(request)),
                                           g_array_new(false, false, sizeof(struct blind_spot))};
        g_hash_table_insert(counting->processes, key, process);
    }
    g_array_append_val(process->requests, request);
    roster__add(counting->roster, &request);
    why = why_no_uprobes(counting, request.pid);
    if (why) {
        add_blind_spot(counting, request.pid,
                       (struct blind_spot){request.plan, request.counted, why});
        return;
    }
    counting->uses_uprobes |= !counts_all(request.plan, request.counted);
    prober__add(counting->prober, &request);
}

/* Hot counters, for this module, if it is not on uprobes already. */
static const bool *patch_once(struct counting *counting, struct patching *patching,
                              struct module module, bool hooks)
{
    struct placement_options options = {.counters = counting->hot_counters, .hooks = hooks};
    const struct probe_request *known = find_request(counting, patching->hold->pid, module.plan);
    const bool *counted;

    if (!counting->hot || (known && !known->counted) ||
        !hot__has_work(counting->hot, module.plan, options))
        return NULL;
    counted = hot__installed(counting->hot, patching->hold->tid, module.plan, module.bias);
    if (!counted)
        counted = patching__install(patching, module, options);
    if (known && !counted) /* loaded again, and this time nothing counts its hot sites */
        add_blind_spot(counting, patching->hold->pid,
                       (struct blind_spot){module.plan, NULL, RAN_UNSEEN});
    return counted;
}

bool counting__cover_held(struct counting *counting, struct hold *hold, const struct layout *layout,
                          bool hooks)
{
    const GArray *modules = layout->modules;
    g_autofree const bool **counted = g_new0(const bool *, modules->len);
    struct patching patching = {
        .hot = counting->hot, .hold = hold, .layout = layout, .notes = counting->notes};

    for (unsigned i = 0; i < modules->len; i++)
        counted[i] =
            patch_once(counting, &patching, g_array_index(modules, struct module, i), hooks);
    patching__end(&patching);

    for (unsigned i = 0; i < modules->len; i++) {
        const struct module *module = &g_array_index(modules, struct module, i);

        probe(counting,
              (struct probe_request){hold->pid, module->plan, module->bias, counted[i], false});
    }
    return counting->hot && !patching.failed;
}

static bool is_covered(const struct counting *counting, pid_t pid, struct module module)
{
    const struct probe_request *known = find_request(counting, pid, module.plan);

    /* Taking the patches out at the end maps the code again. */
    if (known && (!known->counted || counting->stopped))
        return true;
    /* Patching a running process maps a passing copy of its code, which has another bias. */
    return counting->hot &&
           (hot__installed(counting->hot, pid, module.plan, module.bias) ||
            (known && hot__installed(counting->hot, pid, module.plan, known->bias)));
}

/* A fork has its parent's hot counters from the start, but no uprobes until now. */
static void cover_fork(struct counting *counting, pid_t pid, struct module module,
                       const bool *counted)
{
    if (counting->stopped)
        return;
    mark_unseen(counting, module.plan, counted, RAN_UNSEEN);
    probe(counting, (struct probe_request){pid, module.plan, module.bias, counted, false});
}

void counting__cover_running(struct counting *counting, pid_t pid, struct module module, bool late)
{
    const bool *counted = NULL;

    if (!module.plan->sites->len)
        return;
    if (is_covered(counting, pid, module)) {
        if (counting->patches_running && !find_request(counting, pid, module.plan))
            cover_fork(counting, pid, module,
                       hot__installed(counting->hot, pid, module.plan, module.bias));
        return;
    }
    if (late)
        g_hash_table_add(counting->late, (void *)module.plan);
    if (counting->patches_running && !counting->stopped)
        counted = patching__install_running(counting->hot, counting->survey, pid, module,
                                            counting->notes);
    probe(counting, (struct probe_request){pid, module.plan, module.bias, counted, late});
}

/* False if the process has gone, so that nothing of it will be counted. */
static bool join(struct counting *counting, struct probe_request request)
{
    uint64_t patched_ns = system__now_ns();

    probe(counting, request);
    if (!find_request(counting, request.pid, request.plan))
        return false;
    roster__join(counting->roster, request.pid, request.counted ? patched_ns : system__now_ns());
    return true;
}

/* A process has one moment of joining. That can move on to a library while nothing is counted. */
static bool can_join(const struct counting *counting, pid_t pid)
{
    g_autoptr(GArray) totals = NULL;

    if (!requests_of(counting, pid))
        return true;
    if (counting->patches_running || !roster__has_joined(counting->roster, pid))
        return false;
    totals = counting__probed(counting, pid);
    for (unsigned id = 0; id < totals->len; id++)
        if (!measures__never_ran(&g_array_index(totals, struct measures, id)))
            return false;
    return true;
}

void counting__join(struct counting *counting, pid_t pid, struct module module)
{
    const bool *counted = NULL;

    if (!module.plan->sites->len || counting->stopped || is_covered(counting, pid, module) ||
        !can_join(counting, pid)) {
        counting__cover_running(counting, pid, module, true);
        return;
    }
    if (counting->patches_running)
        counted = patching__install_running(counting->hot, counting->survey, pid, module,
                                            counting->notes);
    if (!join(counting, (struct probe_request){pid, module.plan, module.bias, counted, false}))
        g_hash_table_add(counting->late, (void *)module.plan);
}

void counting__unpatch(struct counting *counting, pid_t pid)
{
    if (counting->patches_running)
        patching__remove(counting->hot, counting->survey, pid, counting->notes);
}

void counting__inherit(struct counting *counting, pid_t parent, pid_t child)
{
    const GArray *requests = requests_of(counting, parent);

    counting__forget(counting, child);
    for (unsigned i = 0; requests && i < requests->len; i++) {
        struct probe_request request = g_array_index(requests, struct probe_request, i);

        request.pid = child;
        probe(counting, request);
    }
}

void counting__inherit_late(struct counting *counting, pid_t parent, pid_t child)
{
    const GArray *requests = requests_of(counting, parent);

    counting__forget(counting, child);
    for (unsigned i = 0; requests && i < requests->len; i++) {
        const struct probe_request *request = &g_array_index(requests, struct probe_request, i);

        cover_fork(counting, child, (struct module){request->plan, request->bias},
                   request->counted);
    }
}

void counting__join_fork(struct counting *counting, pid_t parent, pid_t child)
{
    const GArray *requests = requests_of(counting, parent);
    struct probe_request request = {0};

    if (requests && requests->len == 1)
        request = g_array_index(requests, struct probe_request, 0);
    /* Hot counters have been counting since the fork. */
    if (!request.plan || request.counted) {
        counting__inherit_late(counting, parent, child);
        return;
    }
    counting__forget(counting, child);
    counting__join(counting, child, (struct module){request.plan, request.bias});
}

bool counting__release(struct counting *counting, const struct plan *plan)
{
    if (g_hash_table_contains(counting->late, plan) || !roster__release(counting->roster, plan))
        return false;
    for (unsigned i = 0; i < plan->sites->len; i++)
        g_hash_table_remove(counting->unseen, &g_array_index(plan->sites, struct site, i));
    if (counting->hot)
        hot__forget(counting->hot, plan);
    return true;
}
