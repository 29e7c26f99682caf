/* Arithmetic on figures that keeps track of how far the result can be trusted. */
#include "model/figure.h"

#include <glib.h>
#include <math.h>

struct figure figure__exact(double value)
{
    return (struct figure){.kind = FIGURE_EXACT, .value = value, .low = value, .high = value};
}

struct figure figure__estimate(double value, double low, double high)
{
    return (struct figure){
        .kind = FIGURE_ESTIMATE, .value = value, .low = MIN(low, value), .high = MAX(high, value)};
}

struct figure figure__at_least(double value, const char *why)
{
    return (struct figure){.kind = FIGURE_LOWER_BOUND,
                           .value = value,
                           .low = value,
                           .high = INFINITY,
                           .why = g_intern_string(why)};
}

struct figure figure__absent(const char *why)
{
    return (struct figure){.kind = FIGURE_ABSENT, .why = g_intern_string(why)};
}

/* A quantile of the gamma distribution, by Wilson and Hilferty's cube-root approximation. */
static double gamma_quantile(double shape, double z)
{
    double root = 1 - 1 / (9 * shape) + z / (3 * sqrt(shape));

    return shape * root * root * root;
}

struct figure figure__from_events(uint64_t events, double weight)
{
    double low = events ? gamma_quantile(events, -Z_95) : 0;

    return figure__scale(figure__estimate(events, low, gamma_quantile(events + 1, Z_95)), weight);
}

struct figure figure__from_variance(double value, double variance)
{
    double reach = Z_95 * sqrt(variance);

    return reach > 0 ? figure__estimate(value, MAX(value - reach, 0), value + reach)
                     : figure__exact(value);
}

struct figure figure__share(uint64_t part, uint64_t whole)
{
    double share, middle, spread, z2 = Z_95 * Z_95;

    if (!whole)
        return figure__absent("there were no samples");
    share = (double)part / whole;
    middle = (part + z2 / 2) / (whole + z2);
    spread = Z_95 * sqrt(part * (1 - share) + z2 / 4) / (whole + z2);
    return figure__estimate(share, MAX(middle - spread, 0), MIN(middle + spread, 1));
}

bool figure__known(struct figure figure)
{
    return figure.kind == FIGURE_EXACT || figure.kind == FIGURE_ESTIMATE;
}

/* How far below the value the truth may be. Only an estimate's `low` and `high` are relied on. */
static double below(struct figure figure)
{
    return figure.kind == FIGURE_ESTIMATE ? figure.value - figure.low : 0;
}

static double above(struct figure figure)
{
    return figure.kind == FIGURE_ESTIMATE ? figure.high - figure.value : 0;
}

double figure__least(struct figure figure)
{
    if (figure.kind == FIGURE_ABSENT)
        return 0;
    return figure.kind == FIGURE_ESTIMATE ? figure.low : figure.value;
}

static struct figure add_estimates(struct figure a, struct figure b)
{
    double value = a.value + b.value, bias = a.bias + b.bias;
    struct figure sum = figure__estimate(value, value - MAX(hypot(below(a), below(b)), bias),
                                         value + MAX(hypot(above(a), above(b)), bias));

    sum.bias = bias;
    return sum;
}

struct figure figure__add(struct figure a, struct figure b)
{
    struct figure worst = a.kind >= b.kind ? a : b;
    double sum = a.value + b.value;

    if (worst.kind == FIGURE_EXACT)
        return figure__exact(sum);
    if (worst.kind == FIGURE_ESTIMATE)
        return add_estimates(a, b);
    sum = figure__least(a) + figure__least(b);
    if (worst.kind == FIGURE_ABSENT && sum <= 0)
        return worst;
    return figure__at_least(sum, worst.why);
}

struct figure figure__scale(struct figure figure, double factor)
{
    if (figure.kind == FIGURE_ABSENT)
        return figure;
    figure.value *= factor;
    figure.low *= factor;
    figure.bias *= factor;
    figure.high = isinf(figure.high) ? figure.high : figure.high * factor;
    return figure;
}

struct figure figure__divide(struct figure dividend, struct figure divisor)
{
    double quotient, down, up;

    if (!figure__known(dividend))
        return figure__absent(dividend.why);
    if (!figure__known(divisor))
        return figure__absent(divisor.why);
    if (divisor.value <= 0)
        return figure__absent("there was nothing to divide by");
    quotient = dividend.value / divisor.value;
    if (dividend.kind == FIGURE_EXACT && divisor.kind == FIGURE_EXACT)
        return figure__exact(quotient);

    down = quotient - dividend.value / (divisor.value + above(divisor));
    up = figure__least(divisor) > 0 ? dividend.value / figure__least(divisor) - quotient : INFINITY;
    down = hypot(down, below(dividend) / divisor.value);
    up = hypot(up, above(dividend) / divisor.value);
    return figure__estimate(quotient, MAX(quotient - down, 0), quotient + up);
}
