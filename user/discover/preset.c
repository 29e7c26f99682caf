/* The preset for Aether, and for runtimes that use its names. */
#include "discover/preset.h"

#include <glib.h>

static const struct preset_operation operations[] = {
    {"mailbox_send", "Mailbox Send", ROLE_MESSAGE, .function = "mailbox_send"},
    {"mailbox_receive", "Mailbox Receive", ROLE_QUEUE, .function = "mailbox_receive"},
    {"batch_send", "Batch Send", ROLE_MESSAGE, .batch_function = "mailbox_send_batch"},
    {"batch_receive", "Batch Receive", ROLE_QUEUE, .batch_function = "mailbox_receive_batch"},
    {"spsc_enqueue", "SPSC Enqueue", ROLE_QUEUE, .function = "spsc_enqueue",
     .batch_function = "spsc_enqueue_batch"},
    {"spsc_dequeue", "SPSC Dequeue", ROLE_QUEUE, .function = "spsc_dequeue",
     .batch_function = "spsc_dequeue_batch", .polled = true},
    {"queue_enqueue", "Queue Enqueue", ROLE_QUEUE, .function = "queue_enqueue",
     .batch_function = "queue_enqueue_batch"},
    {"queue_dequeue", "Queue Dequeue", ROLE_QUEUE, .function = "queue_dequeue",
     .batch_function = "queue_dequeue_batch", .polled = true},
    {"actor_step", "Actor Step", ROLE_STEP, .function = "actor_step"},
    {"scheduler_send_local", NULL, ROLE_SEND, .function = "scheduler_send_local"},
    {"scheduler_send_remote", NULL, ROLE_SEND, .function = "scheduler_send_remote"},
    {"scheduler_send_batch_add", NULL, ROLE_SEND, .function = "scheduler_send_batch_add"},
    {"scheduler_send_batch_flush", NULL, ROLE_SEND, .function = "scheduler_send_batch_flush",
     .relays = true},
    {"scheduler_ask_message", NULL, ROLE_SEND, .function = "scheduler_ask_message"},
    {"aether_send_message", NULL, ROLE_SEND, .function = "aether_send_message"},
    {"send", "Send", ROLE_ANY_SEND, .function = NULL},
};

const struct preset aether_preset = {
    .operations = operations,
    .count = G_N_ELEMENTS(operations),
    .step_suffix = "_step",
    .spawn_prefix = "spawn_",
    .loops = (const char *const[]){"scheduler_thread", "aether_actor_thread", NULL},
    .waits = (const char *const[]){"scheduler_wait", "scheduler_start", NULL},
    .dispatch_table = "dispatch_table",
    .handler_infix = "_handle_",
    .source_suffix = ".ae",
    .ask = "scheduler_ask_message",
    .panic = "aether_panic",
    .death_hook = "aether_fire_death_hook",
    .statistics = "schedulers",
};
