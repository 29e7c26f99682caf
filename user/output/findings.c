/* The findings, as sentences. */
#include "output/findings.h"

#include "output/json.h"
#include "output/text.h"
#include "output/wording.h"

static const char *const kind_names[] = {
    [FINDING_PANICS] = "panics",
    [FINDING_LOST_REPLIES] = "lost_replies",
    [FINDING_STUCK_ASKS] = "stuck_asks",
    [FINDING_BACKLOG] = "backlog",
    [FINDING_BACKPRESSURE] = "backpressure",
    [FINDING_FUTEX] = "contended_lock",
    [FINDING_SPIN_LOCK] = "contended_spin_lock",
    [FINDING_HOT_HANDLER] = "hot_handler",
    [FINDING_IMBALANCE] = "imbalance",
};

static char *subject_text(const struct finding *finding)
{
    g_autofree char *file = finding->file ? g_path_get_basename(finding->file) : NULL;

    return file ? g_strdup_printf("%s (%s:%u)", finding->subject, file, finding->line)
                : g_strdup(finding->subject);
}

/* Names in it are not yet escaped. */
static char *findings__sentence(const struct views *views, const struct finding *finding)
{
    g_autofree char *subject = subject_text(finding);
    g_autofree char *number = wording__number(finding->evidence, 0, "");
    g_autofree char *share = wording__number(figure__scale(finding->evidence, 100), 0, "%");
    g_autofree char *time = wording__time(finding->ns);
    const char *plural = finding->evidence.value == 1 ? "" : "s";

    switch (finding->kind) {
    case FINDING_PANICS:
        return g_strdup_printf("Panics: %s panicked %s time%s.", subject, number, plural);
    case FINDING_LOST_REPLIES:
        return g_strdup_printf(
            "Lost replies: %s ask%s of %s timed out, after %s of waiting in all.", number, plural,
            subject, time);
    case FINDING_STUCK_ASKS:
        return g_strdup_printf("No reply yet: %s ask%s of %s had none at the end, after up to %s.",
                               number, plural, subject, time);
    case FINDING_BACKLOG:
        return g_strdup_printf("Slow consumer: %s's backlog grows by %s messages a second.",
                               subject, number);
    case FINDING_BACKPRESSURE:
        return g_strdup_printf("Slow consumer: senders spun for %s on a full queue, in %s.%s", time,
                               subject,
                               views->profile->traffic ? "" : " --actors shows whose it is.");
    case FINDING_FUTEX:
        return g_strdup_printf("Contended lock: threads slept for %s, in %s wait%s, in %s.", time,
                               number, plural, subject);
    case FINDING_SPIN_LOCK:
        return g_strdup_printf("Contended spin lock: threads spun for %s in %s.", time, subject);
    case FINDING_HOT_HANDLER:
        return g_strdup_printf("Hot handler: %s of step time, %s, is in %s.", share, time, subject);
    case FINDING_IMBALANCE:
        return g_strdup_printf("Imbalance: one of %u scheduler threads does %s of their work, %s.",
                               views->waste->workers->len, share, time);
    }
    return g_strdup("");
}

void findings__write(const struct views *views, FILE *out)
{
    if (views->findings->len)
        fputs("\n=== Findings ===\n", out);
    for (guint i = 0; i < views->findings->len; i++) {
        g_autofree char *sentence =
            findings__sentence(views, &g_array_index(views->findings, struct finding, i));

        text__paragraph(out, "  * ", sentence);
    }
}

json_t *findings__json(const struct views *views)
{
    json_t *array = json_array();

    for (guint i = 0; i < views->findings->len; i++) {
        const struct finding *finding = &g_array_index(views->findings, struct finding, i);
        g_autofree char *sentence = findings__sentence(views, finding);

        json_array_append_new(
            array, json_pack("{ss so so so so}", "kind", kind_names[finding->kind], "subject",
                             json__text(finding->subject), "text", json__text(sentence), "evidence",
                             json__figure(finding->evidence), "ns", json__figure(finding->ns)));
    }
    return array;
}
