/* The table of output formats. */
#include "output/format.h"

#include "recording/recording.h"

static void write_recording(const struct views *views, FILE *out)
{
    recording__write(views->profile, out);
}

const struct format formats[] = {
    {"output", "Write a recording, for aeprof report and diff", .write = write_recording,
     .checkpointed = true, .timeline = true, .letter = 'o'},
    {"csv", "Write counts and cycles for each core and operation", .write = csv__write},
    {"folded", "Write folded stacks, for a flame graph", .write = folded__write},
    {"json", "Write every figure with its method and interval", .write = json__write},
    {"pprof", "Write a profile for go tool pprof", .write = pprof__write},
    {"trace", "Write Chrome trace events, for Perfetto and speedscope", .write = trace__write,
     .timeline = true},
    {"svg", "Draw a flame graph", .write = svg__write},
    {"flame-chart", "Draw each thread's stacks in the order of time, as SVG",
     .write = svg__write_chart, .timeline = true},
    {"html", "Write one page with every view, to read offline", .write = html__write,
     .timeline = true},
};
