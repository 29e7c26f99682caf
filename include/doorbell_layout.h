/*
 * The doorbell: memory shared with launched programs, through which a hook asks aeprof to look at
 * its process and waits for the answer. Both C and assembly include this.
 */
#pragma once

/* Why a hook rings. */
#define DOORBELL_EXEC_PATH 1 /* about to call execve; its first argument is the path */
#define DOORBELL_EXEC 2      /* about to call another form of exec */
#define DOORBELL_LOAD 4      /* the loader has mapped a library, which has not run yet */
#define DOORBELL_FORK 8

/* Offsets of 32-bit words. */
#define DOORBELL_OWNER 0   /* a robust futex, which the kernel marks when aeprof dies */
#define DOORBELL_WANTED 4  /* the reasons to ring for. A hook that gives up waiting clears it */
#define DOORBELL_TICKETS 8 /* the last ticket taken */
#define DOORBELL_BELL 12   /* a futex that grows with each ring */

/* A ticket is a multiple of 4. A slot's state is 0, or its ticket plus one of these. */
#define DOORBELL_FILLING 1
#define DOORBELL_RUNG 2
#define DOORBELL_TAKEN 3

#define DOORBELL_SLOTS 64
#define DOORBELL_SLOT_COUNT 256
#define DOORBELL_SLOT_SHIFT 6
#define DOORBELL_SLOT_STATE 0
#define DOORBELL_SLOT_REASON 4
#define DOORBELL_SLOT_TID 8    /* in the thread's own PID namespace */
#define DOORBELL_SLOT_PROOF 16 /* where the ticket is on that thread's stack */
#define DOORBELL_SLOT_KEY 24   /* of the program that is about to run, or 0 */
#define DOORBELL_SLOT_LINE 32  /* the key of its command line, or 0 */

/*
 * Keys of programs that need no attention, so that running them costs no round trip. A key is the
 * file's inode times DOORBELL_KEY_FACTOR, plus its ctime's seconds and nanoseconds. A command
 * line's key is a hash of that, the directory, the arguments and the environment.
 */
#define DOORBELL_KEYS 20480
#define DOORBELL_KEY_COUNT 4096
#define DOORBELL_KEY_FACTOR 0x4f1bbcdd

#define DOORBELL_SIZE 65536

/* How long a hook waits for an aeprof that is alive and does not answer. */
#define DOORBELL_PATIENCE_SECONDS 1
