/* The table of output formats. */
#include "output/format.h"

const struct format formats[] = {
    {"csv", "Write counts and cycles for each core and operation", .write = csv__write},
    {"folded", "Write folded stacks, for a flame graph", .write = folded__write},
    {"json", "Write every figure with its method and interval", .write = json__write},
};
