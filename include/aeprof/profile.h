/*
 * Profiling macros for any C or C++ program. This one file is all of it: there is nothing to link.
 *
 *     PROFILE_START();
 *     ...
 *     PROFILE_END_MAILBOX_SEND(core_id);   or   PROFILE_END_REGION(core_id, any_identifier);
 *
 * By default the macros are nothing. -DAEPROF_MARKS leaves dormant marks for aeprof, and
 * -DAETHER_PROFILE counts in the process. docs/macros.md is the manual. Names that start with
 * aeprof_ or AEPROF_ are private.
 */
#ifndef AEPROF_PROFILE_H
#define AEPROF_PROFILE_H

#include <stdint.h>
#include <stdio.h>

/* A mark is an ELF note of this owner. It holds the distance to its nop, a pair ID and a name. */
#define AEPROF_NOTE_OWNER "aeprof"
enum aeprof_mark_type {
    AEPROF_MARK_START = 1,
    AEPROF_MARK_END,
    AEPROF_MARK_END_AMOUNT, /* adds the result register to the count, in place of 1 */
    AEPROF_MARK_EVENT,      /* has no start, and so no time */
    AEPROF_MARK_EVENT_AMOUNT
};
#define AEPROF_REGION_PREFIX "region:"

#if defined(AETHER_PROFILE) || defined(AEPROF_MARKS)

#if !defined(__GNUC__) || !defined(__x86_64__) || !defined(__linux__)
#error "AETHER_PROFILE and AEPROF_MARKS need gcc or clang, and Linux on x86-64"
#endif

#define PROFILE_END_MAILBOX_SEND(core_id) AEPROF_END(core_id, mailbox_send)
#define PROFILE_END_MAILBOX_RECEIVE(core_id) AEPROF_END(core_id, mailbox_receive)
#define PROFILE_END_BATCH_SEND(core_id, count) AEPROF_END_AMOUNT(core_id, batch_send, count)
#define PROFILE_END_BATCH_RECEIVE(core_id, count) AEPROF_END_AMOUNT(core_id, batch_receive, count)
#define PROFILE_END_SPSC_ENQUEUE(core_id) AEPROF_END(core_id, spsc_enqueue)
#define PROFILE_END_SPSC_DEQUEUE(core_id) AEPROF_END(core_id, spsc_dequeue)
#define PROFILE_END_QUEUE_ENQUEUE(core_id) AEPROF_END(core_id, queue_enqueue)
#define PROFILE_END_QUEUE_DEQUEUE(core_id) AEPROF_END(core_id, queue_dequeue)
#define PROFILE_END_ACTOR_STEP(core_id) AEPROF_END(core_id, actor_step)
#define PROFILE_END_REGION(core_id, name) AEPROF_END_NAMED(core_id, AEPROF_REGION_PREFIX #name)
#define PROFILE_ATOMIC_OP(core_id) AEPROF_EVENT(core_id, atomic_op)
#define PROFILE_LOCK_CONTENTION(core_id) AEPROF_EVENT(core_id, lock_contention)
#define PROFILE_IDLE_CYCLES(core_id, cycles) AEPROF_EVENT_AMOUNT(core_id, idle_cycles, cycles)

#define AEPROF_INLINE static __inline__ __attribute__((always_inline, unused))

/* A batch that reports an error as -1 has moved nothing. */
AEPROF_INLINE uint64_t aeprof_amount(int64_t amount)
{
    return amount > 0 ? (uint64_t)amount : 0;
}

#else

#define PROFILE_START() ((void)0)
#define PROFILE_END_MAILBOX_SEND(core_id) ((void)0)
#define PROFILE_END_MAILBOX_RECEIVE(core_id) ((void)0)
#define PROFILE_END_BATCH_SEND(core_id, count) ((void)0)
#define PROFILE_END_BATCH_RECEIVE(core_id, count) ((void)0)
#define PROFILE_END_SPSC_ENQUEUE(core_id) ((void)0)
#define PROFILE_END_SPSC_DEQUEUE(core_id) ((void)0)
#define PROFILE_END_QUEUE_ENQUEUE(core_id) ((void)0)
#define PROFILE_END_QUEUE_DEQUEUE(core_id) ((void)0)
#define PROFILE_END_ACTOR_STEP(core_id) ((void)0)
#define PROFILE_END_REGION(core_id, name) ((void)0)
#define PROFILE_ATOMIC_OP(core_id) ((void)0)
#define PROFILE_LOCK_CONTENTION(core_id) ((void)0)
#define PROFILE_IDLE_CYCLES(core_id, cycles) ((void)0)

#endif

/* ---- Dormant marks ---- */
#if defined(AEPROF_MARKS) && !defined(AETHER_PROFILE)

/* Or the compiler takes the note's lines for code, and stops inlining the function. */
#if __GNUC__ >= 9 || (defined(__clang__) && __clang_major__ >= 11)
#define AEPROF_ASM __asm__ __volatile__ __inline__
#else
#define AEPROF_ASM __asm__ __volatile__
#endif

/*
 * The nop has room for a jump. The note is loaded ("a"), so no kind of strip removes it, and is in
 * the function's COMDAT group ("?"), so it goes when the linker drops a duplicate of the function.
 */
#define AEPROF_MARK_TEXT(name)                                                                     \
    "771: .byte 0x0f, 0x1f, 0x44, 0, 0\n"                                                          \
    ".pushsection .note.aeprof, \"a?\", @note\n"                                                   \
    ".balign 4\n"                                                                                  \
    ".long 7, 773f - 772f, %c0\n"                                                                  \
    ".asciz \"" AEPROF_NOTE_OWNER "\"\n"                                                           \
    ".balign 4\n"                                                                                  \
    "772: .long 771b - ., %c1\n"                                                                   \
    ".asciz \"" name "\"\n"                                                                        \
    "773: .balign 4\n"                                                                             \
    ".popsection"

/* The clobber keeps an operation's loads and stores between its marks. */
#define AEPROF_MARK(type, pair, name)                                                              \
    do {                                                                                           \
        AEPROF_ASM(AEPROF_MARK_TEXT(name) : : "i"(type), "i"(pair) : "memory");                    \
    } while (0)
#define AEPROF_MARK_AMOUNT(type, pair, name, amount)                                               \
    do {                                                                                           \
        AEPROF_ASM(AEPROF_MARK_TEXT(name)                                                          \
                   :                                                                               \
                   : "i"(type), "i"(pair), "a"(aeprof_amount((int64_t)(amount)))                   \
                   : "memory");                                                                    \
    } while (0)

/* The pair ID tells an end from those of the operations that are inlined in its own. */
#define PROFILE_START()                                                                            \
    enum {                                                                                         \
        aeprof_pair = (__LINE__ << 8 | (sizeof(__FILE__) & 0xff)) & 0x7fffffff                     \
    };                                                                                             \
    AEPROF_MARK(AEPROF_MARK_START, aeprof_pair, "")
#define AEPROF_END(core_id, name) AEPROF_MARK(AEPROF_MARK_END, aeprof_pair, #name)
#define AEPROF_END_NAMED(core_id, text) AEPROF_MARK(AEPROF_MARK_END, aeprof_pair, text)
#define AEPROF_END_AMOUNT(core_id, name, amount)                                                   \
    AEPROF_MARK_AMOUNT(AEPROF_MARK_END_AMOUNT, aeprof_pair, #name, amount)
#define AEPROF_EVENT(core_id, name) AEPROF_MARK(AEPROF_MARK_EVENT, 0, #name)
#define AEPROF_EVENT_AMOUNT(core_id, name, amount)                                                 \
    AEPROF_MARK_AMOUNT(AEPROF_MARK_EVENT_AMOUNT, 0, #name, amount)

#endif

#ifndef AETHER_PROFILE

static __inline__ void profile_init(void)
{
}

static __inline__ void profile_reset(void)
{
}

static __inline__ void profile_print_report(int cores)
{
    (void)cores;
    puts("This build keeps no profile: compile it with -DAETHER_PROFILE, or run it under aeprof.");
}

static __inline__ void profile_print_summary(int cores)
{
    (void)cores;
}

static __inline__ void profile_dump_csv(const char *path, int cores)
{
    (void)path;
    (void)cores;
}

#else

/* ---- Counting in the process: every call is counted, and a random sample is timed ---- */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define AEPROF_RARE static __attribute__((noinline, cold, unused))
#define AEPROF_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define AEPROF_SWAP(place, expected, value)                                                        \
    __atomic_compare_exchange_n(&(place), &(expected), value, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)

enum {
    aeprof_mailbox_send,
    aeprof_mailbox_receive,
    aeprof_batch_send,
    aeprof_batch_receive,
    aeprof_spsc_enqueue,
    aeprof_spsc_dequeue,
    aeprof_queue_enqueue,
    aeprof_queue_dequeue,
    aeprof_actor_step,
    aeprof_atomic_op,
    aeprof_lock_contention,
    aeprof_idle_cycles,
    AEPROF_FIRST_REGION,
    AEPROF_OPERATIONS = AEPROF_FIRST_REGION + 129, /* the last takes the regions that do not fit */
    AEPROF_CORES = 1024,                           /* row AEPROF_CORES takes every other core_id */
    AEPROF_PERIOD_BITS = 10,
    AEPROF_MAX_PERIOD = 512,
    AEPROF_CALLS_PER_PERIOD = 256, /* the period grows by one with so many calls */
    AEPROF_CHECK_EVERY = 250000,   /* cycles; a shorter wait may pass for work */
    AEPROF_CLOCK_GETTIME = 228,
    AEPROF_WALL_CLOCK = 4,     /* CLOCK_MONOTONIC_RAW */
    AEPROF_THREAD_CLOCK = 3,   /* CLOCK_THREAD_CPUTIME_ID */
    AEPROF_INTERRUPTED = 2000, /* a reading of the clock never takes so many cycles */
    AEPROF_CLOCK_DOUBT = 15    /* cycles that the correction of a timing may be off by */
};

/* Sums over the timed calls, of cycles c and amounts n, each weighted by its sampling period. */
struct aeprof_timings {
    double calls, c, n, cc, cn, nn;
};

/* What one thread did under one core_id. Only that thread writes to it, but for `reset_at`. */
struct aeprof_row {
    uint64_t count[AEPROF_OPERATIONS], reset_at[AEPROF_OPERATIONS];
    struct aeprof_timings timings[AEPROF_OPERATIONS];
    unsigned era; /* of the timings */
};

/* It outlives its thread, and passes to the next one whose thread-local storage is at `owner`. */
struct aeprof_thread {
    struct aeprof_row *rows[AEPROF_CORES + 1];
    struct aeprof_thread *next;
    const void *owner;
};

struct aeprof_process {
    struct aeprof_thread *threads;
    char *regions[AEPROF_OPERATIONS];
    uint64_t since_cycles, since_ns;
    unsigned era; /* how many resets there were */
    int out_of_memory;
};

struct aeprof_local {
    struct aeprof_thread *thread;
    uint64_t spent; /* cycles of timing and waiting, which no operation must see */
    uint64_t clock_cost, random;
    uint64_t checked, wall_ns, cpu_ns; /* three clocks at the last check for waits */
};

/* One PROFILE_START in one thread. */
struct aeprof_sampler {
    int32_t skip;
    uint32_t calls;
};

/* Weak, so that all files and libraries of a program share one of each. */
#ifdef __cplusplus
extern "C" {
#endif
#define AEPROF_SHARED __attribute__((weak, visibility("default")))
extern AEPROF_SHARED struct aeprof_process aeprof_process_v1;
extern AEPROF_SHARED __thread struct aeprof_local aeprof_local_v1;
struct aeprof_process aeprof_process_v1;      /* NOLINT(misc-definitions-in-headers) */
__thread struct aeprof_local aeprof_local_v1; /* NOLINT(misc-definitions-in-headers) */
#ifdef __cplusplus
}
#endif

/* The fences keep the timed instructions between two readings. */
AEPROF_INLINE uint64_t aeprof_clock(void)
{
    uint32_t low, high;

    __asm__ __volatile__("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

/* The system call itself, because strict C99 does not declare clock_gettime. 0 if it fails. */
AEPROF_RARE uint64_t aeprof_nanoseconds(long clock)
{
    uint64_t now[2] = {0, 0};
    long call = AEPROF_CLOCK_GETTIME;

    __asm__ __volatile__("syscall" : "+a"(call) : "D"(clock), "S"(now) : "rcx", "r11", "memory");
    return now[0] * 1000000000 + now[1];
}

/*
 * Hides the time off the CPU since the last check from the calls that are being timed. One timed
 * call stands for hundreds, so one that was preempted would ruin the average.
 */
AEPROF_RARE void aeprof_discount_waits(uint64_t now)
{
    struct aeprof_local *local = &aeprof_local_v1;
    uint64_t wall, cpu;

    if (now - local->checked < AEPROF_CHECK_EVERY)
        return;
    wall = aeprof_nanoseconds(AEPROF_WALL_CLOCK);
    cpu = aeprof_nanoseconds(AEPROF_THREAD_CLOCK);
    if (cpu && cpu - local->cpu_ns < wall - local->wall_ns)
        local->spent +=
            (uint64_t)((double)(now - local->checked) *
                       (1 - (double)(cpu - local->cpu_ns) / (double)(wall - local->wall_ns)));
    local->checked = now;
    local->wall_ns = wall;
    local->cpu_ns = cpu;
}

/* Hides our own work from the operations around it. A wait in it is left to the next check. */
AEPROF_RARE void aeprof_discount_since(uint64_t then)
{
    uint64_t cycles = aeprof_clock() - then;

    if (cycles < AEPROF_CHECK_EVERY)
        aeprof_local_v1.spent += cycles + aeprof_local_v1.clock_cost;
}

AEPROF_RARE void aeprof_begin_era(void)
{
    __atomic_store_n(&aeprof_process_v1.since_ns, aeprof_nanoseconds(AEPROF_WALL_CLOCK),
                     __ATOMIC_RELEASE);
    __atomic_store_n(&aeprof_process_v1.since_cycles, aeprof_clock(), __ATOMIC_RELEASE);
}

AEPROF_RARE void *aeprof_allocate(size_t size)
{
    int saved = errno;
    void *memory = calloc(1, size);

    if (!memory)
        __atomic_store_n(&aeprof_process_v1.out_of_memory, 1, __ATOMIC_RELEASE);
    errno = saved;
    return memory;
}

AEPROF_RARE struct aeprof_thread *aeprof_join(void)
{
    struct aeprof_thread *thread = AEPROF_LOAD(aeprof_process_v1.threads);

    if (!AEPROF_LOAD(aeprof_process_v1.since_cycles))
        aeprof_begin_era();
    for (; thread; thread = thread->next)
        if (thread->owner == &aeprof_local_v1)
            return thread;
    thread = (struct aeprof_thread *)aeprof_allocate(sizeof(*thread));
    if (!thread)
        return NULL;
    thread->owner = &aeprof_local_v1;
    while (!AEPROF_SWAP(aeprof_process_v1.threads, thread->next, thread))
        continue;
    return thread;
}

AEPROF_RARE struct aeprof_row *aeprof_find_row(unsigned core)
{
    struct aeprof_thread *thread = aeprof_local_v1.thread;

    if (!thread)
        thread = aeprof_local_v1.thread = aeprof_join();
    if (thread && !thread->rows[core])
        __atomic_store_n(&thread->rows[core],
                         (struct aeprof_row *)aeprof_allocate(sizeof(struct aeprof_row)),
                         __ATOMIC_RELEASE);
    return thread ? thread->rows[core] : NULL;
}

AEPROF_INLINE unsigned aeprof_core(int64_t core_id)
{
    return core_id >= 0 && core_id < AEPROF_CORES ? (unsigned)core_id : (unsigned)AEPROF_CORES;
}

AEPROF_INLINE struct aeprof_row *aeprof_count(unsigned core, unsigned operation, uint64_t amount)
{
    struct aeprof_thread *thread = aeprof_local_v1.thread;
    struct aeprof_row *row = __builtin_expect(!thread, 0) ? NULL : thread->rows[core];

    if (__builtin_expect(!row, 0)) {
        row = aeprof_find_row(core);
        if (!row)
            return NULL;
    }
    /* One instruction, so that a signal handler that counts too cannot come between its halves. */
    __asm__ __volatile__("add{q %1, %0| %0, %1}" : "+m"(row->count[operation]) : "r"(amount));
    return row;
}

/* The start of a timed call, with the number of calls that it stands for in the low bits. */
AEPROF_INLINE uint64_t aeprof_stamp(uint64_t period)
{
    uint64_t stamp = (aeprof_clock() - aeprof_local_v1.spent) << AEPROF_PERIOD_BITS | period;

    /* Or this arithmetic would overlap a real operation, and not an empty one. */
    __asm__ __volatile__("lfence" : "+r"(stamp) : : "memory");
    return stamp;
}

AEPROF_INLINE int64_t aeprof_elapsed(uint64_t stamp, uint64_t end)
{
    uint64_t start = stamp >> AEPROF_PERIOD_BITS;

    return (int64_t)((end - aeprof_local_v1.spent - start) << AEPROF_PERIOD_BITS) /
           (1 << AEPROF_PERIOD_BITS);
}

/* Picks the next call to time, and times an empty one. Returns the period. */
AEPROF_RARE uint64_t aeprof_prepare(struct aeprof_sampler *sampler)
{
    struct aeprof_local *local = &aeprof_local_v1;
    uint32_t period = sampler->calls / AEPROF_CALLS_PER_PERIOD + 1;
    uint64_t entered = aeprof_clock(), stamp, empty;

    aeprof_discount_waits(entered);
    stamp = aeprof_stamp(period);
    empty = stamp ? (uint64_t)aeprof_elapsed(stamp, aeprof_clock()) : 0;
    if (empty < AEPROF_INTERRUPTED)
        local->clock_cost = empty;
    /* A fixed gap could fall in step with the program. */
    local->random = (local->random ^ entered) * UINT64_C(6364136223846793005) + 1;
    sampler->skip = (int32_t)((local->random >> 32) * (2 * period - 1) >> 32);
    if (period < AEPROF_MAX_PERIOD)
        sampler->calls += period;
    aeprof_discount_since(entered);
    local->spent += local->clock_cost; /* for the stamp that follows */
    return period;
}

/* 0 if this call is not timed. */
AEPROF_INLINE uint64_t aeprof_start(struct aeprof_sampler *sampler)
{
    return __builtin_expect(--sampler->skip >= 0, 1) ? 0 : aeprof_stamp(aeprof_prepare(sampler));
}

AEPROF_RARE void aeprof_record(unsigned core, unsigned operation, uint64_t amount, uint64_t start,
                               uint64_t end)
{
    struct aeprof_local *local = &aeprof_local_v1;
    struct aeprof_row *row = aeprof_count(core, operation, amount);
    uint64_t period = start & ((1U << AEPROF_PERIOD_BITS) - 1);
    unsigned era = AEPROF_LOAD(aeprof_process_v1.era);
    int64_t cycles;

    if (aeprof_elapsed(start, end) >= AEPROF_CHECK_EVERY)
        aeprof_discount_waits(end);
    /* It may be a little below 0. Cutting that off would raise the average. */
    cycles = aeprof_elapsed(start, end) - (int64_t)local->clock_cost;
    if (row && cycles > -AEPROF_INTERRUPTED) {
        struct aeprof_timings *timings = &row->timings[operation];
        double c = (double)cycles * (double)period, n = (double)amount * (double)period;

        if (row->era != era) {
            memset(row->timings, 0, sizeof(row->timings));
            __atomic_store_n(&row->era, era, __ATOMIC_RELEASE);
        }
        timings->calls++;
        timings->c += c;
        timings->n += n;
        timings->cc += c * c;
        timings->cn += c * n;
        timings->nn += n * n;
    }
    aeprof_discount_since(end);
}

/* The name is copied, because its library may be unloaded before the report. */
AEPROF_RARE unsigned aeprof_find_region(const char *name)
{
    char *copy = (char *)aeprof_allocate(strlen(name) + 1);
    unsigned operation = copy ? AEPROF_FIRST_REGION : AEPROF_OPERATIONS - 1;

    if (copy)
        memcpy(copy, name, strlen(name) + 1);
    for (; operation < AEPROF_OPERATIONS - 1; operation++) {
        char *known = NULL;

        if (AEPROF_SWAP(aeprof_process_v1.regions[operation], known, copy))
            return operation;
        if (strcmp(known, name) == 0)
            break;
    }
    free(copy);
    return operation;
}

AEPROF_INLINE unsigned aeprof_region(unsigned *known, const char *name)
{
    if (__builtin_expect(!AEPROF_LOAD(*known), 0))
        __atomic_store_n(known, aeprof_find_region(name), __ATOMIC_RELEASE);
    return AEPROF_LOAD(*known);
}

#define PROFILE_START()                                                                            \
    static __thread struct aeprof_sampler aeprof_site;                                             \
    const uint64_t aeprof_started __attribute__((unused)) = aeprof_start(&aeprof_site)

/* The clock is read before the arguments, which are not part of the operation. */
#define AEPROF_FINISH(core_id, operation, amount)                                                  \
    do {                                                                                           \
        if (__builtin_expect(aeprof_started != 0, 0)) {                                            \
            const uint64_t aeprof_ended = aeprof_clock();                                          \
                                                                                                   \
            aeprof_record(aeprof_core((int64_t)(core_id)), operation,                              \
                          aeprof_amount((int64_t)(amount)), aeprof_started, aeprof_ended);         \
        } else {                                                                                   \
            AEPROF_ADD(core_id, operation, amount);                                                \
        }                                                                                          \
    } while (0)
#define AEPROF_ADD(core_id, operation, amount)                                                     \
    ((void)aeprof_count(aeprof_core((int64_t)(core_id)), operation,                                \
                        aeprof_amount((int64_t)(amount))))
#define AEPROF_END(core_id, name) AEPROF_FINISH(core_id, aeprof_##name, 1)
#define AEPROF_END_AMOUNT(core_id, name, amount) AEPROF_FINISH(core_id, aeprof_##name, amount)
#define AEPROF_END_NAMED(core_id, text)                                                            \
    do {                                                                                           \
        static unsigned aeprof_known;                                                              \
                                                                                                   \
        AEPROF_FINISH(core_id, aeprof_region(&aeprof_known, text), 1);                             \
    } while (0)
#define AEPROF_EVENT(core_id, name) AEPROF_ADD(core_id, aeprof_##name, 1)
#define AEPROF_EVENT_AMOUNT(core_id, name, amount) AEPROF_ADD(core_id, aeprof_##name, amount)

/* ---- The reports of those counts ---- */

struct aeprof_total {
    uint64_t count;
    int timed;
    double average, reach; /* the 95% interval is average - reach to average + reach */
};

AEPROF_RARE const char *aeprof_name(unsigned operation, int as_label)
{
    static const char *const names[][2] = {
        {"mailbox_send", "Mailbox Send"},       {"mailbox_receive", "Mailbox Receive"},
        {"batch_send", "Batch Send"},           {"batch_receive", "Batch Receive"},
        {"spsc_enqueue", "SPSC Enqueue"},       {"spsc_dequeue", "SPSC Dequeue"},
        {"queue_enqueue", "Queue Enqueue"},     {"queue_dequeue", "Queue Dequeue"},
        {"actor_step", "Actor Step"},           {"atomic_op", "atomic_op"},
        {"lock_contention", "lock_contention"}, {"idle_cycles", "idle_cycles"},
    };
    const char *region = AEPROF_LOAD(aeprof_process_v1.regions[operation]);

    if (operation < AEPROF_FIRST_REGION)
        return names[operation][as_label];
    return region ? region : AEPROF_REGION_PREFIX "(others)";
}

AEPROF_RARE void aeprof_add_row(const struct aeprof_row *row, unsigned operation, uint64_t *count,
                                struct aeprof_timings *sum)
{
    const struct aeprof_timings *timings = &row->timings[operation];
    uint64_t reset_at = AEPROF_LOAD(row->reset_at[operation]);

    *count += AEPROF_LOAD(row->count[operation]) - reset_at;
    if (AEPROF_LOAD(row->era) != AEPROF_LOAD(aeprof_process_v1.era))
        return;
    sum->calls += timings->calls;
    sum->c += timings->c;
    sum->n += timings->n;
    sum->cc += timings->cc;
    sum->cn += timings->cn;
    sum->nn += timings->nn;
}

/* One operation in the rows first to last. The average is a ratio estimate. */
AEPROF_RARE struct aeprof_total aeprof_total_of(unsigned operation, unsigned first, unsigned last)
{
    const struct aeprof_thread *thread = AEPROF_LOAD(aeprof_process_v1.threads);
    struct aeprof_timings sum = {0, 0, 0, 0, 0, 0};
    struct aeprof_total total = {0, 0, 0, 0};
    double ratio, spread;

    for (; thread; thread = thread->next)
        for (unsigned core = first; core <= last; core++)
            if (AEPROF_LOAD(thread->rows[core]))
                aeprof_add_row(thread->rows[core], operation, &total.count, &sum);
    if (sum.n <= 0)
        return total;
    ratio = sum.c / sum.n;
    spread = sum.cc - 2 * ratio * sum.cn + ratio * ratio * sum.nn;
    spread = spread > 0 ? spread : 0;
    __asm__("sqrtsd %0, %0" : "+x"(spread)); /* sqrt() would need -lm */
    total.timed = 1;
    total.average = ratio > 0 ? ratio : 0;
    total.reach = 1.96 * spread / sum.n + AEPROF_CLOCK_DOUBT;
    return total;
}

/* Cores 0 to cores - 1 have a line each. Line `cores` holds all other IDs, so none is lost. */
AEPROF_RARE struct aeprof_total aeprof_line(unsigned operation, unsigned line, unsigned cores)
{
    return aeprof_total_of(operation, line, line < cores ? line : (unsigned)AEPROF_CORES);
}

/* Two decimals, with a point in any locale. */
AEPROF_RARE const char *aeprof_decimal(char text[32], const char *mark, double value)
{
    unsigned long hundredths = (unsigned long)((200 * value + 1) / 2);

    snprintf(text, 32, "%s%lu.%02lu", mark, hundredths / 100, hundredths % 100);
    return text;
}

AEPROF_RARE void aeprof_print_line(unsigned operation, struct aeprof_total total)
{
    int batch = operation == aeprof_batch_send || operation == aeprof_batch_receive;
    const char *label = aeprof_name(operation, 1);
    int length = (int)strlen(label);
    char text[32];

    printf("  %s:%*s %12lu %-5s %9s cycles/%s\n", label, length < 15 ? 15 - length : 0, "",
           (unsigned long)total.count, batch ? "msgs," : "ops,",
           total.timed ? aeprof_decimal(text, "~", total.average) : "n/a", batch ? "msg" : "op");
}

/* Whether the counts are whole. If not, no report is better than a wrong one. */
AEPROF_RARE int aeprof_can_report(void)
{
    if (!AEPROF_LOAD(aeprof_process_v1.out_of_memory))
        return 1;
    fputs("aeprof: no profile, because there was no memory for its counters\n", stderr);
    return 0;
}

AEPROF_RARE void aeprof_print_rates(double messages, double average, double reach)
{
    uint64_t since = AEPROF_LOAD(aeprof_process_v1.since_ns),
             now = aeprof_nanoseconds(AEPROF_WALL_CLOCK);
    double lasted = (double)(now - since) + 1, cycles_per_us;
    char text[32], low[32];

    while (now && now - since < 1000000) /* too short to tell the clock's rate */
        now = aeprof_nanoseconds(AEPROF_WALL_CLOCK);
    cycles_per_us = 1000 * (double)(aeprof_clock() - AEPROF_LOAD(aeprof_process_v1.since_cycles)) /
                    (double)(now - since);
    if (reach > 0) {
        printf("Avg Cycles/Msg:   %s\n", aeprof_decimal(text, "", average));
        printf("                  (~ an estimate, %s..%s)\n",
               aeprof_decimal(low, "", average > reach ? average - reach : 0),
               aeprof_decimal(text, "", average + reach));
    }
    if (reach > 0 && average >= 1) {
        printf("Throughput:       %s M msg/sec\n",
               aeprof_decimal(text, "", cycles_per_us / average));
        printf("                  (~ an estimate, %s..%s)\n",
               aeprof_decimal(low, "", cycles_per_us / (average + reach)),
               average - reach >= 1 ? aeprof_decimal(text, "", cycles_per_us / (average - reach))
                                    : "");
    }
    printf("Observed Rate:    %s M msg/sec\n", aeprof_decimal(text, "", 1000 * messages / lasted));
}

/* Starts the counts again from 0. Other threads may be counting meanwhile. */
static __inline__ void profile_reset(void)
{
    const struct aeprof_thread *thread = AEPROF_LOAD(aeprof_process_v1.threads);

    for (; thread; thread = thread->next)
        for (unsigned core = 0; core <= AEPROF_CORES; core++) {
            struct aeprof_row *row = AEPROF_LOAD(thread->rows[core]);

            for (unsigned i = 0; row && i < AEPROF_OPERATIONS; i++)
                __atomic_store_n(&row->reset_at[i], AEPROF_LOAD(row->count[i]), __ATOMIC_RELEASE);
        }
    __atomic_add_fetch(&aeprof_process_v1.era, 1, __ATOMIC_ACQ_REL);
    __atomic_store_n(&aeprof_process_v1.out_of_memory, 0, __ATOMIC_RELEASE);
    aeprof_begin_era();
}

static __inline__ void profile_init(void)
{
    profile_reset();
}

static __inline__ void profile_print_report(int cores)
{
    unsigned lines = cores > 0 ? aeprof_core(cores) : 0;

    if (!aeprof_can_report())
        return;
    puts("\n=== aeprof ===\nMarks:    ~ an estimate, n/a not known");
    for (unsigned line = 0; line <= lines; line++) {
        int titled = 0;

        for (unsigned operation = 0; operation < AEPROF_OPERATIONS; operation++) {
            struct aeprof_total total = aeprof_line(operation, line, lines);

            if (total.count && !titled++)
                printf("\n--- Core %d ---\n", line < lines ? (int)line : -1);
            if (total.count)
                aeprof_print_line(operation, total);
        }
    }
}

/* The totals are of every core_id, whatever `cores` is. */
static __inline__ void profile_print_summary(int cores)
{
    struct aeprof_total one = aeprof_total_of(aeprof_mailbox_send, 0, AEPROF_CORES);
    struct aeprof_total batch = aeprof_total_of(aeprof_batch_send, 0, AEPROF_CORES);
    double messages = (double)(one.count + batch.count), share;
    int timed = (one.timed || !one.count) && (batch.timed || !batch.count);

    (void)cores;
    if (!aeprof_can_report())
        return;
    printf("\n=== Performance Summary ===\nTotal Messages:   %lu\n",
           (unsigned long)(one.count + batch.count));
    if (!one.count && !batch.count)
        return;
    share = (double)one.count / messages;
    aeprof_print_rates(messages, share * one.average + (1 - share) * batch.average,
                       timed ? share * one.reach + (1 - share) * batch.reach : 0);
}

AEPROF_RARE void aeprof_write_rows(FILE *file, unsigned lines)
{
    fputs("core,operation,count,total_cycles,avg_cycles\n", file);
    for (unsigned line = 0; line <= lines; line++)
        for (unsigned operation = 0; operation < AEPROF_OPERATIONS; operation++) {
            struct aeprof_total total = aeprof_line(operation, line, lines);
            char text[32];

            if (!total.count)
                continue;
            fprintf(file, "%d,%s,%lu,", line < lines ? (int)line : -1, aeprof_name(operation, 0),
                    (unsigned long)total.count);
            if (total.timed)
                fprintf(file, "%.0f,%s\n", total.average * (double)total.count,
                        aeprof_decimal(text, "", total.average));
            else
                fputs(",\n", file);
        }
}

static __inline__ void profile_dump_csv(const char *path, int cores)
{
    FILE *file;

    if (!aeprof_can_report())
        return;
    file = fopen(path, "w");
    if (file) {
        int failed;

        aeprof_write_rows(file, cores > 0 ? aeprof_core(cores) : 0);
        failed = ferror(file);
        if (fclose(file) == 0 && !failed)
            return;
    }
    fprintf(stderr, "aeprof: cannot write %s: %s\n", path, strerror(errno));
}

#endif /* AETHER_PROFILE */
#endif /* AEPROF_PROFILE_H */
