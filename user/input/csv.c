/* The CSV reader. */
#include "input/csv.h"

#include <csv.h>
#include <errno.h>
#include <math.h>

#define BYTE_ORDER_MARK "\ufeff"
#define MAX_NUMBER 1e30
/* As many as a spreadsheet has. */
#define MAX_FIELDS 16384
/* How far avg_cycles may be from the total over the count: a spreadsheet may round all three. */
#define ROUNDED_SHARE 0.011
#define ROUNDED_CYCLES 0.51
/* About what one sample stands for at the default rate. aeprof gives no total of under five. */
#define SAMPLE_CYCLES 3e6
#define LEAST_SAMPLED_CYCLES 5e6

enum column {
    CORE,
    OPERATION,
    COUNT,
    TOTAL,
    AVERAGE,
    COLUMNS
};

static const char *const headings[COLUMNS] = {"core", "operation", "count", "total_cycles",
                                              "avg_cycles"};

/* One operation on all cores. */
struct sums {
    double count, timed_count, cycles;
    double sampled; /* those of the cycles that may have come from samples */
    bool uncounted; /* on some core */
};

struct reader {
    char delimiter;
    GPtrArray *cells; /* of the present row */
    unsigned row;
    bool has_header, after_return;
    guint places[COLUMNS], width;
    bool unlike_macros;
    GHashTable *seen; /* "CORE OPERATION" */
    GHashTable *sums; /* by the series of the count */
    struct digest *digest;
    GError *error;
};

/* `mark` is the decimal mark. Any other separator must set off three digits. Empty is NAN. */
static bool parse_number(const char *text, char mark, double *number)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    bool fraction = false;
    char *end;

    /* A spreadsheet's own quotient is #DIV/0! where the count is empty. */
    if (!*text || *text == '#' || g_ascii_strcasecmp(text, "n/a") == 0) {
        *number = NAN;
        return true;
    }
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);

        if (letter == (gunichar)mark) {
            fraction = true;
            g_string_append_c(plain, '.');
        } else if (letter < 128 && strchr("0123456789eE+-", (int)letter)) {
            g_string_append_c(plain, *at);
        } else if (fraction || !plain->len || strspn(g_utf8_next_char(at), "0123456789") != 3 ||
                   !(g_unichar_isspace(letter) || g_utf8_strchr(".,'\u2019", -1, letter))) {
            return false;
        }
    }
    *number = g_ascii_strtod(plain->str, &end);
    return !*end && *number >= 0 && *number < MAX_NUMBER;
}

static const char *cell(const struct reader *reader, enum column column)
{
    return reader->cells->pdata[reader->places[column]];
}

/* A row checks itself, and so only one reading of "1.234" fits. */
static bool parse_numbers(const struct reader *reader, char mark, double numbers[COLUMNS])
{
    for (enum column column = CORE; column < COLUMNS; column++)
        if (column != OPERATION && !parse_number(cell(reader, column), mark, &numbers[column]))
            return false;
    if (isnan(numbers[CORE]) || fmod(numbers[COUNT], 1) > 0)
        return false;
    return !(numbers[COUNT] > 0 && fabs(numbers[TOTAL] / numbers[COUNT] - numbers[AVERAGE]) >
                                       ROUNDED_CYCLES + ROUNDED_SHARE * numbers[AVERAGE]);
}

static void add_row(struct reader *reader, const char *name, const double numbers[COLUMNS])
{
    struct series *series = digest__series(reader->digest, METRIC_COUNT, name);
    struct sums *sums = g_hash_table_lookup(reader->sums, series);
    double count = numbers[COUNT], cycles = numbers[TOTAL];

    if (!sums)
        g_hash_table_insert(reader->sums, series, sums = g_new0(struct sums, 1));
    digest__series(reader->digest, METRIC_CYCLES, name);
    /* The macros cover the mailbox alone, and book everything to core 0. */
    reader->unlike_macros |=
        numbers[CORE] > 0 || isnan(count + cycles) || !g_str_has_prefix(name, "mailbox_");
    /* A total in a spreadsheet's short form, 1.2E+11, has lost digits that the average keeps. */
    if (!isnan(numbers[AVERAGE]) && (isnan(cycles) || strpbrk(cell(reader, TOTAL), "eE")))
        cycles = count * numbers[AVERAGE];
    sums->uncounted |= isnan(count);
    sums->count += isnan(count) ? 0 : count;
    if (!isnan(count + cycles)) {
        sums->timed_count += count;
        sums->cycles += cycles;
        /* A total that is just the count times the rounded average was worked out, not measured. */
        if (cycles >= LEAST_SAMPLED_CYCLES &&
            !(fabs(numbers[TOTAL] - count * numbers[AVERAGE]) <= 1))
            sums->sampled += cycles;
    }
}

static bool take_row(struct reader *reader, GError **error)
{
    char usual = reader->delimiter == ';' ? ',' : '.', other = usual == '.' ? ',' : '.';
    double numbers[COLUMNS];
    const char *name;

    if (reader->cells->len < reader->width)
        return fail(error, EINVAL, "row %u has only %u of %u fields; the file may be cut off",
                    reader->row, reader->cells->len, reader->width);
    name = cell(reader, OPERATION);
    if (!*name || !(parse_numbers(reader, usual, numbers) || parse_numbers(reader, other, numbers)))
        return fail(error, EINVAL,
                    "row %u (%.20s | %.40s | %.30s | %.30s | %.30s) is not a core, an operation, a "
                    "count, total cycles and their quotient; correct or remove it",
                    reader->row, cell(reader, CORE), name, cell(reader, COUNT), cell(reader, TOTAL),
                    cell(reader, AVERAGE));
    /* Our own writer guards a name that a spreadsheet would run. */
    name += name[0] == '\'' && strspn(name + 1, "=+-@ ");
    if (!g_hash_table_add(reader->seen, g_strdup_printf("%.0f %s", numbers[CORE], name)))
        return fail(error, EINVAL, "row %u repeats %.40s on core %.0f; keep one run in a file",
                    reader->row, name, numbers[CORE]);
    add_row(reader, name, numbers);
    return true;
}

static gboolean is_heading(gconstpointer text, gconstpointer heading)
{
    g_autofree char *plain = g_strdelimit(g_strdup(text), " -", '_');

    return g_ascii_strcasecmp(plain, heading) == 0;
}

static bool take_header(struct reader *reader)
{
    guint places[COLUMNS];

    for (enum column column = CORE; column < COLUMNS; column++)
        if (!g_ptr_array_find_with_equal_func(reader->cells, headings[column], is_heading,
                                              &places[column]))
            return false;
    for (enum column column = CORE; column < COLUMNS; column++) {
        reader->places[column] = places[column];
        reader->width = MAX(reader->width, places[column] + 1);
    }
    return true;
}

/* Empty rows, and the remarks and sums that people put under a table. */
static bool is_aside(const struct reader *reader)
{
    guint core = reader->places[CORE], name = reader->places[OPERATION];
    char **cells = (char **)reader->cells->pdata;

    return !(core < reader->cells->len && g_ascii_isdigit(*cells[core])) &&
           !(name < reader->cells->len && *cells[name]);
}

static void on_field(void *text, size_t size, void *context)
{
    struct reader *reader = context;

    if (reader->cells->len == MAX_FIELDS && !reader->error)
        error__set(&reader->error, EFBIG, "row %u has more than %d fields; remove the spare ones",
                   reader->row + 1, MAX_FIELDS);
    if (!reader->error)
        g_ptr_array_add(reader->cells,
                        g_strstrip(g_utf8_make_valid(size ? text : "", (gssize)size)));
}

static void on_row(int ending, void *context)
{
    struct reader *reader = context;

    reader->row += !(reader->after_return && ending == '\n' && !reader->cells->len);
    reader->after_return = ending == '\r';
    if (take_header(reader))
        reader->has_header = true;
    else if (reader->has_header && !reader->error && !is_aside(reader))
        take_row(reader, &reader->error);
    g_ptr_array_set_size(reader->cells, 0);
}

static int is_blank(unsigned char letter)
{
    return letter == ' ';
}

static void parse(struct reader *reader, const char *text, size_t size)
{
    struct csv_parser parser;

    reader->row = 0;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, reader->delimiter);
    csv_set_space_func(&parser, is_blank);
    /* libcsv would otherwise copy a long field once for every 128 bytes. */
    csv_set_blk_size(&parser, size + 1);
    csv_parse(&parser, text, size, on_field, on_row, reader);
    csv_fini(&parser, on_field, on_row, reader);
    csv_free(&parser);
}

static void set_value(struct series *series, double value)
{
    series->runs = 1;
    series->spread = statistics__spread(&value, 1);
}

static void finish_operation(gpointer key, gpointer value, gpointer context)
{
    const struct digest *digest = context;
    struct series *count = key, *cycles = digest__find(digest, METRIC_CYCLES, count->name);
    const struct sums *sums = value;

    if (sums->uncounted)
        count->why = "the CSV leaves its count empty";
    else
        set_value(count, sums->count);
    /* A core with too few samples has no cycles. The others stand for it, if they did the most. */
    if (sums->timed_count <= sums->count / 2) {
        cycles->why = "the CSV leaves its cycles empty";
        return;
    }
    set_value(cycles, sums->cycles / sums->timed_count);
    if (digest->origin == ORIGIN_CSV)
        cycles->doubt = sqrt(sums->sampled * SAMPLE_CYCLES) / sums->timed_count;
}

struct digest *csv__read(const char *bytes, size_t size, GError **error)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct reader reader = {.cells = cells, .seen = seen, .sums = sums, .digest = digest__new()};

    if (size >= strlen(BYTE_ORDER_MARK) &&
        memcmp(bytes, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
        bytes += strlen(BYTE_ORDER_MARK);
        size -= strlen(BYTE_ORDER_MARK);
    }
    for (const char *delimiter = ",;\t|"; *delimiter && !reader.has_header && !reader.error;
         delimiter++) {
        reader.delimiter = *delimiter;
        parse(&reader, bytes, size);
    }
    if (!reader.has_header && !reader.error)
        error__set(&reader.error, EINVAL,
                   "it is no recording, no compact line, and no UTF-8 CSV with the columns "
                   "core,operation,count,total_cycles,avg_cycles; give one of those");
    else if (!reader.error && !g_hash_table_size(sums))
        error__set(&reader.error, EINVAL, "it lists no operation; profile a run that has some");
    if (reader.error) {
        g_propagate_error(error, reader.error);
        digest__free(reader.digest);
        return NULL;
    }
    reader.digest->runs = 1;
    reader.digest->origin = reader.unlike_macros ? ORIGIN_CSV : ORIGIN_MACROS;
    g_hash_table_foreach(sums, finish_operation, reader.digest);
    return reader.digest;
}
