#include "quant/histogram.h"

#include <math.h>

enum { MIDDLE = HISTOGRAM_BINS / 2, LEVELS = 256, CANDIDATES = 128 };
/* The share of the numbers that PERCENTILE leaves out at each end, and the most that ENTROPY may.
 * Left to itself, that clips without limit numbers that lie on a grid already. */
#define PERCENTILE_TAIL 1e-5
#define ENTROPY_TAIL 1e-3

static void double_reach(histogram *h)
{
    for (int i = 0; i < MIDDLE; i++) {
        double above = 2 * i < MIDDLE ? h->bins[MIDDLE + 2 * i] + h->bins[MIDDLE + 2 * i + 1] : 0;
        double below =
            2 * i < MIDDLE ? h->bins[MIDDLE - 2 * i - 1] + h->bins[MIDDLE - 2 * i - 2] : 0;
        h->bins[MIDDLE + i] = above;
        h->bins[MIDDLE - 1 - i] = below;
    }
    h->reach *= 2;
}

static int bin_of(const histogram *h, double number)
{
    return (int)fmin(number * (MIDDLE / h->reach) + MIDDLE, HISTOGRAM_BINS - 1);
}

void histogram_add(histogram *h, const float *numbers, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        h->seen.low = numbers[i] < h->seen.low ? numbers[i] : h->seen.low;
        h->seen.high = numbers[i] > h->seen.high ? numbers[i] : h->seen.high;
    }
    if (magnitude(h->seen) == 0)
        return;
    if (h->reach == 0)
        h->reach = ldexp(1, ilogb(magnitude(h->seen)));
    while (h->reach <= magnitude(h->seen))
        double_reach(h);
    double density = MIDDLE / h->reach;
    for (int64_t i = 0; i < count; i++)
        if (numbers[i] != 0)
            h->bins[(int)(numbers[i] * density + MIDDLE)]++;
}

static double edge(const histogram *h, double bin)
{
    return (bin - MIDDLE) * h->reach / MIDDLE;
}

static interval without_tails(const histogram *h, double share)
{
    double total = 0;
    for (int i = 0; i < HISTOGRAM_BINS; i++)
        total += h->bins[i];
    int first = 0;
    int last = HISTOGRAM_BINS - 1;
    for (double left = h->bins[first]; first < MIDDLE && left <= share * total;)
        left += h->bins[++first];
    for (double left = h->bins[last]; last >= MIDDLE && left <= share * total;)
        left += h->bins[--last];
    return (interval){fmax(edge(h, first), h->seen.low), fmin(edge(h, last + 1), h->seen.high)};
}

/* Of rounding what is inside, and of clipping what is not. */
static double squared_error(const histogram *h, interval kept)
{
    double step = (kept.high - kept.low) / (LEVELS - 1);
    double total = 0;
    for (int i = bin_of(h, h->seen.low), last = bin_of(h, h->seen.high); i <= last; i++) {
        double centre = edge(h, i + 0.5);
        double outside = centre < kept.low    ? kept.low - centre
                         : centre > kept.high ? centre - kept.high
                                              : 0;
        total += h->bins[i] * (outside * outside + step * step / 12);
    }
    return total;
}

/* The Kullback-Leibler divergence between the clipped numbers and the quantised ones. */
static double divergence(const histogram *h, interval kept)
{
    int first = bin_of(h, kept.low);
    int count = bin_of(h, kept.high) + 1 - first;
    /* Fewer bins are too coarse to show any rounding. */
    if (count < 2 * LEVELS || !interval_within(without_tails(h, ENTROPY_TAIL), kept))
        return INFINITY;
    double mass[LEVELS] = {0};
    double filled[LEVELS] = {0};
    double clipped[2] = {0};
    double inside = 0;
    for (int i = 0; i < HISTOGRAM_BINS; i++) {
        if (i < first || i >= first + count) {
            clipped[i >= first] += h->bins[i];
        } else {
            mass[(i - first) * LEVELS / count] += h->bins[i];
            filled[(i - first) * LEVELS / count] += h->bins[i] > 0;
            inside += h->bins[i];
        }
    }
    double all = inside + clipped[0] + clipped[1];
    double total = 0;
    for (int i = 0; i < count; i++) {
        int level = i * LEVELS / count;
        double p = h->bins[first + i] + (i == 0) * clipped[0] + (i == count - 1) * clipped[1];
        double q = filled[level] > 0 ? mass[level] / filled[level] : 0.5;
        total += p > 0 ? p / all * log(p / all / (q / inside)) : 0;
    }
    return inside > 0 ? total : INFINITY;
}

/* Tries each end in turn, while the other stays. */
static interval cheapest(const histogram *h, double (*cost)(const histogram *, interval))
{
    interval best = h->seen;
    double lowest = cost(h, best);
    for (int round = 0; round < 4; round++) {
        bool upper = round % 2 == 0;
        for (int i = CANDIDATES; i > 0 && (upper ? h->seen.high : h->seen.low) != 0; i--) {
            interval tried = upper ? (interval){best.low, h->seen.high * i / CANDIDATES}
                                   : (interval){h->seen.low * i / CANDIDATES, best.high};
            double price = cost(h, tried);
            best = price < lowest ? tried : best;
            lowest = fmin(price, lowest);
        }
    }
    return best;
}

interval histogram_range(const histogram *h, range_method method)
{
    if (h->reach == 0 || method == MIN_MAX)
        return h->seen;
    return method == PERCENTILE ? without_tails(h, PERCENTILE_TAIL)
                                : cheapest(h, method == ENTROPY ? divergence : squared_error);
}
