/* From a mapping to programs: relations.c says what must be where and when, programs.c what each
 * engine does about it, and scan.c turns that into loops. plans.c writes the files.
 *
 * A buffet's point in space and time is [s0.., t0..]: its coordinates, and the indices of the
 * temporal loops that it steps with. In a program, its own point is the parameters me0.. and t0..
 */
#ifndef EDDO_GENERATE_H
#define EDDO_GENERATE_H

#include <isl/map.h>
#include <isl/set.h>
#include <isl/union_map.h>

#include "target.h"

typedef struct {
    onncc_job *job;
    isl_ctx *isl;
    const mapped_shape *shape;
    const schedule *s;
    const char *file;
    const char *parameters;
    int depth; /* of the next line */
    bool has_failed;
} generator;

#define TEXT(g, ...) onncc_format((g)->job, __VA_ARGS__)

/* Lists are text in which every item ends with a comma. */

/* "x2,x3,x4," */
const char *names(generator *g, const char *letter, int first, int end);
/* "[x2,x3,x4]" */
const char *tuple(generator *g, const char *list);

/* relations.c. As in isl, the caller owns each result. */

isl_map *parse_map(generator *g, const char *from, const char *to, const char *condition);
/* Makes the point of `b` the parameters of all that is parsed from here on. Returns their range. */
isl_set *start_program(generator *g, const buffet *b);
isl_set *own_point(generator *g, const buffet *b);
const char *point_of(generator *g, const buffet *b, const char *space, const char *time);
/* Where its tile begins along an axis, at the point with these names. */
const char *origin_of(generator *g, const buffet *b, int axis, const char *space, const char *time);

/* Point -> the elements of its tile. */
isl_map *need_of(generator *g, const buffet *b);
/* Point -> the elements that come from the parent, and from the peer. */
isl_map *filled_by_parent(generator *g, const buffet *b);
isl_map *filled_by_peer(generator *g, const buffet *b);
/* A parent's point -> the points of its children within it. */
isl_map *wiring_to(generator *g, const buffet *child);
/* Point -> the point of the peer that forwards to it. */
isl_map *link_of(generator *g, const buffet *b);

/* programs.c */

void write_program(generator *g, const buffet *b, const char *name);

/* scan.c */

void write_line(generator *g, const char *format, ...) ONNCC_PRINTF(2, 3);
/* Writes loops that run each statement at its place in the lexicographic order of `order`'s range,
 * whose dimensions are `iterators`. A statement ACTION_n has its first n coordinates as operands.
 * Takes `order`. */
void write_scan(generator *g, isl_set *context, isl_union_map *order, const char *iterators);

#endif
