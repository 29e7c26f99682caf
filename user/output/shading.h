/* What the pictures call each frame, and how hot they colour it. */
#pragma once

#include "model/views.h"

#define NO_FUNCTION UINT32_MAX

struct shade {
    char *label;       /* the function's name, marked if it is the kernel's */
    uint32_t function; /* index in views.functions, or NO_FUNCTION for a frame of no stack */
    /* 0 to 1: the rank of the function's self time, so that the whole scale is always used. */
    double heat;
};

/* An array of struct shade, in the order of profile.frames. */
GArray *shading__of(const struct views *views);
