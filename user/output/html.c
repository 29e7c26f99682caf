/* The page: one file that holds its style, its script, the JSON and the stacks. */
#include <inttypes.h>
#include <math.h>

#include "output/assets.h"
#include "output/format.h"
#include "output/json.h"
#include "output/spans.h"

#define PAGE_SLICES 4000
/* The page's script counts exactly up to here. A recording may claim any time. */
#define MAX_US 0x1p53

/* Writes JSON so that no text in it can end its element, and leaves out its indentation. */
static void write_block(const char *id, const char *json, FILE *out)
{
    fprintf(out, "<script type=\"application/json\" id=\"%s\">", id);
    while (*json) {
        size_t plain = strcspn(json, "<\n");

        fwrite(json, 1, plain, out);
        json += plain;
        if (*json == '<') {
            fputs("\\u003c", out);
            json++;
        } else {
            json += strspn(json, "\n ");
        }
    }
    fputs("</script>\n", out);
}

static void write_figures(const struct views *views, FILE *out)
{
    char *text = NULL;
    size_t size;
    FILE *memory = open_memstream(&text, &size);

    if (memory)
        json__write(views, memory);
    /* As GLib does when an allocation fails. */
    if (!memory || fclose(memory))
        g_error("out of memory");
    write_block("profile", text, out);
    free(text);
}

/* The index of `file` in `files`, or -1. `known` holds the indexes so far. */
static int index_file(json_t *files, GHashTable *known, const struct views *views, const char *file)
{
    const struct source_line *line;
    const GArray *lines;
    json_t *texts;

    if (!file)
        return -1;
    if (g_hash_table_contains(known, file))
        return GPOINTER_TO_INT(g_hash_table_lookup(known, file));
    lines = views->sources ? g_hash_table_lookup(views->sources, file) : NULL;
    texts = json_array();
    for (guint i = 0; lines && i < lines->len; i++) {
        line = &g_array_index(lines, struct source_line, i);
        json_array_append_new(texts, json_pack("[io]", line->number, json__text(line->text)));
    }
    g_hash_table_insert(known, (gpointer)file, GINT_TO_POINTER(json_array_size(files)));
    json_array_append_new(files, json_pack("{so so}", "path", json__text(file), "lines", texts));
    return json_array_size(files) - 1;
}

/* page/data.js has the layout of this block and of the next two. */
static void write_names(const struct views *views, const GArray *shades, double slice_ns, FILE *out)
{
    json_t *frames = json_array(), *files = json_array(), *threads = json_array();
    json_t *root = json_pack("{so so so sf sb}", "frames", frames, "files", files, "threads",
                             threads, "slice_ns", slice_ns, "has_source", views->sources != NULL);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    char *text;

    for (guint i = 0; i < shades->len; i++) {
        const struct frame *frame = &g_array_index(views->profile->frames, struct frame, i);
        const struct shade *shade = &g_array_index(shades, struct shade, i);

        json_array_append_new(frames,
                              json_pack("[ifii]", (int)shade->function, shade->heat,
                                        index_file(files, known, views, frame->file), frame->line));
    }
    for (guint i = 0; i < views->threads->len; i++)
        json_array_append_new(
            threads, json__text(g_array_index(views->threads, struct thread_view, i).label));
    text = json_dumps(root, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    write_block("names", text, out);
    free(text);
    json_decref(root);
}

static void write_stacks(const GArray *stacks, FILE *out)
{
    fputs("<script type=\"application/json\" id=\"stacks\">[", out);
    for (guint i = 0; i < stacks->len; i++) {
        const struct stack *stack = &g_array_index(stacks, struct stack, i);

        fprintf(out, "%s[%u,%u,%" PRIu64 ",%lld,%d,[", i ? "," : "", stack->thread, stack->core,
                stack->samples, llround(stack->waited.ns), stack->whole);
        for (uint32_t level = 0; level < stack->depth; level++)
            fprintf(out, level ? ",%u" : "%u", stack->frames[level]);
        fputs("]]", out);
    }
    fputs("]</script>\n", out);
}

static long long whole_us(double ns)
{
    return llround(fmin(ns / 1000, MAX_US));
}

static void write_spans(const GArray *spans, FILE *out)
{
    long long at_us = 0;

    fputs("<script type=\"application/json\" id=\"spans\">[", out);
    for (guint i = 0; i < spans->len; i++) {
        const struct span *span = &g_array_index(spans, struct span, i);
        long long start_us = whole_us(span->start_ns), end_us = whole_us(span->end_ns);

        fprintf(out, "%s%u,%u,%lld,%lld", i ? "," : "", span->stack, span->samples,
                start_us - at_us, end_us - start_us);
        at_us = end_us;
    }
    fputs("]</script>\n", out);
}

void html__write(const struct views *views, FILE *out)
{
    double slice_ns = spans__slice_ns(views->profile, PAGE_SLICES);
    g_autoptr(GArray) shades = shading__of(views);
    g_autoptr(GArray) spans = spans__of(views->profile, shades, slice_ns);

    fprintf(out, "%s<style>\n%s</style>\n", asset_page_head, asset_page_style);
    write_figures(views, out);
    write_names(views, shades, slice_ns, out);
    write_stacks(views->profile->stacks, out);
    write_spans(spans, out);
    fprintf(out, "<script type=\"module\">\n%s</script>\n", asset_page_script);
}
