/* Text for people. */
#include "output/text.h"

#define PAGE_WIDTH 100

char *text__printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    GString *printable = g_string_new(NULL);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);

        if (g_unichar_isprint(c) && (c == ' ' || !g_unichar_isspace(c)))
            g_string_append_unichar(printable, c);
        else
            g_string_append_printf(printable, c < 0x80 ? "\\x%02x" : "\\u{%x}", c);
    }
    return g_string_free(printable, false);
}

static int width_of(const char *text)
{
    return g_utf8_strlen(text, -1);
}

void text__paragraph(FILE *out, const char *lead, const char *text)
{
    g_autofree char *printable = text__printable(text);
    g_auto(GStrv) words = g_strsplit(printable, " ", -1);
    int indent = width_of(lead), column = indent;

    fputs(lead, out);
    for (char **word = words; *word; word++) {
        if (word != words && column + 1 + width_of(*word) > PAGE_WIDTH) {
            fprintf(out, "\n%*s", indent, "");
            column = indent;
        } else if (word != words) {
            fputc(' ', out);
            column++;
        }
        fputs(*word, out);
        column += width_of(*word);
    }
    fputc('\n', out);
}

static void write_title(FILE *out, const char *title)
{
    fprintf(out, "\n=== %s ===\n", title);
}

struct reasons {
    GPtrArray *order;     /* the reasons, as they first came */
    GHashTable *subjects; /* from a reason to a GString */
    GHashTable *pairs;    /* what has been added */
};

static void free_string(gpointer string)
{
    g_string_free(string, true);
}

struct reasons *reasons__new(void)
{
    struct reasons *reasons = g_new(struct reasons, 1);

    reasons->order = g_ptr_array_new_with_free_func(g_free);
    reasons->subjects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_string);
    reasons->pairs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return reasons;
}

void reasons__free(struct reasons *reasons)
{
    if (!reasons)
        return;
    g_hash_table_unref(reasons->pairs);
    g_hash_table_unref(reasons->subjects);
    g_ptr_array_unref(reasons->order);
    g_free(reasons);
}

void reasons__add(struct reasons *reasons, const char *subject, const char *why)
{
    GString *subjects;
    char *copy;

    if (!why || !g_hash_table_add(reasons->pairs, g_strjoin("\n", subject, why, NULL)))
        return;
    subjects = g_hash_table_lookup(reasons->subjects, why);
    if (subjects) {
        g_string_append_printf(subjects, ", %s", subject);
        return;
    }
    copy = g_strdup(why);
    g_ptr_array_add(reasons->order, copy);
    g_hash_table_insert(reasons->subjects, copy, g_string_new(subject));
}

void reasons__write(const struct reasons *reasons, const char *title, FILE *out)
{
    if (reasons->order->len)
        write_title(out, title);
    for (guint i = 0; i < reasons->order->len; i++) {
        const char *why = reasons->order->pdata[i];
        const GString *subjects = g_hash_table_lookup(reasons->subjects, why);

        text__paragraph(out, "  ", subjects->str);
        text__paragraph(out, "      ", why);
    }
}

struct column {
    int width;
    bool left, used;
};

struct table {
    guint column_count;
    struct column *columns;
    GPtrArray *cells; /* the headings come first */
};

struct table *table__new(const char *const *headings)
{
    struct table *table = g_new(struct table, 1);

    table->column_count = g_strv_length((char **)headings);
    table->columns = g_new0(struct column, table->column_count);
    table->cells = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < table->column_count; i++) {
        table->columns[i].left = headings[i][0] == '<';
        table__add(table, headings[i] + table->columns[i].left);
        table->columns[i].used = false;
    }
    return table;
}

void table__free(struct table *table)
{
    if (!table)
        return;
    g_ptr_array_unref(table->cells);
    g_free(table->columns);
    g_free(table);
}

void table__add(struct table *table, const char *text)
{
    struct column *column = &table->columns[table->cells->len % table->column_count];
    char *cell = text__printable(text);

    column->width = MAX(column->width, width_of(cell));
    column->used |= *cell != '\0';
    g_ptr_array_add(table->cells, cell);
}

void table__take(struct table *table, char *text)
{
    table__add(table, text);
    g_free(text);
}

static void write_row(const struct table *table, char *const *cells, FILE *out)
{
    int owed = 0; /* spaces are written only before more text */

    for (guint i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        int padding = column->width - width_of(cells[i]);

        if (!column->used)
            continue;
        owed += 2 + (column->left ? 0 : padding);
        if (*cells[i]) {
            fprintf(out, "%*s%s", owed, "", cells[i]);
            owed = 0;
        }
        owed += column->left ? padding : 0;
    }
    fputc('\n', out);
}

bool table__write(const struct table *table, const char *title, FILE *out)
{
    g_autofree char *printable = text__printable(title);

    if (table->cells->len == table->column_count)
        return false;
    if (title)
        write_title(out, printable);
    for (guint i = 0; i < table->cells->len; i += table->column_count)
        write_row(table, (char **)table->cells->pdata + i, out);
    return true;
}
