/* Tells, for each stack, useful work from idling, backpressure and waiting for a lock. */
#include "session/uses.h"

#include "discover/preset.h"
#include "session/places.h"

/* How far from the system call the function that takes a lock can be. */
#define LOCK_DEPTH 4

/* Of C libraries and Rust's, without leading underscores. Each may have a suffix. */
static const char *const yields[] = {"sched_yield", "thrd_yield", NULL};
static const char *const sleeps[] = {"usleep",
                                     "nanosleep",
                                     "clock_nanosleep",
                                     "epoll_wait",
                                     "pthread_cond_wait",
                                     "pthread_cond_timedwait",
                                     "pthread_cond_clockwait",
                                     "pthread_barrier_wait",
                                     NULL};
static const char *const locks[] = {"lll_lock_wait",
                                    "pthread_mutex_lock",
                                    "pthread_mutex_timedlock",
                                    "pthread_mutex_clocklock",
                                    "pthread_mutex_cond_lock",
                                    "pthread_rwlock_",
                                    "mtx_lock",
                                    "mtx_timedlock",
                                    "std::sys::sync::mutex::",
                                    "std::sys::sync::rwlock::",
                                    "std::sys::unix::locks::futex_mutex::",
                                    "std::sys::unix::locks::futex_rwlock::",
                                    NULL};

static bool begins_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes;
}

unsigned uses__signs(const char *function)
{
    g_autofree char *whole = g_strndup(function, strcspn(function, "."));
    const char *name = function + strspn(function, "_");

    if (g_str_has_prefix(name, "GI_"))
        name += strspn(name, "GI_");
    return begins_with_any(name, yields) * SIGN_YIELDS |
           begins_with_any(name, sleeps) * SIGN_SLEEPS | begins_with_any(name, locks) * SIGN_LOCKS |
           g_strv_contains(aether_preset.loops, whole) * SIGN_LOOP |
           g_strv_contains(aether_preset.waits, whole) * SIGN_WAIT;
}

void usage__add_place(struct usage *usage, const struct place *place)
{
    if (place->in_kernel) {
        usage->in_kernel = true;
        return;
    }
    if (!usage->depth++) {
        usage->atomic = usage->in_kernel ? 0 : place->conduct.atomic;
        if (place->conduct.spin == SPIN_LOCK)
            usage->use = USE_SPIN_LOCK;
        else if (place->conduct.spin == SPIN_WAIT || place->signs & SIGN_YIELDS)
            usage->use = USE_IDLE;
    }
    usage->in_lock |= usage->depth <= LOCK_DEPTH && place->signs & SIGN_LOCKS;
    usage->sleeping |= (place->signs & SIGN_SLEEPS) != 0;
}

bool usage__add_operation(struct usage *usage, const struct operation *operation)
{
    bool sends = operation->role == ROLE_SEND || operation->role == ROLE_ANY_SEND ||
                 operation->role == ROLE_MESSAGE;

    if (operation->role == ROLE_FUNCTION)
        return true;
    usage->operating |= !operation->polled;
    usage->settled |= operation->role == ROLE_STEP;
    if (sends && !usage->settled && usage->use == USE_IDLE)
        usage->use = USE_BACKPRESSURE;
    return !sends || usage->use != USE_BACKPRESSURE;
}

void usage__leave_place(struct usage *usage, const struct place *place)
{
    usage->worker |= (place->signs & SIGN_LOOP) != 0;
    if (usage->settled || !(place->signs & (SIGN_LOOP | SIGN_WAIT)))
        return;
    usage->settled = true;
    if (usage->use == USE_WORK && !usage->operating)
        usage->use = usage->sleeping || place->signs & SIGN_WAIT ? USE_IDLE : USE_SCHEDULING;
}
