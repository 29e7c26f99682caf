/* A launched command: starts it, and has each of its processes covered before their code runs. */
#pragma once

#include "engine/sampler/sampler.h"
#include "model/process_tree.h"
#include "session/counting.h"
#include "target/launch.h"

struct command_options {
    struct counting *counting;
    struct sampler *sampler;
    void (*on_exit)(void *context);
    void *context;
};

struct command;

/* Makes the process, which waits. Call it before any thread is started or signal blocked. */
struct command *command__new(char *const *arguments, const struct launch_user *user,
                             GError **error);
/* Returns once it is covered and runs. A failure of exec has the code SESSION_EXEC_FAILED + errno.
 */
bool command__start(struct command *command, const struct command_options *options, GError **error);
/* Lets every process go on alone. */
void command__stop(struct command *command);
void command__free(struct command *command);

/* The sampler has seen this module mapped. If no hold follows, it is covered late. */
void command__expect(struct command *command, pid_t pid, struct module module);

/* Its processes so far. The caller frees it. */
struct process_tree *command__tree(struct command *command);

/* How long its processes have stood still while aeprof read and patched their code. */
uint64_t command__held_ns(const struct command *command);

/* 0 once it has exited. */
pid_t command__pid(const struct command *command);
int command__status(const struct command *command);
/* When aeprof had set up and let the program run, or 0 before that. */
uint64_t command__released_ns(const struct command *command);
