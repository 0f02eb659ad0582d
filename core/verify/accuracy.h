/* Top-1 accuracy on labelled samples, of a bundle and of the job's module. */
#ifndef CORE_VERIFY_ACCURACY_H
#define CORE_VERIFY_ACCURACY_H

#include "import/dataset.h"
#include "verify/subject.h"

/* The samples in `path`, for the bundle's inputs. NULL after reporting. */
dataset *subject_samples(const subject *s, const char *path);

/* The class is the largest element of each row of the first output. The caller owns the result,
 * which is NULL after reporting. */
json_t *measure_accuracy(subject *s, run_settings settings, dataset *samples, const char *labels);

#endif
