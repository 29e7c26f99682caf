/* gzip members, each with its own checksum. A file of several reads as one to gzip(1). */
#pragma once

#include <glib.h>
#include <stdio.h>

/* A failure is left in the stream's error flag. */
void gzip__write(const void *data, size_t size, FILE *out);

enum gzip_result {
    GZIP_WHOLE,
    GZIP_CUT_OFF, /* or the stream has failed */
    GZIP_CORRUPT,
    GZIP_TOO_LARGE,
};

struct gzip_reader;

struct gzip_reader *gzip_reader__new(FILE *in);
void gzip_reader__free(struct gzip_reader *reader);
/* Puts the next member in `text`, if it has at most `limit` bytes. */
enum gzip_result gzip_reader__next(struct gzip_reader *reader, GString *text, size_t limit);
