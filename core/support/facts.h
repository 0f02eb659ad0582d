/* All that a job can learn of the file system is the answers to five questions. They are recorded,
 * so a cache can ask them again, and they can be put to another machine. */
#ifndef CORE_SUPPORT_FACTS_H
#define CORE_SUPPORT_FACTS_H

#include <jansson.h>

#include "onncc/job.h"

typedef enum {
    ASK_KIND,   /* "file", "folder", "denied" or "absent" */
    ASK_NAMES,  /* a folder's, in order, each followed by a slash */
    ASK_INSIDE, /* "no" if a link leads `location` out of the folder of `path`, or else "yes" */
    ASK_WHOLE,  /* the SHA-256 of a plain file, or nothing if it cannot be read */
    ASK_RANGE,  /* the same of `size` bytes at `offset` */
} question;

typedef struct {
    question ask;
    const char *path, *location;
    int64_t offset;
    size_t size;
    const char *answer;
} fact;

/* Finds the answer, and records the fact. */
const char *fact_learn(onncc_job *job, fact asked);
/* Records a fact whose answer the caller has. */
void fact_record(onncc_job *job, fact known);
/* A text that is the same only for the same question. */
const char *fact_question(onncc_job *job, const fact *asked);

json_t *fact_to_json(onncc_job *job, const fact *known);
/* The fact borrows from `object`. False if that is none. */
bool fact_from_json(const json_t *object, fact *known);
/* The facts that are contents, as a result's `reads`. */
json_t *facts_as_reads(onncc_job *job, const fact *facts, size_t count);

#endif
