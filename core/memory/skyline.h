/* A packing that is being built from the bottom up under a ceiling, with moves that can be undone.
 *
 * A piece that is not yet placed will lie above all placed pieces that are live with it. It is
 * either free to lie on its floor, or barred from it because no packing that extends this one has
 * it there. Pieces are the whole state: sections only sum them up, as of the last survey. */
#ifndef CORE_MEMORY_SKYLINE_H
#define CORE_MEMORY_SKYLINE_H

#include "memory/timeline.h"

#define NO_SECTION SIZE_MAX
#define NO_WALL SIZE_MAX

typedef struct {
    span life;
    size_t size;
    size_t floor; /* where it would land now, or has landed */
    size_t least; /* the lowest offset that it can still get: above the floor, if it is barred */
    bool placed;
} piece;

/* All but the first two members speak only of pieces that are not yet placed. */
typedef struct {
    piece **pieces; /* youngest first */
    size_t piece_count;
    size_t load;
    size_t floor;
    size_t candidates; /* how many are free to lie on that floor */
    bool joins_next;   /* one of them lives on into the next section */
} section;

typedef struct {
    piece *changed;
    size_t floor, least;
} change;

typedef struct {
    onncc_job *job;
    piece *pieces; /* in the timeline's order */
    section *sections;
    size_t piece_count, section_count;
    size_t ceiling;
    span stale; /* the sections that the next survey must visit */
    VECTOR(change) trail;
    uint64_t steps; /* pieces and sections looked at: the measure of time */
} skyline;

/* False if it would take too much memory. */
bool skyline_start(onncc_job *job, skyline *sky, const timeline *line);
void skyline_clear(skyline *sky, size_t ceiling);

/* Puts a piece on its floor. */
void skyline_place(skyline *sky, piece *placed);
/* Records that a piece does not lie on its floor. */
void skyline_bar(skyline *sky, const piece *barred);
/* Gives up the space in a valley whose pieces are all barred, up to the lower of its walls. False
 * if that is a dead end. */
bool skyline_flood(skyline *sky, span valley, size_t wall);
/* Goes back to when the trail had this length. */
void skyline_undo(skyline *sky, size_t trail_length);
/* Brings the sections up to date. Returns the one that overflows most, or NO_SECTION. */
size_t skyline_survey(skyline *sky);

#endif
