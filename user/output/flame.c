/* Lays out trees of frames, and writes them as SVG. */
#include "output/flame.h"

#include <math.h>
#include <stdint.h>

#include "output/assets.h"
#include "output/text.h"

/* In pixels. */
#define MARGIN 16
#define WIDTH 1168
#define CHARACTER 6.7
#define ROW 18
#define HEAD 56
#define PANEL_HEAD 36
#define AXIS 22
#define NARROWEST 0.1

#define LONGEST_TITLE 100
#define AXIS_STEPS 8
#define LEGEND_STEPS 12

struct box {
    const struct flame_node *node;
    double start; /* in the unit of the widths */
    unsigned level;
};

static guint hash_node(gconstpointer key)
{
    const struct flame_node *node = key;

    return ((uintptr_t)node->parent * 31 + (uintptr_t)node->name) * 0x9e3779b97f4a7c15 >> 32;
}

static gboolean same_node(gconstpointer left, gconstpointer right)
{
    const struct flame_node *a = left, *b = right;

    return a->parent == b->parent && a->name == b->name;
}

static struct flame_node *add_node(struct flame *flame, const struct flame_node *like)
{
    struct flame_node *node = g_memdup2(like, sizeof(*like));

    if (node->parent) {
        node->previous = node->parent->last_child;
        node->parent->last_child = node;
    }
    g_ptr_array_add(flame->nodes, node);
    return node;
}

struct flame *flame__new(void)
{
    struct flame *flame = g_new0(struct flame, 1);

    flame->nodes = g_ptr_array_new_with_free_func(g_free);
    flame->index = g_hash_table_new(hash_node, same_node);
    flame->names = g_string_chunk_new(4096);
    flame->root = add_node(flame, &(struct flame_node){.name = "all", .colour = NAN});
    return flame;
}

void flame__free(struct flame *flame)
{
    if (!flame)
        return;
    g_hash_table_unref(flame->index);
    g_ptr_array_unref(flame->nodes);
    g_string_chunk_free(flame->names);
    g_free(flame);
}

struct flame_node *flame__child(struct flame *flame, struct flame_node *parent, const char *name)
{
    struct flame_node key = {.name = g_string_chunk_insert_const(flame->names, name),
                             .parent = parent};
    struct flame_node *node = g_hash_table_lookup(flame->index, &key);

    if (!node) {
        node = add_node(flame, &key);
        g_hash_table_add(flame->index, node);
    }
    return node;
}

struct flame_node *flame__append(struct flame *flame, struct flame_node *parent, const char *name)
{
    const char *copy = name ? g_string_chunk_insert_const(flame->names, name) : NULL;

    return add_node(flame, &(struct flame_node){.name = copy, .parent = parent});
}

static gint by_name_backwards(gconstpointer left, gconstpointer right)
{
    return g_strcmp0((*(struct flame_node *const *)right)->name,
                     (*(struct flame_node *const *)left)->name);
}

/* An array of struct box: the frames that are wide enough to see, level by level. */
static GArray *lay_out(const struct flame *flame)
{
    GArray *boxes = g_array_new(false, false, sizeof(struct box));
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    double narrowest = flame->root->width * NARROWEST / WIDTH;

    if (flame->root->width > 0)
        g_array_append_vals(boxes, &(struct box){.node = flame->root}, 1);
    for (guint i = 0; i < boxes->len; i++) {
        struct box box = g_array_index(boxes, struct box, i);

        g_ptr_array_set_size(children, 0);
        for (struct flame_node *child = box.node->last_child; child; child = child->previous)
            g_ptr_array_add(children, child);
        if (flame->span <= 0)
            g_ptr_array_sort(children, by_name_backwards);
        box.level++;
        for (guint j = children->len; j-- > 0; box.start += box.node->width) {
            box.node = children->pdata[j];
            if (box.node->name && box.node->width >= narrowest)
                g_array_append_val(boxes, box);
        }
    }
    return boxes;
}

static unsigned levels_of(const GArray *boxes)
{
    return boxes->len ? g_array_index(boxes, struct box, boxes->len - 1).level + 1 : 1;
}

/* Black text can be read on each of these colours. */
static unsigned colour_of(bool diverging, double value, double fade)
{
    static const double heat[3][3] = {{253, 230, 150}, {250, 165, 80}, {238, 92, 72}};
    static const double change[3][3] = {{90, 150, 235}, {226, 226, 226}, {238, 92, 72}};
    static const double grey[3] = {205, 210, 218}, pale[3] = {226, 235, 245};
    const double(*stops)[3] = diverging ? change : heat;
    double place = isnan(value) ? 0 : CLAMP(diverging ? value + 1 : value * 2, 0, 2);
    unsigned low = place >= 1, colour = 0;

    for (unsigned i = 0; i < 3; i++) {
        double part = isnan(value)
                          ? grey[i]
                          : stops[low][i] + (stops[low + 1][i] - stops[low][i]) * (place - low);

        colour = colour << 8 | lround(part + (pale[i] - part) * 0.85 * pow(CLAMP(fade, 0, 1), 2));
    }
    return colour;
}

static bool is_plain(const char *text)
{
    while (g_ascii_isprint(*text) && *text != '<' && *text != '>' && *text != '&')
        text++;
    return !*text;
}

/* Writes `text` as XML, cut to `room` characters. */
static void write_text(const char *text, double room, FILE *out)
{
    g_autofree char *printable = NULL, *escaped = NULL;
    bool cut;

    /* Most texts need nothing, and a large picture has tens of thousands. */
    if (text && is_plain(text) && strlen(text) <= room) {
        fputs(text, out);
        return;
    }
    printable = text__printable(text);
    cut = g_utf8_strlen(printable, -1) > room;
    if (cut && room < 3)
        return;
    if (cut)
        *g_utf8_offset_to_pointer(printable, (glong)room - 1) = '\0';
    escaped = g_markup_escape_text(printable, -1);
    fputs(escaped, out);
    fputs(cut ? "…" : "", out);
}

static void write_tooltip(const struct flame *flame, const struct flame_node *node, FILE *out)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(GStrv) lines = NULL;

    if (flame->tooltip)
        flame->tooltip(node, text, flame->context);
    lines = g_strsplit(text->str, "\n", -1);
    fputs("<title>", out);
    write_text(node->name, INFINITY, out);
    for (char **line = lines; *line; line++) {
        fputc('\n', out);
        write_text(*line, INFINITY, out);
    }
    fputs("</title>", out);
}

static void write_box(const struct flame *flame, const struct box *box, unsigned y, FILE *out)
{
    const struct flame_node *node = box->node;
    double x = box->start / flame->root->width * WIDTH;
    double width = node->width / flame->root->width * WIDTH;

    fputs("<g class=\"f\">", out);
    write_tooltip(flame, node, out);
    fprintf(out,
            "<rect x=\"%.4f\" y=\"%u\" width=\"%.4f\" height=\"%d\" fill=\"#%06x\"/>"
            "<text x=\"%.1f\" y=\"%u\">",
            x, y, width, ROW - 1, colour_of(flame->diverging, node->colour, node->fade), x + 3,
            y + ROW - 6);
    if (width > 3 * CHARACTER)
        write_text(node->name, (width - 6) / CHARACTER, out);
    fputs("</text></g>\n", out);
}

static void write_label(const char *class, double x, unsigned y, const char *text, FILE *out)
{
    fprintf(out, "<text class=\"%s\" x=\"%.0f\" y=\"%u\">", class, x, y);
    write_text(text, LONGEST_TITLE, out);
    fputs("</text>\n", out);
}

static void write_legend(const struct flame *flame, FILE *out)
{
    const unsigned step = 8, left = WIDTH - 130 - LEGEND_STEPS * step;

    write_label("note end", left - 6, 20, flame->low_label, out);
    for (unsigned i = 0; i < LEGEND_STEPS; i++) {
        double place = (double)i / (LEGEND_STEPS - 1);

        fprintf(out, "<rect x=\"%u\" y=\"11\" width=\"%u\" height=\"10\" fill=\"#%06x\"/>",
                left + i * step, step,
                colour_of(flame->diverging, flame->diverging ? 2 * place - 1 : place, 0));
    }
    write_label("note", left + LEGEND_STEPS * step + 6, 20, flame->high_label, out);
}

static void write_axis(const struct flame *flame, unsigned y, FILE *out)
{
    for (unsigned i = 0; i <= AXIS_STEPS; i++) {
        g_autofree char *time = g_strdup_printf("%.3f s", flame->span * i / AXIS_STEPS);

        write_label(i == AXIS_STEPS ? "note time end" : "note time", (double)WIDTH * i / AXIS_STEPS,
                    y, time, out);
    }
}

static unsigned height_of(const struct flame *flame, const GArray *boxes)
{
    return PANEL_HEAD + levels_of(boxes) * ROW + (flame->span > 0 ? AXIS : 0) + MARGIN;
}

static void write_panel(const struct flame *flame, const GArray *boxes, unsigned top, FILE *out)
{
    unsigned bottom = PANEL_HEAD + levels_of(boxes) * ROW;

    fprintf(out, "<g class=\"panel\" data-span=\"%g\" transform=\"translate(%d %u)\">\n",
            flame->span, MARGIN, top);
    write_label("heading", 0, 20, flame->heading, out);
    if (!boxes->len)
        write_label("note", 0, bottom - 6, "Nothing was sampled: profile a longer run.", out);
    else if (flame->low_label)
        write_legend(flame, out);
    for (guint i = 0; i < boxes->len && !ferror(out); i++) {
        const struct box *box = &g_array_index(boxes, struct box, i);

        write_box(flame, box, bottom - (box->level + 1) * ROW, out);
    }
    if (flame->span > 0)
        write_axis(flame, bottom + 14, out);
    fputs("</g>\n", out);
}

void flame__write(const struct flame *const *flames, const char *title, FILE *out)
{
    g_autoptr(GPtrArray) layouts = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    unsigned height = HEAD, top = HEAD;

    for (guint i = 0; flames[i]; i++) {
        g_ptr_array_add(layouts, lay_out(flames[i]));
        height += height_of(flames[i], layouts->pdata[i]);
    }
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %u\" width=\"%d\" "
            "height=\"%u\" "
            "data-width=\"%d\" data-character=\"%g\">\n<style><![CDATA[\n%s]]></style>\n"
            "<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
            WIDTH + 2 * MARGIN, height, WIDTH + 2 * MARGIN, height, WIDTH, CHARACTER,
            asset_svg_style);
    write_label("title", MARGIN, 28, title, out);
    fprintf(out,
            "<text id=\"status\" class=\"note\" x=\"%d\" y=\"48\"/>\n"
            "<foreignObject id=\"tools\" x=\"%d\" y=\"10\" width=\"240\" height=\"30\"/>\n",
            MARGIN, MARGIN + WIDTH - 240);
    for (guint i = 0; flames[i]; i++) {
        write_panel(flames[i], layouts->pdata[i], top, out);
        top += height_of(flames[i], layouts->pdata[i]);
    }
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", asset_svg_script);
}
