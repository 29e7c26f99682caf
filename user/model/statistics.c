/* Means, percentiles and Student's t. */
#include "model/statistics.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "model/figure.h"

#define TRIMMED_PART 5
/* With fewer values, the error of a trimmed mean comes out too small too often. */
#define LEAST_TO_TRIM 10
/* Beyond this, t is as good as normal. */
#define MOST_FREEDOM 1000
#define BISECTIONS 50

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

/* By nearest rank, so it is a value that was measured. */
static double percentile(const double *sorted, size_t count, size_t percent)
{
    return sorted[(count * percent + 99) / 100 - 1];
}

static double mean_of(const double *values, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / count;
}

/* The sum of squared deviations, with `cut` values at each end moved to their inner neighbour. */
static double squares_of(const double *sorted, size_t count, size_t cut)
{
    double mean = 0, squares = 0;

    for (size_t i = 0; i < count; i++) {
        double value = sorted[MIN(MAX(i, cut), count - 1 - cut)], step = value - mean;

        mean += step / (i + 1);
        squares += step * (value - mean);
    }
    return squares;
}

struct spread statistics__spread(double *values, size_t count)
{
    size_t cut = count < LEAST_TO_TRIM ? 0 : count / TRIMMED_PART, kept = count - 2 * cut;
    struct spread spread = {0};

    qsort(values, count, sizeof(*values), by_value);
    spread.mean = mean_of(values, count);
    spread.min = values[0];
    spread.p95 = percentile(values, count, 95);
    spread.p99 = percentile(values, count, 99);
    spread.max = values[count - 1];
    spread.trimmed.value = mean_of(values + cut, kept);
    if (count > 1) {
        spread.deviation = sqrt(squares_of(values, count, 0) / (count - 1));
        /* Yuen's error of a trimmed mean. */
        spread.trimmed.error = sqrt(squares_of(values, count, cut) / kept / (kept - 1));
        spread.trimmed.freedom = kept - 1;
    }
    return spread;
}

/* The probability of |t| <= tan(angle) * sqrt(freedom), by Abramowitz and Stegun 26.7.3 and 4. */
static double t_within(double angle, unsigned freedom)
{
    bool odd = freedom % 2;
    double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;

    for (unsigned power = odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double statistics__t_quantile(double tail, double freedom)
{
    unsigned whole = fmax(1, fmin(freedom, MOST_FREEDOM));
    double low = 0, high = M_PI_2;

    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;

        if (t_within(middle, whole) < 1 - 2 * tail)
            low = middle;
        else
            high = middle;
    }
    return tan(low) * sqrt(whole);
}

double statistics__t_95(double freedom)
{
    return Z_95 + (2.4 + (2.9 + 4 / freedom) / freedom) / freedom;
}
