/* The output formats. Each is one file that reads the views of a profile. */
#pragma once

#include <stdio.h>

#include "model/views.h"

/* A failed write is left in the stream's error flag. */
typedef void format_writer(const struct views *views, FILE *out);

format_writer report__write, csv__write, folded__write, json__write;
format_writer pprof__write, trace__write;
format_writer svg__write, svg__write_chart, html__write;

struct format {
    const char *option; /* without its dashes */
    const char *help;
    const char *media_type;
    format_writer *write;
    const char *alias; /* its name in a URL, if that is not the option */
    bool timeline;     /* it reads profile.timeline, which is gathered only then */
    bool checkpointed; /* it is also written during the run, and reads only views.profile */
    char letter;       /* its short option, or 0 */
};

#define FORMAT_COUNT 9

/* The formats that an option asks for. The text report is not one of them. */
extern const struct format formats[FORMAT_COUNT];
extern const struct format text_report;

/* By the name that it has in a URL; "text" is the report. NULL if there is none. */
const struct format *format__find(const char *name);
/* All such names, for a message. The caller frees it. */
char *format__names(void);
