/* The second file of the marked program, which may be built as a library. */
#include "marked.h"

int use_the_rest(struct mailbox *box, int64_t core)
{
    const struct letter letter = {{0}};

    PROFILE_START();
    mailbox_send(box, letter, core);
    PROFILE_END_BATCH_SEND(core, 3);
    PROFILE_END_SPSC_ENQUEUE(core);
    PROFILE_END_SPSC_DEQUEUE(core);
    PROFILE_END_QUEUE_ENQUEUE(core);
    PROFILE_END_QUEUE_DEQUEUE(core);
    PROFILE_ATOMIC_OP(core);
    PROFILE_LOCK_CONTENTION(core);
    PROFILE_IDLE_CYCLES(core, 5000000000);
    return drain(box, core);
}

/* --gc-sections may remove it. */
void never_called(void);
void never_called(void)
{
    PROFILE_START();
    puts("never");
    PROFILE_END_REGION(0, unused);
}
