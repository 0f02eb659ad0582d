/* Limits on the work that a small file can ask for. */
#ifndef CORE_EVAL_LIMITS_H
#define CORE_EVAL_LIMITS_H

#include <stddef.h>

/* A fuzzer gets a 1,024th of each, so whatever is still slow or large has escaped them all. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define WORK_LIMIT(limit) ((limit) / 1024)
#else
#define WORK_LIMIT(limit) (limit)
#endif

/* Of constants that folding or a sparse tensor makes from much smaller ones, in all. */
#define MAX_EXPANDED_BYTES WORK_LIMIT((size_t)1 << 30)
/* From functions, loops and fragments, beyond those that the file has. */
#define MAX_EXPANDED_NODES WORK_LIMIT((size_t)500 * 1000)
/* Of one node: more than any operator has. It bounds the search for one by name. */
enum { MAX_ATTRIBUTES = 256 };

#endif
