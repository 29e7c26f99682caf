/* Writes what was read in every way that aeprof can, and checks what must hold of any output. */
#pragma once

#include "fuzzer.h"
#include "input/compact.h"
#include "output/comparison.h"
#include "output/runs.h"
#include "output/trend.h"

#define TOLERANCE 1.1

static char *written;
static size_t written_size;

static inline FILE *capture(void)
{
    g_clear_pointer(&written, free);
    return open_memstream(&written, &written_size);
}

/* Whatever the names hold, no output may steer a terminal. */
static inline void check_text(FILE *out)
{
    g_assert_cmpint(fclose(out), ==, 0);
    g_assert_null(memchr(written, '\033', written_size));
    g_assert_true(g_utf8_validate_len(written, written_size, NULL));
}

static inline void check_json(FILE *out)
{
    json_t *root;

    check_text(out);
    root = json_loadb(written, written_size, JSON_DECODE_INT_AS_REAL, NULL);
    g_assert_nonnull(root);
    json_decref(root);
}

#define CHECK(check, write, ...)                                                                   \
    do {                                                                                           \
        FILE *out = capture();                                                                     \
                                                                                                   \
        write(__VA_ARGS__, out);                                                                   \
        check(out);                                                                                \
    } while (0)

static inline void compare(const struct digest *base, const struct digest *new)
{
    struct comparison *comparison = comparison__new(base, new, TOLERANCE);

    CHECK(check_text, comparison__write_text, comparison);
    CHECK(check_text, comparison__write_markdown, comparison);
    comparison__free(comparison);
}

static inline void write_digests(struct digest *digest, struct digest *other)
{
    struct trend trend = {2, (char *[]){"one", "other", NULL}, (struct digest *[]){digest, other}};

    CHECK(check_text, runs__write_text, digest);
    CHECK(check_json, runs__write_json, digest);
    CHECK(check_text, runs__write_compact, digest);
    CHECK(check_text, trend__write_text, &trend);
    CHECK(check_text, trend__write_svg, &trend);
    compare(digest, other);
    compare(other, digest);
}
