/* The state of a thread that ptrace has stopped, and how to make it run a system call for us. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#define THREAD_CALL_ARGUMENTS 6
#define THREAD_CALL_CODE_SIZE 18
#define THREAD_CALL_FRAME_WORDS 10

struct thread_state {
    struct user_regs_struct registers;
};

bool thread__get(pid_t tid, struct thread_state *state);
bool thread__set(pid_t tid, const struct thread_state *state);

/* Whether it runs code of the CPU that aeprof was built for, not a 32-bit form of it. */
bool thread__is_native(const struct thread_state *state);
uint64_t thread__sp(const struct thread_state *state);
uint64_t thread__tls(const struct thread_state *state);
/* The system call that it is in, or -1, and that call's result. */
long thread__call_number(const struct thread_state *state);
long thread__call_result(const struct thread_state *state);
/* Whether that call is the one that gives a new program its thread-local storage. */
bool thread__call_sets_tls(const struct thread_state *state);

/*
 * Makes a system call that failed with EINTR start again, unless a signal handler runs first.
 * Returns whether it changed the state.
 */
bool thread__undo_interruption(struct thread_state *state);

/*
 * Code that makes one system call, then takes the thread back to where it was. The tracer normally
 * steps in after the call. The rest is what keeps the thread safe if the tracer dies.
 */
extern const uint8_t thread__call_code[THREAD_CALL_CODE_SIZE];

/* A state that runs that code, and the words that must be at its stack pointer. */
struct thread_call {
    struct thread_state state;
    uint64_t frame[THREAD_CALL_FRAME_WORDS];
};

void thread__prepare_call(const struct thread_state *saved, uint64_t code, long number,
                          const uint64_t arguments[THREAD_CALL_ARGUMENTS],
                          struct thread_call *call);

/* Stack memory that neither the thread nor such a call uses lies below this address. */
uint64_t thread__scratch_top(const struct thread_state *saved);
