/* The CSV: one row for each core and operation seen. */
#include <csv.h>

#include "model/measures.h"
#include "output/format.h"
#include "output/text.h"

static void write_name(const char *name, FILE *out)
{
    g_autofree char *printable = text__printable(name);
    /* A spreadsheet would run these as formulas, quoted or not. */
    g_autofree char *text = g_strconcat(strspn(printable, "=+-@ ") ? "'" : "", printable, NULL);

    /* libcsv always quotes, and scripts that split on commas expect a bare `mailbox_send`. */
    if (strpbrk(text, ",;\" "))
        csv_fwrite(out, text, strlen(text));
    else
        fputs(text, out);
}

static void write_figure(struct figure figure, int decimals, FILE *out)
{
    fputc(',', out);
    if (figure__known(figure))
        fprintf(out, "%.*f", decimals, figure.value);
}

void csv__write(const struct views *views, FILE *out)
{
    fputs("core,operation,count,total_cycles,avg_cycles\n", out);
    for (unsigned core = 0; core < views->profile->core_count; core++) {
        for (guint i = 0; i < views->operations->len; i++) {
            const struct operation_profile *operation = views->operations->pdata[i];
            const struct measures *measures = &operation->cores[core];

            if (!measures__seen(measures))
                continue;
            fprintf(out, "%u,", core);
            write_name(operation->name, out);
            write_figure(measures->count, 0, out);
            write_figure(measures__cycles(measures), 0, out);
            write_figure(measures__average(measures), 2, out);
            fputc('\n', out);
        }
    }
}
