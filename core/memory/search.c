/* The packing grows from the bottom, in the valleys of its skyline. Each choice puts a piece on the
 * floor of a valley; if that fails the piece is barred from there, so given time the search is
 * complete. A stretch of time that no unplaced piece joins to the rest is a part, which is solved
 * on its own and never revisited for another's sake. These ideas, and bounding each section by its
 * load, follow Moffitt's MiniMalloc (ASPLOS 2023).
 *
 * An early mistake can take for ever to refute, so the search restarts often, each time with other
 * priorities, and turns first to the sections where it has met dead ends. */
#include "memory/search.h"

#include <float.h>

#include "memory/skyline.h"

enum {
    DEAD_ENDS_PER_RUN = 100, /* in the shortest runs between restarts */
    MAX_TRAIL = 1 << 20,     /* bounds memory */
    SNUG_BITS = 10,          /* a degree of snugness outweighs this many doublings of priority */
};

/* How much of a section's blame outlasts a restart. */
static const double BLAME_KEPT = 0.8;

typedef struct {
    piece *placed;
    size_t trail_length; /* before it was */
    size_t part_end;
} choice;

struct search {
    timeline *line;
    skyline sky;
    choice *choices; /* each one's part lies within that of the one before */
    size_t depth;
    size_t *first_open; /* by depth: all sections before it are done */
    double *blame;      /* by section: its recent dead ends, under any ceiling */
    double *priorities; /* by piece */
    uint64_t random, step_limit;
};

/* Sections that share a floor. A wall is the floor beside it, or NO_WALL at its part's end. */
typedef struct {
    span sections;
    size_t floor, left_wall, right_wall;
} level;

typedef enum { SOLVED, GAVE_UP, INTERRUPTED } outcome;

search *search_new(onncc_job *job, timeline *line)
{
    search *s = NEW(job, search);
    if (!skyline_start(job, &s->sky, line))
        return NULL;
    s->line = line;
    s->choices = NEW_ARRAY(job, choice, line->count);
    s->first_open = NEW_ARRAY(job, size_t, line->count + 1);
    s->blame = NEW_ARRAY(job, double, line->section_count);
    s->priorities = NEW_ARRAY(job, double, line->count);
    return s;
}

/* Finds the earliest part that is left, and makes the choices in those before it final. */
static bool find_part(search *s, size_t *start)
{
    size_t at = s->first_open[s->depth];
    while (at < s->sky.section_count && !s->sky.sections[at].load)
        at++;
    while (s->depth && s->choices[s->depth - 1].part_end < at)
        s->depth--;
    if (!s->depth)
        s->sky.trail.count = 0;
    *start = s->first_open[s->depth] = at;
    return at < s->sky.section_count;
}

static level level_from(const section *sections, size_t start, size_t left_wall)
{
    size_t end = start;
    while (sections[end].joins_next && sections[end + 1].floor == sections[start].floor)
        end++;
    return (level){{start, end},
                   sections[start].floor,
                   left_wall,
                   sections[end].joins_next ? sections[end + 1].floor : NO_WALL};
}

/* Where to work next. */
typedef struct {
    level valley;
    size_t section; /* NO_SECTION if all the valley's pieces are barred */
    double freedom; /* 0 in that case, so that forced moves come first */
} site;

/* The section with the fewest ways to go on, for its blame. */
static site tightest_section(const search *s, level valley)
{
    site best = {valley, NO_SECTION, 0};
    for (size_t at = valley.sections.start; at <= valley.sections.end; at++) {
        const section *here = &s->sky.sections[at];
        bool may_stay_empty = here->floor + here->load < s->sky.ceiling;
        double freedom = (double)(here->candidates + may_stay_empty) / (1 + s->blame[at]);
        if (here->candidates && (best.section == NO_SECTION || freedom < best.freedom))
            best = (site){valley, at, freedom};
    }
    return best;
}

/* Also finds the part's end. Every part has a valley: its lowest level. */
static site tightest_site(search *s, span *part)
{
    site best = {.freedom = DBL_MAX};
    for (level each = level_from(s->sky.sections, part->start, NO_WALL);;
         each = level_from(s->sky.sections, part->end + 1, each.floor)) {
        part->end = each.sections.end;
        if (each.floor < min_size(each.left_wall, each.right_wall)) {
            site found = tightest_section(s, each);
            best = found.freedom < best.freedom ? found : best;
        }
        if (each.right_wall == NO_WALL)
            break;
    }
    s->sky.steps += 2 * span_length(*part);
    return best;
}

/* A piece that touches a wall, or better still is flush with its top, leaves a simpler skyline. */
static int snugness(const piece *candidate, const level *valley)
{
    size_t top = valley->floor + candidate->size;
    return (candidate->life.start == valley->sections.start) * (1 + (top == valley->left_wall)) +
           (candidate->life.end == valley->sections.end) * (1 + (top == valley->right_wall));
}

static bool fills(const piece *candidate, span part)
{
    return candidate->life.start == part.start && candidate->life.end == part.end;
}

static piece *best_candidate(search *s, const site *where, span part)
{
    const section *here = &s->sky.sections[where->section];
    piece *best = NULL;
    double best_score = 0;
    for (size_t i = 0; i < here->piece_count; i++) {
        piece *each = here->pieces[i];
        if (each->placed || each->least != here->floor)
            continue;
        if (fills(each, part))
            return each;
        double score = s->priorities[each - s->sky.pieces] *
                       (double)((uint64_t)1 << (SNUG_BITS * snugness(each, &where->valley)));
        if (score > best_score) {
            best = each;
            best_score = score;
        }
    }
    return best;
}

/* Makes one move in the part that starts here. Returns the section of a dead end, or NO_SECTION. */
static size_t advance(search *s, size_t start)
{
    span part = {start, start};
    site where = tightest_site(s, &part);
    const level *valley = &where.valley;
    if (where.section == NO_SECTION) {
        if (!skyline_flood(&s->sky, valley->sections,
                           min_size(valley->left_wall, valley->right_wall)))
            return valley->sections.start;
        return skyline_survey(&s->sky);
    }
    piece *next = best_candidate(s, &where, part);
    /* A piece as long as its part can sink to the bottom of any packing: there is no choice. */
    if (!fills(next, part)) {
        s->choices[s->depth++] = (choice){next, s->sky.trail.count, part.end};
        s->first_open[s->depth] = start;
    }
    skyline_place(&s->sky, next);
    return skyline_survey(&s->sky);
}

/* Turns the last choice round. Returns as advance() does. */
static size_t retreat(search *s)
{
    const choice *last = &s->choices[--s->depth];
    skyline_undo(&s->sky, last->trail_length);
    skyline_bar(&s->sky, last->placed);
    return skyline_survey(&s->sky);
}

static outcome run(search *s, uint64_t dead_ends_left)
{
    size_t dead_end = skyline_survey(&s->sky);
    while (s->sky.steps < s->step_limit && s->sky.trail.count < MAX_TRAIL) {
        size_t start = 0;
        if (dead_end == NO_SECTION) {
            if (!find_part(s, &start))
                return SOLVED;
            dead_end = advance(s, start);
            continue;
        }
        s->blame[dead_end]++;
        if (!s->depth)
            break;
        if (!dead_ends_left--)
            return INTERRUPTED;
        dead_end = retreat(s);
    }
    return GAVE_UP;
}

/* Keeps what was settled with no choice open: finished parts, and bars. */
static void restart(search *s)
{
    skyline_undo(&s->sky, s->choices[0].trail_length);
    s->depth = 0;
    for (size_t at = 0; at < s->sky.section_count; at++)
        s->blame[at] *= BLAME_KEPT;
    s->sky.steps += s->sky.section_count;
}

/* Each is stretched by a pseudo-random factor between 1 and 2. */
static void draw_priorities(search *s, priority rule)
{
    for (size_t i = 0; i < s->line->count; i++) {
        s->random = s->random * 6364136223846793005U + 1442695040888963407U;
        double stretch = 1 + (double)(s->random >> 32) / UINT32_MAX;
        s->priorities[i] = (double)priority_of(&s->line->buffers[i], rule) * stretch;
    }
    s->sky.steps += s->line->count;
}

/* 1, 1, 2, 1, 1, 2, 4, ...: the run lengths that waste least when the best one is unknown. */
static uint64_t luby(uint64_t index)
{
    uint64_t length = 1;
    while (2 * length - 1 < index)
        length *= 2;
    return 2 * length - 1 == index ? length : luby(index - (length - 1));
}

bool search_under(search *s, size_t ceiling, uint64_t steps)
{
    skyline_clear(&s->sky, ceiling);
    s->depth = s->first_open[0] = 0;
    s->step_limit = s->sky.steps + steps;
    for (uint64_t round = 1;; round++) {
        draw_priorities(s, (priority)(round % PRIORITY_COUNT));
        outcome result = run(s, DEAD_ENDS_PER_RUN * luby(round));
        if (result == GAVE_UP)
            return false;
        if (result == SOLVED)
            break;
        restart(s);
    }
    for (size_t i = 0; i < s->line->count; i++)
        s->line->buffers[i].offset = s->sky.pieces[i].floor;
    return true;
}
