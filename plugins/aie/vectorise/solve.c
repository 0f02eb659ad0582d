/* Solving for a call's start, offsets, step and square, from the elements that it must read.
 *
 * The step is the distance between two columns, or two pairs of them. Given which of its two words
 * each cell of the square takes, the rest follows from the first columns. Whatever is found is then
 * held to the machine's own formula. */
#include "vectorise/vectorise.h"

enum { DIGIT_LIMIT = 16, CELLS = 4 };

typedef struct {
    aie_selector by;
    bool is_z;
    int mask; /* of the buffer's indices */
    const int16_t (*wanted)[AIE_MAX_COLUMNS];
} puzzle;

static bool picks_wanted(const puzzle *p, const aie_selection *s)
{
    for (int column = 0; column < p->by.columns && p->wanted[0][column] != ANY_ELEMENT; column++)
        for (int lane = 0; lane < p->by.lanes; lane++)
            if ((aie_index(p->by.scheme, s, lane, column) & p->mask) != p->wanted[lane][column])
                return false;
    return true;
}

/* The nearest to zero. */
static int step_of(const puzzle *p)
{
    int column = p->by.scheme == AIE_GENERAL ? 1 : 2;
    if (column >= p->by.columns || p->wanted[0][column] == ANY_ELEMENT)
        return 0;
    int step = (p->wanted[0][column] - p->wanted[0][0]) & p->mask;
    return step > p->mask / 2 ? step - p->mask - 1 : step;
}

/* `words` has the index that each digit must lead to. The latest start gives the smallest digits,
 * which are the most likely to be another call's too. */
static bool find_offsets(const puzzle *p, const int *words, int count, aie_selection *s)
{
    int size = aie_word(p->by.scheme);
    for (int back = 0; back < DIGIT_LIMIT; back++) {
        s->start = (words[0] - back * size) & p->mask;
        s->offsets = 0;
        int place = p->is_z && s->start >= DIGIT_LIMIT ? count + 1 : 0;
        for (; place < count; place++) {
            int from = place % 2 && aie_has_gaps(p->by.scheme) ? words[place - 1] + size : s->start;
            int digit = words[place] == ANY_ELEMENT ? 0 : ((words[place] - from) & p->mask) / size;
            if (digit >= DIGIT_LIMIT)
                break;
            s->offsets |= (uint64_t)digit << 4 * place;
        }
        if (place == count)
            return true;
    }
    return false;
}

/* A bit of `seconds` is set for each cell that takes the second word. */
static bool find_words(const puzzle *p, unsigned seconds, int *words, aie_selection *s)
{
    aie_scheme scheme = p->by.scheme;
    int size = aie_word(scheme);
    s->square = 0;
    for (int place = 0; place < AIE_MAX_LANES; place++)
        words[place] = ANY_ELEMENT;
    for (int column = 0; column < 2 && p->wanted[0][column] != ANY_ELEMENT; column++) {
        for (int lane = 0; lane < p->by.lanes; lane++) {
            int cell = aie_cell(scheme, lane, column);
            int is_second = (int)(seconds >> cell & 1);
            int index = p->wanted[lane][column];
            int *word = &words[aie_first_digit(scheme, lane) + is_second];
            if (*word != ANY_ELEMENT && *word != index - index % size)
                return false;
            *word = index - index % size;
            s->square |= (unsigned)(2 * is_second + index % size * 2 / size) << 4 * cell;
        }
    }
    return words[0] != ANY_ELEMENT;
}

bool solve_selection(aie_selector by, bool is_z, int length,
                     const int16_t (*wanted)[AIE_MAX_COLUMNS], aie_selection *found)
{
    const puzzle p = {by, is_z, length - 1, wanted};
    int words[AIE_MAX_LANES] = {0};
    *found = (aie_selection){.step = step_of(&p)};
    if (by.scheme == AIE_GENERAL) {
        for (int lane = 0; lane < by.lanes; lane++)
            words[lane] = wanted[lane][0];
        return find_offsets(&p, words, by.lanes, found) && picks_wanted(&p, found);
    }
    int digits = aie_first_digit(by.scheme, by.lanes - 1) + 2;
    for (unsigned seconds = 0; found->step % aie_word(by.scheme) == 0 && seconds < 1U << CELLS;
         seconds++)
        if (find_words(&p, seconds, words, found) && find_offsets(&p, words, digits, found) &&
            picks_wanted(&p, found))
            return true;
    return false;
}
