/* The report's table of the longest waits. */
#include "output/waits.h"

#include "output/text.h"
#include "output/wording.h"

#define LONGEST_WAITS 10
#define USER_FRAMES 4

/* Where in the kernel it waited, and the innermost of the calls that led there. */
static char *stack_text(const struct profile *profile, const struct stack *stack)
{
    GString *text = g_string_new(NULL);
    unsigned shown = 0;

    for (uint32_t level = stack->depth; level-- > 0 && shown < USER_FRAMES;) {
        const struct frame *frame =
            &g_array_index(profile->frames, struct frame, stack->frames[level]);

        if (frame->kernel && text->len)
            continue;
        g_string_append_printf(text, "%s%s%s", text->len ? " < " : "", frame->name,
                               frame->kernel ? " [k]" : "");
        shown += !frame->kernel;
    }
    return g_string_free(text, false);
}

void waits__write(const struct views *views, FILE *out)
{
    static const char *const headings[] = {"blocked", "runnable", "waits",
                                           "<thread", "<stack",   NULL};
    struct table *table = table__new(headings);

    for (guint i = 0; i < MIN(views->waits->len, LONGEST_WAITS); i++) {
        const struct wait_view *wait = &g_array_index(views->waits, struct wait_view, i);

        table__take(table, wording__time(wait->time.blocked_ns));
        table__take(table, wording__time(wait->time.runnable_ns));
        table__take(table, wording__number(wait->count, 0, ""));
        table__add(table,
                   g_array_index(views->threads, struct thread_view, wait->stack->thread).label);
        table__take(table, stack_text(views->profile, wait->stack));
    }
    table__write(table, "Longest Waits", out);
    table__free(table);
    if (views->waits->len > LONGEST_WAITS)
        fprintf(out, "  and %u more, which --folded lists\n", views->waits->len - LONGEST_WAITS);
}
