/*
 * Decides whose successor a new process is. Each instance of the program has a post, whether we
 * follow it or not. So every aeprof on the machine gives a newcomer the same post, and only the one
 * that follows that post takes it.
 */
#include "target/instances.h"

#include "target/exit_watch.h"
#include "target/identity.h"
#include "target/threads.h"

/* A successor may start this long before the exit, as after a kill that nothing waits for. */
#define OVERLAP_MS 1000
/* Or this long, where more shows that it is a handover. It is also how long a rival is missed. */
#define HANDOVER_MS 60000
/* Exits that are this close have no order, as two observers could disagree about it. */
#define TOGETHER_MS 250
#define MAX_POSTS 1024

struct post {
    struct instances *instances;
    struct identity *holder;  /* the last one, if it is vacant */
    struct exit_watch *watch; /* NULL if it is vacant */
    uint64_t vacated_ms;
    bool followed;
    bool fresh; /* its holder has started during the run, and took no one's place */
};

struct instances {
    struct instances_options options;
    GPtrArray *posts;
    uint64_t start_ms;
};

static void post__free(void *pointer)
{
    struct post *post = pointer;

    exit_watch__free(post->watch);
    identity__free(post->holder);
    g_free(post);
}

struct instances *instances__new(const struct instances_options *options)
{
    struct instances *instances = g_new(struct instances, 1);

    *instances = (struct instances){*options, g_ptr_array_new_with_free_func(post__free),
                                    identity__now_ms()};
    return instances;
}

void instances__free(struct instances *instances)
{
    if (!instances)
        return;
    g_ptr_array_unref(instances->posts);
    g_free(instances);
}

static struct post *nth(const struct instances *instances, unsigned index)
{
    return instances->posts->pdata[index];
}

static bool has_same_surroundings(const struct identity *a, const struct identity *b)
{
    return g_str_equal(a->surroundings, b->surroundings);
}

static bool is_forgotten(const struct post *post)
{
    return !post->followed && !post->watch && identity__now_ms() > post->vacated_ms + HANDOVER_MS;
}

/* Whether `newcomer` could be mistaken for a third instance. `closely`: by its surroundings too. */
static bool has_rival(const struct post *post, const struct identity *newcomer, bool closely)
{
    for (unsigned i = 0; i < post->instances->posts->len; i++) {
        const struct post *other = nth(post->instances, i);

        if (other != post && other->holder != newcomer && !is_forgotten(other) &&
            (!closely || has_same_surroundings(newcomer, other->holder)) &&
            identity__repeats(newcomer, other->holder))
            return true;
    }
    return false;
}

static bool may_take(const struct post *post, const struct identity *newcomer)
{
    return !post->watch && !is_forgotten(post) && newcomer->start_ms >= post->holder->start_ms &&
           identity__repeats(newcomer, post->holder) &&
           (has_same_surroundings(newcomer, post->holder) || !has_rival(post, newcomer, false));
}

static int likeness(const struct post *post, const struct identity *newcomer)
{
    return 2 * has_same_surroundings(newcomer, post->holder) +
           (newcomer->parent == post->holder->parent);
}

/* The latest vacancy comes first, as an older one may be that of an instance that is gone for good.
 */
static bool comes_before(const struct post *a, const struct post *b,
                         const struct identity *newcomer)
{
    int64_t later_ms = (int64_t)(a->vacated_ms - b->vacated_ms);

    if (likeness(a, newcomer) != likeness(b, newcomer))
        return likeness(a, newcomer) > likeness(b, newcomer);
    return ABS(later_ms) > TOGETHER_MS ? later_ms > 0
                                       : identity__compare_age(a->holder, b->holder) < 0;
}

static void on_holder_exit(void *context, pid_t pid);

/* Takes over `holder`. The post stays vacant if that has exited already. */
static void fill(struct post *post, struct identity *holder)
{
    identity__free(post->holder);
    post->holder = holder;
    post->watch = exit_watch__new(holder->pid, on_holder_exit, post, NULL);
    post->vacated_ms = identity__now_ms();
}

static void succeed(struct post *post, struct identity *successor)
{
    const struct instances_options *options = &post->instances->options;

    fill(post, successor);
    post->fresh = false;
    if (post->followed)
        options->on_successor(options->context, successor->pid);
}

/* Whether `other`, which ran beside the holder of `post`, was started to replace it. */
static bool is_handover(const struct post *post, const struct post *other)
{
    const struct identity *newcomer = other->holder;

    if (!other->fresh || !other->watch || newcomer->start_ms + HANDOVER_MS < post->vacated_ms ||
        !may_take(post, newcomer) || has_rival(post, newcomer, true))
        return false;
    return newcomer->start_ms + OVERLAP_MS >= post->vacated_ms ||
           newcomer->parent == post->holder->pid || identity__cgroup_is_renewed(post->holder);
}

static void vacate(struct post *post)
{
    g_clear_pointer(&post->watch, exit_watch__free);
    post->vacated_ms = identity__now_ms();
}

static void take_handover(struct post *post)
{
    struct instances *instances = post->instances;

    for (unsigned i = 0; i < instances->posts->len; i++) {
        if (is_handover(post, nth(instances, i))) {
            struct identity *successor = g_steal_pointer(&nth(instances, i)->holder);

            g_ptr_array_remove_index(instances->posts, i);
            succeed(post, successor);
            return;
        }
    }
}

static void on_holder_exit(void *context, G_GNUC_UNUSED pid_t pid)
{
    struct post *post = context;
    const struct instances_options *options = &post->instances->options;

    vacate(post);
    if (post->followed)
        options->on_vacancy(options->context);
    take_handover(post);
}

/* A successor can start before we have heard of the exit, and even before that is over. */
static void notice_exits(struct instances *instances)
{
    for (unsigned i = 0; i < instances->posts->len; i++) {
        struct post *post = nth(instances, i);
        g_autofree char *program = post->watch ? identity__program(post->holder->pid) : NULL;

        if (post->watch && !program)
            program = identity__program(threads__living(post->holder->pid));
        if (post->watch && !program)
            on_holder_exit(post, 0);
    }
}

static struct post *add_post(struct instances *instances, struct identity *holder)
{
    struct post *post = g_new(struct post, 1);

    *post = (struct post){.instances = instances, .fresh = holder->start_ms > instances->start_ms};
    fill(post, holder);
    g_ptr_array_add(instances->posts, post);
    return post;
}

static struct post *post_of(const struct instances *instances, pid_t pid)
{
    for (unsigned i = 0; i < instances->posts->len; i++)
        if (nth(instances, i)->watch && nth(instances, i)->holder->pid == pid)
            return nth(instances, i);
    return NULL;
}

bool instances__follow(struct instances *instances, pid_t pid)
{
    struct identity *identity;

    if (post_of(instances, pid))
        return true;
    identity = identity__read(pid);
    if (!identity)
        return false;
    add_post(instances, identity)->followed = true;
    return true;
}

static bool runs_followed_program(const struct instances *instances, pid_t pid)
{
    g_autofree char *program = identity__program(pid);

    for (unsigned i = 0; program && i < instances->posts->len; i++)
        if (nth(instances, i)->followed && g_str_equal(program, nth(instances, i)->holder->program))
            return true;
    return false;
}

static bool is_alike(const struct instances *instances, const struct identity *newcomer)
{
    for (unsigned i = 0; i < instances->posts->len; i++)
        if (nth(instances, i)->followed && identity__repeats(newcomer, nth(instances, i)->holder))
            return true;
    return false;
}

/* Takes over `newcomer`. False if it is like no followed process. */
static bool place(struct instances *instances, struct identity *newcomer)
{
    struct post *best = NULL;

    if (!is_alike(instances, newcomer)) {
        identity__free(newcomer);
        return false;
    }
    notice_exits(instances);
    for (unsigned i = instances->posts->len; i-- > 0;) {
        struct post *post = nth(instances, i);

        if (is_forgotten(post))
            g_ptr_array_remove_index(instances->posts, i);
        else if (may_take(post, newcomer) && (!best || comes_before(post, best, newcomer)))
            best = post;
    }
    if (best)
        succeed(best, newcomer);
    else if (instances->posts->len < MAX_POSTS)
        add_post(instances, newcomer);
    else
        identity__free(newcomer);
    return true;
}

/* A script that is given by its PID may go on to call exec, and a daemon to change its user. */
static void refresh(struct post *post)
{
    struct identity *now = identity__read(post->holder->pid);

    if (now && now->start_ms == post->holder->start_ms) {
        identity__free(post->holder);
        post->holder = now;
    } else {
        identity__free(now);
    }
}

bool instances__consider(struct instances *instances, pid_t pid)
{
    struct post *post = post_of(instances, pid);
    struct identity *newcomer;

    if (post && post->followed)
        refresh(post);
    if (post)
        return post->followed;
    if (!runs_followed_program(instances, pid))
        return false;
    newcomer = identity__read(pid);
    return !newcomer || !place(instances, newcomer);
}

static int oldest_first(const void *left, const void *right)
{
    return identity__compare_age(*(struct identity *const *)left, *(struct identity *const *)right);
}

void instances__consider_all(struct instances *instances)
{
    g_autoptr(GArray) pids = threads__processes();
    g_autoptr(GPtrArray) newcomers = g_ptr_array_new();

    for (unsigned i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        struct identity *newcomer =
            runs_followed_program(instances, pid) && !post_of(instances, pid) ? identity__read(pid)
                                                                              : NULL;

        if (newcomer)
            g_ptr_array_add(newcomers, newcomer);
    }
    g_ptr_array_sort(newcomers, oldest_first);
    for (unsigned i = 0; i < newcomers->len; i++)
        place(instances, newcomers->pdata[i]);
}

bool instances__have_vacancy(const struct instances *instances)
{
    for (unsigned i = 0; i < instances->posts->len; i++)
        if (nth(instances, i)->followed && !nth(instances, i)->watch)
            return true;
    return false;
}

bool instances__follow_a_fork(const struct instances *instances)
{
    for (unsigned i = 0; i < instances->posts->len; i++)
        if (nth(instances, i)->followed && nth(instances, i)->holder->forked)
            return true;
    return false;
}
