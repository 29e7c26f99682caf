/* The table of output formats. */
#include "output/format.h"

#include "recording/recording.h"

static void write_recording(const struct views *views, FILE *out)
{
    recording__write(views->profile, out);
}

#define PLAIN "text/plain; charset=utf-8"
#define BINARY "application/octet-stream"
#define JSON "application/json"
#define SVG "image/svg+xml"

const struct format formats[] = {
    {"output", "Write a recording, for aeprof report and diff", BINARY, .write = write_recording,
     .alias = "recording", .checkpointed = true, .timeline = true, .letter = 'o'},
    {"csv", "Write counts and cycles for each core and operation", "text/csv; charset=utf-8",
     .write = csv__write},
    {"folded", "Write folded stacks, for a flame graph", PLAIN, .write = folded__write},
    {"json", "Write every figure with its method and interval", JSON, .write = json__write},
    {"pprof", "Write a profile for go tool pprof", BINARY, .write = pprof__write},
    {"trace", "Write Chrome trace events, for Perfetto and speedscope", JSON, .write = trace__write,
     .timeline = true},
    {"svg", "Draw a flame graph", SVG, .write = svg__write},
    {"flame-chart", "Draw each thread's stacks in the order of time, as SVG", SVG,
     .write = svg__write_chart, .timeline = true},
    {"html", "Write one page with every view, to read offline", "text/html; charset=utf-8",
     .write = html__write, .timeline = true},
};

const struct format text_report = {
    .option = "report", .alias = "text", .media_type = PLAIN, .write = report__write};

const struct format *format__find(const char *name)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (g_str_equal(name, formats[i].alias ?: formats[i].option))
            return &formats[i];
    return g_str_equal(name, text_report.alias) ? &text_report : NULL;
}

char *format__names(void)
{
    GString *names = g_string_new(text_report.alias);

    for (size_t i = 0; i < FORMAT_COUNT; i++)
        g_string_append_printf(names, ", %s", formats[i].alias ?: formats[i].option);
    return g_string_free(names, false);
}
