/* A bundle that is being run on this machine. */
#ifndef CORE_VERIFY_SUBJECT_H
#define CORE_VERIFY_SUBJECT_H

#include <jansson.h>

#include "eval/interpret.h"

typedef struct {
    const char *name;
    size_t number; /* its position in the source model */
    output_port port;
    onncc_type stored_type;
} tensor_label;

typedef struct {
    size_t count;
    tensor_label *labels;
    tensor *items;  /* in the source model's types */
    tensor *stored; /* as the bundle has them, which differs after --integer-io */
} tensor_set;

typedef struct {
    onncc_job *job;
    const char *folder;
    const char *scratch; /* an empty folder that the caller removes */
    const char *cache;   /* for built runtime objects; may be NULL */
    json_t *report;      /* owned */
    tensor_set inputs, outputs;
    bool built;
    module *interpreted; /* the IR of a reference bundle, once it has been read */
} subject;

typedef struct {
    int64_t threads, repeat;
    bool profile;
    bool taps; /* leave each layer's result for subject_read_tap */
} run_settings;

/* All of these return false or NULL after reporting. */

/* Reads report.json, and gives the inputs and outputs their types. */
bool subject_open(subject *s);
/* Fills the outputs, cut to their run-time lengths. Returns the harness's JSON, which the caller
 * owns. */
json_t *subject_run(subject *s, run_settings settings);
/* The caller releases its data. */
bool subject_read_tap(const subject *s, size_t layer, tensor *result);

/* Cuts each bounded output to its run-time length. */
bool crop_outputs(onncc_job *job, tensor_set *outputs);

/* The files ROLE_NUMBER.raw in the scratch folder. `result` has its type, and the caller releases
 * its data. */
bool subject_write_raw(const subject *s, const char *role, size_t number, onncc_bytes content);
bool subject_read_raw(const subject *s, const char *role, size_t number, tensor *result);

/* harness.c and interpreted.c: from the stored inputs to the stored outputs, for subject_run. */

json_t *subject_run_harness(subject *s, run_settings settings);
json_t *subject_run_interpreter(subject *s, run_settings settings);

/* build.c */

/* Builds scratch/bundle/build/harness with make, and leaves the bundle's own folder alone. */
bool subject_build(subject *s);
/* Runs a command, and collects what it prints. Returns its wait status, or -1 with errno set. */
int subject_command(const subject *s, const char *const *arguments, const char **output,
                    const char **errors);

#endif
