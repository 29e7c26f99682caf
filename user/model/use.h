/* What a sampled thread was using its CPU for. */
#pragma once

enum use {
    USE_WORK,
    USE_SCHEDULING,   /* the runtime's loop, outside any step: work or polling, by its thread */
    USE_IDLE,         /* spinning, yielding or going to sleep, for want of work */
    USE_BACKPRESSURE, /* spinning inside a send, on a full queue */
    USE_SPIN_LOCK,
    USE_COUNT,
};
