/* Decides which changes are past both the tolerance and the noise. docs/comparing.md has the rules.
 */
#include "model/comparison.h"

#include <math.h>

/* The chance that any interval of one comparison misses the truth. */
#define RISK 0.05
/* A machine's speed drifts between two sets of runs by more than either set shows. */
#define DRIFT 0.02
/* What stands in for the spread where there was only one run. */
#define LONE_RUN_NOISE 0.03
/* Starting a process varies by this much, whatever it then does. */
#define TIME_NOISE_NS 5e5
/* The kernel counts resident memory in batches, and maps the pages around a fault by chance. */
#define MEMORY_NOISE_BYTES 1048576.0
/* Smaller functions would only widen the intervals of all others. */
#define LEAST_FUNCTION_SHARE 0.02
#define NOTABLE_CROWDING 0.1
/* So that 110 over 100 is not past a tolerance of 1.10. */
#define ROUNDING 1e-9

static double typical(const struct series *series)
{
    return series && series->runs ? series->spread.trimmed.value : 0;
}

static double crowding(const struct digest *digest)
{
    const struct series *series = digest__find(digest, METRIC_CROWDING, NULL);

    return series && series->runs ? fmin(series->spread.mean, 0.99) : NAN;
}

/* The variance of a logarithm, and the divisor of Welch's degrees of freedom. */
struct noise {
    double variance, unsure;
};

static void add_noise(struct noise *noise, const struct series *series)
{
    struct center center = series->spread.trimmed;
    double between = center.error / center.value, within = series->doubt / center.value;
    double fixed =
        series->metric == METRIC_WALL || series->metric == METRIC_CPU ? TIME_NOISE_NS : 0;

    /* The spread between runs already holds that of the estimates, unless it is low by luck. */
    noise->variance += pow(fmax(between, within), 2) + pow(fixed / center.value, 2);
    if (center.freedom > 0)
        noise->unsure += pow(between, 4) / center.freedom;
    if (series->metric != METRIC_COUNT)
        noise->variance += pow(series->runs > 1 ? DRIFT : LONE_RUN_NOISE, 2);
}

/* Other work may have held up either side by as much as the share of the machine that it took. */
static void allow_for_crowding(const struct comparison *comparison, struct figure *ratio)
{
    double before = crowding(comparison->base), after = crowding(comparison->new);

    ratio->low = isnan(after) ? 0 : ratio->low * (1 - after);
    ratio->high = isnan(before) ? INFINITY : ratio->high / (1 - before);
}

/* A few runs may agree by luck, so the assumed noise may at most double what they earn. */
static double freedom_of(struct noise noise, const struct change *change)
{
    double base = change->base->spread.trimmed.freedom, new = change->new->spread.trimmed.freedom;
    double welch = noise.unsure > 0 ? pow(noise.variance, 2) / noise.unsure : INFINITY;

    return base > 0 && new > 0 ? fmin(welch, 2 * (base + new)) : welch;
}

static struct figure ratio_of(const struct comparison *comparison, const struct change *change,
                              double risk)
{
    double value = typical(change->new) / typical(change->base), reach;
    struct noise noise = {0};
    struct figure ratio;

    if (comparison->base->origin == ORIGIN_PROFILE || change->base->doubt > 0)
        add_noise(&noise, change->base);
    if (comparison->new->origin == ORIGIN_PROFILE || change->new->doubt > 0)
        add_noise(&noise, change->new);
    if (noise.variance <= 0)
        return figure__exact(value);
    reach = exp(sqrt(noise.variance) * statistics__t_quantile(risk / 2, freedom_of(noise, change)));
    ratio = figure__estimate(value, value / reach, value * reach);
    if (change->metric == METRIC_WALL)
        allow_for_crowding(comparison, &ratio);
    return ratio;
}

static enum verdict judge(const struct change *change, double tolerance)
{
    struct figure ratio = change->ratio;

    if (change->metric == METRIC_COUNT)
        return VERDICT_NONE;
    if (change->metric == METRIC_PEAK &&
        fabs(typical(change->new) - typical(change->base)) < MEMORY_NOISE_BYTES)
        return VERDICT_FINE;
    tolerance += ROUNDING;
    if (ratio.value > tolerance && ratio.low > 1)
        return VERDICT_REGRESSION;
    if (ratio.value < 1 / tolerance && ratio.high < 1)
        return VERDICT_BETTER;
    return ratio.high <= tolerance ? VERDICT_FINE : VERDICT_UNCLEAR;
}

static bool has_ratio(const struct change *change)
{
    return typical(change->base) > 0 && typical(change->new) > 0;
}

static void settle_without_ratio(struct change *change)
{
    const struct series *lacking = typical(change->base) > 0 ? change->new : change->base;

    change->ratio = figure__absent(lacking && lacking->why ? lacking->why : "it has no value");
    if (!change->base || !change->new)
        change->verdict = change->base ? VERDICT_VANISHED : VERDICT_NEW;
    else
        change->verdict = VERDICT_UNKNOWN;
}

/* Functions share half of the risk, so that many of them do not blunt the main figures. */
static void decide(struct comparison *comparison)
{
    struct change *changes = (struct change *)comparison->changes->data;
    unsigned judged[2] = {0};

    for (guint i = 0; i < comparison->changes->len; i++)
        judged[metric__is_function(changes[i].metric)] +=
            has_ratio(&changes[i]) && changes[i].metric != METRIC_COUNT;
    for (guint i = 0; i < comparison->changes->len; i++) {
        struct change *change = &changes[i];
        unsigned peers = judged[metric__is_function(change->metric)];

        if (has_ratio(change)) {
            change->ratio = ratio_of(comparison, change, RISK / 2 / MAX(peers, 1));
            change->verdict = judge(change, comparison->tolerance);
        } else {
            settle_without_ratio(change);
        }
        comparison->verdicts[change->verdict]++;
    }
}

/* What one side has of each metric. */
struct stock {
    const struct digest *digest;
    unsigned series[METRIC_KINDS];
    double sum[METRIC_KINDS];
};

static struct stock take_stock(const struct digest *digest)
{
    struct stock stock = {.digest = digest};

    for (guint i = 0; i < digest->series->len; i++) {
        const struct series *series = digest->series->pdata[i];

        stock.series[series->metric]++;
        stock.sum[series->metric] += series->spread.mean;
    }
    return stock;
}

static bool is_large(const struct series *series, const struct stock *stock)
{
    return series && typical(series) > 3 * series->doubt &&
           typical(series) >= LEAST_FUNCTION_SHARE * stock->sum[series->metric];
}

static bool is_listed(const struct change *change, const struct stock *base,
                      const struct stock *new)
{
    if (change->metric == METRIC_COUNT)
        return true;
    /* The row of its count says that an operation came or went. */
    if (change->metric == METRIC_CYCLES)
        return change->base && change->new && (change->base->runs || change->new->runs);
    if (change->metric == METRIC_CROWDING || !base->series[change->metric] ||
        !new->series[change->metric])
        return false;
    return !metric__is_function(change->metric) || is_large(change->base, base) ||
           is_large(change->new, new);
}

static void pair(struct comparison *comparison, const struct stock *base, const struct stock *new)
{
    const struct digest *sides[] = {base->digest, new->digest};

    for (int functions = false; functions <= true; functions++) {
        for (size_t side = 0; side < G_N_ELEMENTS(sides); side++) {
            for (guint i = 0; i < sides[side]->series->len; i++) {
                const struct series *series = sides[side]->series->pdata[i];
                struct change change = {
                    .metric = series->metric,
                    .name = series->name,
                    .base = digest__find(base->digest, series->metric, series->name),
                    .new = digest__find(new->digest, series->metric, series->name),
                };

                if (metric__is_function(series->metric) == functions && !(side && change.base) &&
                    is_listed(&change, base, new))
                    g_array_append_val(comparison->changes, change);
            }
        }
    }
}

static bool same_program(const char *a, const char *b)
{
    g_autofree char *first = g_strndup(a, strcspn(a, " ")), *one = g_path_get_basename(first);
    g_autofree char *second = g_strndup(b, strcspn(b, " ")), *other = g_path_get_basename(second);

    return g_str_equal(one, other);
}

static const char *why_not(const struct comparison *comparison, const struct stock *base)
{
    const unsigned *verdicts = comparison->verdicts;
    bool operations = false, functions = false;

    for (guint i = 0; i < comparison->changes->len; i++) {
        const struct change *change = &g_array_index(comparison->changes, struct change, i);

        operations |= change->metric == METRIC_COUNT && change->base && change->new;
        functions |= metric__is_function(change->metric) && has_ratio(change) &&
                     !g_str_has_suffix(change->name, " [k]");
    }
    if (base->series[METRIC_COUNT] && !operations)
        return "NEW has none of BASE's operations; profile the same program in the same way";
    if (!operations && !functions &&
        !same_program(comparison->base->target, comparison->new->target))
        return "the two have no program, operation or function in common; check the files";
    if (!(verdicts[VERDICT_FINE] + verdicts[VERDICT_BETTER] + verdicts[VERDICT_REGRESSION] +
          verdicts[VERDICT_UNCLEAR]))
        return "no time is known on both sides; run for longer, or raise -F";
    if (comparison->new->failed && !comparison->base->failed && !verdicts[VERDICT_REGRESSION])
        return "the command failed in NEW and not in BASE; make it succeed first";
    return NULL;
}

static void note_side(GPtrArray *notes, const char *side, const struct digest *digest)
{
    if (digest->origin == ORIGIN_MACROS)
        g_ptr_array_add(
            notes,
            g_strdup_printf(
                "%s looks like a CSV from Aether's own macros. Their method differs from aeprof's: "
                "their cycles include the cost of reading the clock, so they compare well only "
                "with "
                "others from the macros.",
                side));
    if (digest->origin == ORIGIN_PROFILE && digest->runs == 1)
        g_ptr_array_add(
            notes,
            g_strdup_printf(
                "%s is one run, so its noise between runs is assumed; --runs measures it.", side));
    if (crowding(digest) > NOTABLE_CROWDING)
        g_ptr_array_add(notes, g_strdup_printf("Other work took %.0f%% of the machine during %s.",
                                               100 * crowding(digest), side));
    if (digest->failed)
        g_ptr_array_add(notes, g_strdup_printf("Failed runs in %s: %u.", side, digest->failed));
}

struct comparison *comparison__new(const struct digest *base, const struct digest *new,
                                   double tolerance)
{
    struct comparison *comparison = g_new(struct comparison, 1);
    struct stock before = take_stock(base), after = take_stock(new);

    *comparison = (struct comparison){
        .base = base,
        .new = new,
        .tolerance = tolerance,
        .changes = g_array_new(false, true, sizeof(struct change)),
        .notes = g_ptr_array_new_with_free_func(g_free),
    };
    pair(comparison, &before, &after);
    decide(comparison);
    note_side(comparison->notes, "BASE", base);
    note_side(comparison->notes, "NEW", new);
    if (base->origin != ORIGIN_PROFILE || new->origin != ORIGIN_PROFILE)
        g_ptr_array_add(
            comparison->notes,
            g_strdup("A CSV does not tell its noise. Values with a ~ are given that of sampling at "
                     "the default rate, and others none. Recordings made with --runs tell it."));
    comparison->why = why_not(comparison, &before);
    if (comparison->why)
        comparison->outcome = OUTCOME_CANNOT_COMPARE;
    else if (comparison->verdicts[VERDICT_REGRESSION])
        comparison->outcome = OUTCOME_REGRESSION;
    return comparison;
}

void comparison__free(struct comparison *comparison)
{
    if (!comparison)
        return;
    g_array_unref(comparison->changes);
    g_ptr_array_unref(comparison->notes);
    g_free(comparison);
}
