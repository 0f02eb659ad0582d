/* Every inference here rests on one fact: a piece with nothing under it can be dropped to its floor
 * and the packing stays valid. So a barred piece must lie on a piece that is not yet placed. */
#include "memory/skyline.h"

/* Of the sections' lists together. Beyond this no search would get far. */
enum { MAX_LISTED = 1 << 21 };

static const span NOTHING_STALE = {SIZE_MAX, 0};

bool skyline_start(onncc_job *job, skyline *sky, const timeline *line)
{
    size_t listed = 0;
    for (size_t i = 0; i < line->count; i++)
        listed += span_length(line->buffers[i].life);
    if (listed > MAX_LISTED)
        return false;
    *sky = (skyline){.job = job,
                     .pieces = NEW_ARRAY(job, piece, line->count),
                     .sections = NEW_ARRAY(job, section, line->section_count),
                     .piece_count = line->count,
                     .section_count = line->section_count};
    for (size_t i = 0; i < line->count; i++) {
        sky->pieces[i] = (piece){.life = line->buffers[i].life, .size = line->buffers[i].size};
        for (size_t at = sky->pieces[i].life.start; at <= sky->pieces[i].life.end; at++)
            sky->sections[at].piece_count++;
    }
    /* Each list starts at its end, and is filled backwards. */
    piece **lists = NEW_ARRAY(job, piece *, listed);
    for (size_t at = 0; at < line->section_count; at++) {
        lists += sky->sections[at].piece_count;
        sky->sections[at].pieces = lists;
    }
    for (piece *each = sky->pieces; each < sky->pieces + line->count; each++)
        for (size_t at = each->life.start; at <= each->life.end; at++)
            *--sky->sections[at].pieces = each;
    return true;
}

void skyline_clear(skyline *sky, size_t ceiling)
{
    for (piece *each = sky->pieces; each < sky->pieces + sky->piece_count; each++)
        *each = (piece){.life = each->life, .size = each->size};
    sky->ceiling = ceiling;
    sky->stale = (span){0, sky->section_count - 1};
    sky->trail.count = 0;
}

/* Visits once each unplaced piece that is live in a range of sections. */
typedef struct {
    span range;
    size_t passed_sections, passed_pieces;
} walk;

static inline piece *next_piece(skyline *sky, walk *w)
{
    for (size_t at; (at = w->range.start + w->passed_sections) <= w->range.end;) {
        const section *here = &sky->sections[at];
        while (w->passed_pieces < here->piece_count) {
            piece *next = here->pieces[w->passed_pieces++];
            sky->steps++;
            if (w->passed_sections && next->life.start < at)
                break;
            if (!next->placed)
                return next;
        }
        w->passed_sections++;
        w->passed_pieces = 0;
    }
    return NULL;
}

static void mark_stale(skyline *sky, span life)
{
    sky->stale = (span){min_size(sky->stale.start, life.start), max_size(sky->stale.end, life.end)};
}

/* Bounds only rise. */
static void raise_piece(skyline *sky, piece *raised, size_t floor, size_t least)
{
    PUSH(sky->job, &sky->trail, (change){raised, raised->floor, raised->least});
    mark_stale(sky, raised->life);
    raised->floor = floor;
    raised->least = max_size(raised->least, least);
}

void skyline_undo(skyline *sky, size_t trail_length)
{
    while (sky->trail.count > trail_length) {
        change last = sky->trail.items[--sky->trail.count];
        last.changed->floor = last.floor;
        last.changed->least = last.least;
        last.changed->placed = false;
        mark_stale(sky, last.changed->life);
    }
}

static bool same_life(const piece *a, const piece *b)
{
    return a->life.start == b->life.start && a->life.end == b->life.end;
}

void skyline_place(skyline *sky, piece *placed)
{
    raise_piece(sky, placed, placed->floor, placed->least);
    placed->placed = true;
    size_t top = placed->floor + placed->size;
    walk neighbours = {.range = placed->life};
    for (piece *each; (each = next_piece(sky, &neighbours));) {
        /* Two stacked pieces with one life can swap, so a bar on the upper one stays. */
        bool stays_barred = each->least > each->floor && same_life(each, placed);
        if (each->floor < top)
            raise_piece(sky, each, top, top + stays_barred);
    }
}

/* The lowest that a piece can lie on another that is not yet placed. */
static size_t lowest_support(skyline *sky, const piece *supported)
{
    size_t lowest = sky->ceiling;
    walk neighbours = {.range = supported->life};
    for (const piece *each; (each = next_piece(sky, &neighbours));)
        if (each != supported)
            lowest = min_size(lowest, each->least + each->size);
    return lowest;
}

void skyline_bar(skyline *sky, const piece *barred)
{
    size_t least = lowest_support(sky, barred);
    walk twins = {.range = {barred->life.start, barred->life.start}};
    for (piece *each; (each = next_piece(sky, &twins));)
        if (same_life(each, barred) && each->size == barred->size)
            raise_piece(sky, each, each->floor, least);
}

bool skyline_flood(skyline *sky, span valley, size_t wall)
{
    walk inside = {.range = valley};
    for (piece *each; (each = next_piece(sky, &inside));) {
        if (each->floor >= wall)
            continue;
        /* It could drop into the space given up, and it is barred from there. */
        if (each->floor + each->size <= wall)
            return false;
        raise_piece(sky, each, wall, max_size(wall + 1, lowest_support(sky, each)));
    }
    return true;
}

/* Returns the height that the section's pieces reach at best. */
static size_t survey_section(section *here, size_t at)
{
    section sum = {.pieces = here->pieces, .piece_count = here->piece_count, .floor = SIZE_MAX};
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < sum.piece_count; i++) {
        const piece *each = sum.pieces[i];
        if (each->placed)
            continue;
        sum.load += each->size;
        sum.joins_next |= each->life.end > at;
        sum.candidates = each->floor < sum.floor ? 0 : sum.candidates;
        sum.floor = min_size(sum.floor, each->floor);
        sum.candidates += each->least == sum.floor;
        least = min_size(least, each->least);
    }
    *here = sum;
    return sum.load ? least + sum.load : 0;
}

size_t skyline_survey(skyline *sky)
{
    size_t worst = NO_SECTION;
    size_t highest = sky->ceiling;
    for (size_t at = sky->stale.start; at <= sky->stale.end; at++) {
        size_t height = survey_section(&sky->sections[at], at);
        sky->steps += sky->sections[at].piece_count;
        if (height > highest) {
            worst = at;
            highest = height;
        }
    }
    sky->stale = NOTHING_STALE;
    return worst;
}
