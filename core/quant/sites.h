/* Quantising a float model: where (sites.c), what is found there (measure.c, or table.c from a
 * file), and the rewriting (equalise.c, insert.c). Measuring never changes the graph, so a saved
 * table gives the same bundle as the samples did. */
#ifndef CORE_QUANT_SITES_H
#define CORE_QUANT_SITES_H

#include "quant/histogram.h"

/* The largest number that is calibrated, which leaves room in f32 for the factors. */
#define MAX_CALIBRATED 1e30

/* The numbers of a table are f32. gcc 12 drops plain casts when it vectorises two of them. */
static inline double rounded_to_f32(double number)
{
    volatile float rounded = (float)number;
    return rounded;
}

/* A tensor of the main graph that calibration has something to say about. */
typedef struct {
    value *tensor;
    const char *name;
    bool is_stored;     /* it becomes bytes */
    bool for_all_users; /* otherwise only products read the bytes */
    bool can_equalise;  /* its channels can be rescaled in the convolutions around it */
    bool stays_wide;    /* it is measured as ever, but a device adds to it before it rounds */
    int mean_axis;      /* if a product's weights meet it, the axis that they meet; otherwise -1 */

    interval range; /* after equalising, as are the means */
    bool keep_float;
    real_list factors, means;
} site;

/* What each channel of an integer tensor holds, for a platform that stores it anew. */
typedef struct {
    value *tensor;
    int axis;
    const char *name;
    real_list lows, highs, means; /* empty if they are not known */
} channel_survey;

typedef struct calibration {
    VECTOR(site) sites; /* in the order of the graph */
    VECTOR(channel_survey) surveys;
    const char *method;
    int64_t samples;
    bool integer_io;
} calibration;

/* sites.c */

/* With `integer_io`, inputs and outputs are stored as bytes too. */
calibration choose_sites(onncc_job *job, bool integer_io);

/* Each of these returns false after reporting. */

bool measure_sites(onncc_job *job, calibration *c, const char *samples, range_method method);
/* The surveys if there are any, and otherwise the sites. */
bool read_calibration(onncc_job *job, calibration *c, const char *path);
bool insert_quantisation(onncc_job *job, const calibration *c);

/* channels.c: fills the surveys from what --calibration names. It comes after all of the above. */
bool survey_channels(onncc_job *job, calibration *c);

/* measure.c. An input that --integer-io has made integers has its samples in f32. NULL after
 * reporting. */
struct dataset *open_samples(onncc_job *job, const char *path);

/* equalise.c */

bool is_equalisable(const value *x);
/* What to divide each channel by, given the largest magnitude that it was seen to have. */
real_list balancing_factors(onncc_job *job, const value *x, const double *peaks);
void equalise(const value *x, real_list factors);

#endif
