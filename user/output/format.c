/* The table of output formats. */
#include "output/format.h"

const struct format formats[] = {
    {"csv", "Write counts and cycles for each core and operation", csv__write},
    {"folded", "Write folded stacks, for a flame graph", folded__write},
    {"json", "Write every figure with its method and interval", json__write},
};
