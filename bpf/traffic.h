/*
 * Reports sends, with the step that made them, and the steps that take their messages.
 *
 * No probe sees a call end: steps end in tail calls and longjmp. Instead each thread has a list of
 * the sends and steps that it has entered. One is still running while the stack pointer is below
 * it and its return address, and that of each call around it, is still in place.
 */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "probe_types.h"
#include "traffic_types.h"
#include "x86_64.h"

#define MAX_OPEN_CALLS 32
/* The step's address is looked for in an actor's first 128 KB, a limited number of times. */
#define SEARCH_BLOCKS 128
#define SEARCH_BLOCK_WORDS 128
#define MAX_SEARCHES 16

struct open_call {
    __u64 frame, return_address, actor, time_ns;
    __u64 step;      /* an address in it; 0 for a send */
    __u32 functions; /* of a send: one bit for each that has had this frame, by tail calls */
    __u32 group;
};

struct open_calls {
    __u64 depth;
    struct open_call calls[MAX_OPEN_CALLS];
};

struct traffic_group traffic_groups[MAX_GROUPS];

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct open_calls);
} open_calls SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_PROBES);
    __type(key, struct traffic_step);
    __type(value, __u32);
} step_functions SEC(".maps");

/* Of struct traffic_event. User space sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PAGE_SIZE);
} traffic_events SEC(".maps");

/* These are global, so that the verifier walks them once. */
int find_step_in_block(__u64 pid, __u64 start);
int find_step(__u64 pid, __u64 actor);
int is_running(const struct open_call *call, __u64 frame, __u64 now);
int report_traffic(struct traffic_event *event, __u64 roles, __u64 function);

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline bool is_step(__u64 pid, __u64 address)
{
    return bpf_map_lookup_elem(&step_functions, &(struct traffic_step){pid, address});
}

/* Both return the offset of the first word that holds a step's address, or -1. */
__noinline int find_step_in_block(__u64 pid, __u64 start)
{
#pragma nounroll
    for (int offset = 0; offset < SEARCH_BLOCK_WORDS * 8; offset += 8)
        if (is_step(pid, user_word(start + offset)))
            return offset;
    return -1;
}

__noinline int find_step(__u64 pid, __u64 actor)
{
#pragma nounroll
    for (int block = 0; block < SEARCH_BLOCKS; block++) {
        int start = block * SEARCH_BLOCK_WORDS * 8, offset = find_step_in_block(pid, actor + start);

        if (offset >= 0)
            return start + offset;
    }
    return -1;
}

static __always_inline __u64 step_of(struct traffic_group *group, __u64 actor)
{
    __u64 step = user_word(actor + group->step_offset);
    int offset;

    if (is_step(group->pid, step))
        return step;
    if (group->searches >= MAX_SEARCHES)
        return 0;
    group->searches++;
    offset = find_step(group->pid, actor);
    /* Past the known offset lies a neighbour. */
    if (offset < 0 || (group->step_offset && (__u32)offset > group->step_offset))
        return 0;
    group->step_offset = offset;
    return user_word(actor + offset);
}

/* While the probes were out, another call may have taken its place. */
__noinline int is_running(const struct open_call *call, __u64 frame, __u64 now)
{
    const struct group_state *group;

    if (!call)
        return false;
    group = &groups[call->group % MAX_GROUPS];
    return call->frame >= frame && call->time_ns >= group->open_ns && now < group->close_ns &&
           user_word(arch__return_slot(call->frame)) == call->return_address;
}

static __always_inline struct open_call *call_at(struct open_calls *thread, __u64 depth)
{
    return &thread->calls[depth % MAX_OPEN_CALLS];
}

/* Forgets the calls that have ended, and notes the innermost step of the rest as the sender. */
static __always_inline void drop_ended(struct open_calls *thread, struct traffic_event *event,
                                       __u64 lowest_frame)
{
    __u64 depth = 0;

#pragma nounroll
    for (; depth < MAX_OPEN_CALLS && depth < thread->depth; depth++) {
        const struct open_call *call = call_at(thread, depth);

        if (!is_running(call, lowest_frame, event->time_ns))
            break;
        if (call->step)
            event->sender = call->step;
    }
    thread->depth = depth;
}

static __always_inline bool push(struct open_calls *thread, const struct traffic_event *event,
                                 __u32 functions)
{
    if (thread->depth >= MAX_OPEN_CALLS)
        return false;
    *call_at(thread, thread->depth++) = (struct open_call){
        event->frame, event->caller, event->actor, event->time_ns,
        event->step,  functions,     event->group,
    };
    return true;
}

/* Whether a send function has passed this message on by a tail call, which reuses its frame. */
static __always_inline bool is_passed_on(struct open_calls *thread,
                                         const struct traffic_event *event, __u32 function_bit)
{
    struct open_call *last = call_at(thread, thread->depth - 1);

    if (!thread->depth || last->step || last->frame != event->frame)
        return false;
    if (last->actor == event->actor && !(last->functions & function_bit)) {
        last->functions |= function_bit;
        return true;
    }
    thread->depth--;
    return false;
}

__noinline int report_traffic(struct traffic_event *event, __u64 roles, __u64 function)
{
    struct open_calls *thread = bpf_task_storage_get(&open_calls, bpf_get_current_task_btf(), 0,
                                                     BPF_LOCAL_STORAGE_GET_F_CREATE);
    __u32 function_bit = 1U << (function % 32);
    const struct group_state *state;
    struct traffic_group *group;

    if (!event || !thread)
        return false;
    group = &traffic_groups[event->group % MAX_GROUPS];
    /* A step that starts in the frame of another comes after it. A send is its tail call. */
    drop_ended(thread, event, event->frame + (roles & TRAFFIC_ENTER ? 1 : 0));
    if (roles & TRAFFIC_SEND) {
        if (!event->actor || is_passed_on(thread, event, function_bit))
            return true;
        event->step = 0;
        if (!push(thread, event, function_bit))
            return false;
        event->step = step_of(group, event->actor);
        bpf_get_current_comm(event->thread_name, sizeof(event->thread_name));
    } else if (roles & TRAFFIC_ENTER) {
        if (!push(thread, event, 0))
            return false;
        if (!(roles & TRAFFIC_TAKE))
            return true;
    } else {
        const struct open_call *last = call_at(thread, thread->depth - 1);

        if (!thread->depth || last->frame != event->frame)
            return true; /* it began before the probes were in */
        event->actor = last->actor;
    }
    state = &groups[event->group % MAX_GROUPS];
    return event->time_ns < state->open_ns + state->warm_up_ns ||
           !bpf_ringbuf_output(&traffic_events, event, sizeof(*event), BPF_RB_NO_WAKEUP);
}

static __always_inline void follow_traffic(const struct pt_regs *regs, const struct probe *probe,
                                           const struct group_state *group, __u64 now)
{
    __u64 ids = bpf_get_current_pid_tgid();
    struct traffic_event event;

    __builtin_memset(&event, 0, sizeof(event));
    event.time_ns = now;
    event.actor = arch__register(regs, REGISTER_ARGUMENT);
    event.step = regs->ip;
    event.frame = arch__register(regs, probe->operand) + probe->frame_offset;
    event.caller = user_word(arch__return_slot(event.frame));
    event.tid = ids;
    event.group = probe->group;
    event.takes = probe->traffic & TRAFFIC_TAKE;
    event.in_burst = group->mode == GROUP_BURST;
    event.main_thread = ids >> 32 == event.tid;
    if (!report_traffic(&event, probe->traffic, probe->send_function))
        __sync_fetch_and_add(&traffic_groups[probe->group % MAX_GROUPS].lost, 1);
}
