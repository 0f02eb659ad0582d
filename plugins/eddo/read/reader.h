/* Reading Timeloop's files.
 *
 * The first mistake is kept, with its file and line. After it every function here still returns
 * something harmless, so callers need not check each step. */
#ifndef EDDO_READER_H
#define EDDO_READER_H

#include <onncc/job.h>

#include "design.h"

enum { MAX_FILE_BYTES = 8 << 20 };

typedef struct entry entry;

typedef struct {
    enum { SCALAR, LIST, MAP } kind;
    const char *text, *tag; /* "" if it has none */
    const entry *first;
    const char *file;
    int line, height;
    size_t weight; /* its nodes, with every alias expanded */
} yaml;

struct entry {
    const char *key; /* in a map, with underscores for hyphens */
    const yaml *value;
    const yaml *at; /* the key, or else the value */
    const entry *next;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_ENTRY(e, node) for (const entry *e = (node) ? (node)->first : NULL; e; e = e->next)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    /* Zeroed memory, and never NULL. What is read points into it. */
    void *(*allocate)(void *context, size_t bytes);
    void *context;
    const char *constraints_file; /* one that must have some; may be NULL */
    const entry *sections;        /* the top-level keys of all files, from the last */
    int section_count, evaluations;
    const onncc_diagnostic *mistake; /* NULL while all is well */
    char cause[512];
    const char *sizeless; /* for the warning `no_size`, or NULL */
} reader;

/* design.c: what callers use */

void read_file(reader *r, const char *name, onncc_bytes content);
void read_problem(reader *r, workload *work);
/* All but the workload, whose names it needs. */
void read_design(reader *r, design *d);
/* It also checks that the mapping covers the problem, and fits. */
void read_mapping(reader *r, const design *d, onncc_mapping *m);

/* The last file's that is not empty, or NULL. */
const yaml *section(const reader *r, const char *name);

/* yaml.c */

/* Calls `take` for each document. */
void parse_yaml(reader *r, const char *name, onncc_bytes content,
                void (*take)(reader *r, const yaml *document));

/* values.c */

extern const onncc_diagnostic bad_syntax, not_supported, bad_design, no_size;

/* `at` may be NULL. */
void refuse(reader *r, const onncc_diagnostic *kind, const yaml *at, const char *cause, ...)
    ONNCC_PRINTF(4, 5);
char *copy_text(reader *r, const char *text, size_t length);
/* Whether `word` is among the space-separated `words`. */
bool is_among(const char *word, const char *words);
/* Null, false, 0, or without entries. */
bool is_nothing(const yaml *node);
/* The value of any of the space-separated keys. NULL if it is absent or null, or `map` is NULL. */
const yaml *member(const yaml *map, const char *keys);
const yaml *required(reader *r, const yaml *map, const char *key);
/* Each returns the node, or NULL if it is NULL or of another kind, which is a mistake. */
const yaml *as_list(reader *r, const yaml *node, const char *what);
const yaml *as_map(reader *r, const yaml *node, const char *what);
const char *as_text(reader *r, const yaml *node, const char *what);
bool as_truth(reader *r, const yaml *node, bool fallback);
/* Refuses those of a map's keys that say something, and are among `keys` or else are not. */
void refuse_keys(reader *r, const yaml *map, const char *keys);
void allow_only(reader *r, const yaml *map, const char *keys);

/* expression.c */

/* Where names are looked up, from the innermost map on. `variables` comes last. */
typedef struct scope {
    const yaml *names;
    const struct scope *outer;
} scope;

typedef struct {
    double fallback, min, max;
    bool is_whole;
} bounds;

/* A number, or plain arithmetic on names. */
double as_number(reader *r, const yaml *node, const scope *names, const char *what, bounds allowed);
/* The same for the nearest of the space-separated keys. */
double attribute(reader *r, const scope *names, const char *keys, bounds allowed);

/* architecture.c and directives.c */

/* Constraints that are written on a node, and wait until all levels are known. */
typedef struct inline_constraints {
    const yaml *constraints;
    const scope *names;
    int own_level, fan_level; /* -1 if the node has none */
    unsigned bypassed_levels; /* for a !Nothing: the levels beside it */
    const struct inline_constraints *next;
} inline_constraints;

typedef struct {
    const inline_constraints *constraints;
    unsigned rivals[ONNCC_MAX_TIERS]; /* the levels in other branches of a !Parallel */
} architecture_notes;

void read_architecture(reader *r, design *d, architecture_notes *notes);
void read_constraints(reader *r, design *d, const architecture_notes *notes);

/* energy.c */

void read_energy(reader *r, design *d);

#endif
