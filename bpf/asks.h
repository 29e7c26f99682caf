/* Follows asks from their start to their end, and books them and panics to an actor type. */
#pragma once

#include "ask_types.h"
#include "pid_namespace.h"

/* An actor's step is looked for in this many words, squared, from its start. */
#define SEARCH_WORDS 24
#define NS_PER_MS 1000000ULL

#define SHARED_MAP(name, map_type, key_type, value_type, count)                                    \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, count);                                                                \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

/* The type of each step. Under address 0 is the offset at which a process's actors hold theirs. */
SHARED_MAP(steps, BPF_MAP_TYPE_HASH, struct place_key, __u32, MAX_STEPS);
SHARED_MAP(type_accounts, BPF_MAP_TYPE_ARRAY, __u32, struct type_account, MAX_TYPES);
/* By thread and frame, as timed calls are. */
SHARED_MAP(open_asks, BPF_MAP_TYPE_LRU_HASH, struct place_key, struct open_ask, MAX_OPEN_ASKS);
/* By process and return address. */
SHARED_MAP(askers, BPF_MAP_TYPE_HASH, struct place_key, struct asker, MAX_ASKERS);

/* These are global, so that the verifier walks each once. */
int step_type_at(__u32 pid, __u64 address);
int search_words(__u32 pid, __u64 actor, __u32 first);
int type_of(__u32 pid, __u64 actor);
int current_pid(void);
int begin_ask(__u64 frame, __u64 actor, __s32 timeout_ms, __u32 group, __u64 now);
int end_ask(__u64 frame, __u64 result, __u64 open_ns, __u64 now);
int expire_ask(__u64 frame, __u64 now);
int book_panic(__u64 actor);

__noinline int current_pid(void)
{
    return pid_namespace__pid((struct task_struct *)bpf_get_current_task());
}

__noinline int step_type_at(__u32 pid, __u64 address)
{
    struct place_key key = {.task = pid};
    const __u32 *type;

    bpf_probe_read_user(&key.address, sizeof(key.address), (void *)address);
    type = key.address ? bpf_map_lookup_elem(&steps, &key) : NULL;
    return type ? *type : UNKNOWN_TYPE;
}

__noinline int search_words(__u32 pid, __u64 actor, __u32 first)
{
#pragma nounroll
    for (__u32 i = 0; i < SEARCH_WORDS; i++) {
        __u32 offset = (first + i) * sizeof(__u64), type = step_type_at(pid, actor + offset);

        if (type != UNKNOWN_TYPE) {
            bpf_map_update_elem(&steps, &(struct place_key){.task = pid}, &offset, BPF_ANY);
            return type;
        }
    }
    return UNKNOWN_TYPE;
}

__noinline int type_of(__u32 pid, __u64 actor)
{
    const __u32 *offset = bpf_map_lookup_elem(&steps, &(struct place_key){.task = pid});
    int type = UNKNOWN_TYPE;

    if (offset)
        return step_type_at(pid, actor + *offset);
#pragma nounroll
    for (__u32 i = 0; i < SEARCH_WORDS && type == UNKNOWN_TYPE; i++)
        type = search_words(pid, actor, i * SEARCH_WORDS);
    return type;
}

static __always_inline struct type_account *account_of(__u32 type)
{
    return bpf_map_lookup_elem(&type_accounts, &type);
}

static __always_inline struct place_key ask_key(__u64 frame)
{
    return (struct place_key){frame, (__u32)bpf_get_current_pid_tgid()};
}

static __always_inline struct asker *asker_of(__u32 pid, __u64 frame)
{
    struct place_key key = {arch__return_address(frame), pid};
    struct asker *asker = bpf_map_lookup_elem(&askers, &key);

    if (asker)
        return asker;
    bpf_map_update_elem(&askers, &key, &(struct asker){0}, BPF_NOEXIST);
    return bpf_map_lookup_elem(&askers, &key);
}

__noinline int begin_ask(__u64 frame, __u64 actor, __s32 timeout_ms, __u32 group, __u64 now)
{
    __u32 pid = current_pid();
    struct open_ask ask = {now, timeout_ms > 0 ? timeout_ms * NS_PER_MS : 0, type_of(pid, actor),
                           group};
    struct type_account *account = account_of(ask.type);
    struct asker *asker = asker_of(pid, frame);
    struct place_key key = ask_key(frame);

    if (account)
        __sync_fetch_and_add(&account->asks, 1);
    if (asker) {
        asker->type = !asker->seen || asker->type == ask.type ? ask.type : UNKNOWN_TYPE;
        asker->timeout_ns = ask.timeout_ns;
        asker->seen = true;
    }
    bpf_map_update_elem(&open_asks, &key, &ask, BPF_ANY);
    return 0;
}

/* The runtime waits by the wall clock, which may run a little faster than ours. */
static __always_inline bool is_overdue(const struct open_ask *ask, __u64 now)
{
    return now - ask->start_ns >= ask->timeout_ns - ask->timeout_ns / 1024;
}

__noinline int end_ask(__u64 frame, __u64 result, __u64 open_ns, __u64 now)
{
    struct place_key key = ask_key(frame);
    const struct open_ask *ask = bpf_map_lookup_elem(&open_asks, &key);
    struct type_account *account = ask ? account_of(ask->type) : NULL;

    if (!ask || !account || ask->start_ns < open_ns)
        return 0;
    __u64 wall = now - ask->start_ns;

    if (!result && is_overdue(ask, now)) {
        __sync_fetch_and_add(&account->timeouts, 1);
        __sync_fetch_and_add(&account->timed_out_ns, wall);
    } else if (!result) {
        __sync_fetch_and_add(&account->empty, 1);
    }
    if (wall > account->longest_ns)
        account->longest_ns = wall;
    __sync_fetch_and_add(&account->timer.wall_ns, wall);
    __sync_fetch_and_add(&account->timer.buckets[bucket_of(wall) % HISTOGRAM_BUCKETS], 1);
    bpf_map_delete_elem(&open_asks, &key);
    return 0;
}

/* This probe stays in when asks are too many to follow. The caller then stands for the target. */
__noinline int expire_ask(__u64 frame, __u64 now)
{
    struct place_key key = ask_key(frame);
    const struct open_ask *ask = bpf_map_lookup_elem(&open_asks, &key);
    const struct group_state *group = ask ? &groups[ask->group % MAX_GROUPS] : NULL;
    struct asker *asker;

    if (ask && ask->start_ns >= group->open_ns && now < group->close_ns) {
        if (is_overdue(ask, now))
            end_ask(frame, 0, 0, now);
        else
            settings.false_expiry = true;
        return 0;
    }
    asker = asker_of(current_pid(), frame);
    if (asker)
        __sync_fetch_and_add(&asker->timeouts, 1);
    return 0;
}

__noinline int book_panic(__u64 actor)
{
    struct type_account *account = account_of(type_of(current_pid(), actor));

    if (account)
        __sync_fetch_and_add(&account->panics, 1);
    return 0;
}

static __always_inline void watch(const struct pt_regs *regs, const struct probe *probe,
                                  const struct group_state *group, __u64 now)
{
    __u64 values[REGISTER_COUNT], frame;

    arch__dwarf_registers(values, regs);
    frame = values[probe->operand % REGISTER_IP] + probe->frame_offset;
    if (probe->kind == PROBE_ASK)
        begin_ask(frame, values[REGISTER_ARGUMENT], values[REGISTER_FOURTH_ARGUMENT], probe->group,
                  now);
    else if (probe->kind == PROBE_ANSWER)
        end_ask(frame, values[REGISTER_RESULT], group->open_ns, now);
    else if (probe->kind == PROBE_EXPIRY)
        expire_ask(frame, now);
    else
        book_panic(frame);
}
