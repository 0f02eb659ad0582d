/* The calibration table as a file: JSON, with one line for each tensor so that it can be edited. */
#include <math.h>
#include <stdlib.h>

#include "quant/passes.h"
#include "quant/sites.h"
#include "support/text.h"

enum { TABLE_SCHEMA = 1 };

static const char *key_of(onncc_job *job, const site *s)
{
    json_t *name = text_json(job, s->name);
    const char *key = onncc_format(job, "%s", json_string_value(name));
    json_decref(name);
    return key;
}

/* Writing */

static void add_quoted(text *out, const char *string)
{
    json_t *item = json_string(string);
    char *dumped = json_dumps(item, JSON_ENCODE_ANY);
    if (!dumped)
        memory_exhausted(out->job);
    text_add(out, "%s", dumped);
    free(dumped);
    json_decref(item);
}

static void add_list(text *out, const char *key, real_list list)
{
    for (size_t i = 0; i < list.count; i++)
        text_add(out, "%s%.9g%s", i ? ", " : onncc_format(out->job, ", \"%s\": [", key),
                 list.items[i], i + 1 == list.count ? "]" : "");
}

void write_calibration(onncc_job *job, const calibration *c)
{
    text out = {.job = job};
    text_add(&out, "{\n \"schema\": %d,\n \"method\": ", TABLE_SCHEMA);
    add_quoted(&out, c->method);
    text_add(&out, ",\n \"samples\": %lld,\n \"integer_io\": %s,\n \"tensors\": {",
             (long long)c->samples, c->integer_io ? "true" : "false");
    for (size_t i = 0; i < c->sites.count; i++) {
        const site *s = &c->sites.items[i];
        text fields = {.job = job};
        if (s->is_stored)
            text_add(&fields, ", \"min\": %.9g, \"max\": %.9g, \"keep_float\": %s", s->range.low,
                     s->range.high, s->keep_float ? "true" : "false");
        add_list(&fields, "factors", s->factors);
        add_list(&fields, "means", s->means);
        text_add(&out, "%s\n  ", i ? "," : "");
        add_quoted(&out, key_of(job, s));
        text_add(&out, ": {%s}", fields.length ? fields.chars + 2 : "");
    }
    text_add(&out, "\n }\n}\n");
    onncc_file_append(job, CALIBRATION_FILE, text_bytes(&out));
}

/* Reading. Each function returns NULL, or what is wrong. */

/* An absent list is empty. */
static const char *read_list(onncc_job *job, const json_t *list, int64_t count, double least,
                             real_list *read)
{
    if (!list)
        return NULL;
    if (count == 0 || json_array_size(list) != (size_t)count)
        return count ? onncc_format(job, "needs one number for each of its %lld channels",
                                    (long long)count)
                     : "does not apply to it";
    double *items = NEW_ARRAY(job, double, (size_t)count);
    for (size_t i = 0; i < (size_t)count; i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_number(item) || json_number_value(item) < least ||
            json_number_value(item) > MAX_CALIBRATED)
            return "holds something that is not a number in range";
        items[i] = rounded_to_f32(json_number_value(item));
    }
    *read = (real_list){(size_t)count, items};
    return NULL;
}

static const char *read_site(onncc_job *job, json_t *entry, site *s)
{
    json_error_t error;
    json_t *factors = NULL;
    json_t *means = NULL;
    int keep_float = 0;
    interval range = {NAN, NAN};
    if (!entry)
        return s->is_stored ? "it is missing" : NULL;
    if (json_unpack_ex(entry, &error, JSON_STRICT, "{s?F s?F s?b s?o s?o}", "min", &range.low,
                       "max", &range.high, "keep_float", &keep_float, "factors", &factors, "means",
                       &means))
        return onncc_format(job, "%s", error.text);
    if (s->is_stored && !keep_float &&
        !(range.low <= range.high && magnitude(range) <= MAX_CALIBRATED))
        return "it needs a min that is no more than its max";
    s->range = isfinite(range.low + range.high)
                   ? (interval){rounded_to_f32(range.low), rounded_to_f32(range.high)}
                   : (interval){0};
    s->keep_float = keep_float;
    const int64_t *dims = s->tensor->type.dims;
    const char *wrong = read_list(job, factors, s->can_equalise ? dims[1] : 0, 1e-6, &s->factors);
    if (wrong)
        return onncc_format(job, "\"factors\" %s", wrong);
    wrong = read_list(job, means, s->mean_axis < 0 ? 0 : dims[s->mean_axis], -MAX_CALIBRATED,
                      &s->means);
    return wrong ? onncc_format(job, "\"means\" %s", wrong) : NULL;
}

static const char *read_table(onncc_job *job, json_t *root, calibration *c)
{
    json_error_t error;
    json_int_t schema = 0;
    json_int_t samples = 0;
    json_t *tensors = NULL;
    const char *method = "";
    if (json_integer_value(json_object_get(root, "schema")) > TABLE_SCHEMA)
        return "it was written by a newer onncc";
    if (json_unpack_ex(root, &error, JSON_STRICT, "{sI s?s s?I s?b so}", "schema", &schema,
                       "method", &method, "samples", &samples, "integer_io", &(int){0}, "tensors",
                       &tensors))
        return onncc_format(job, "%s", error.text);
    c->method = onncc_format(job, "%s", method);
    c->samples = samples;
    for (size_t i = 0; i < c->sites.count; i++) {
        const char *key = key_of(job, &c->sites.items[i]);
        const char *wrong = read_site(job, json_object_get(tensors, key), &c->sites.items[i]);
        if (wrong)
            return onncc_format(job, "the tensor \"%s\": %s", key, wrong);
        json_object_del(tensors, key);
    }
    return json_object_size(tensors) ? onncc_format(job, "this job quantises no tensor \"%s\"",
                                                    json_object_iter_key(json_object_iter(tensors)))
                                     : NULL;
}

bool read_calibration(onncc_job *job, calibration *c, const char *path)
{
    json_error_t error;
    onncc_bytes content;
    if (!onncc_file_read(job, path, &content))
        return false;
    json_t *root = text_parse_json(content, &error);
    if (!root)
        return FAIL(
            job,
            text_ends_with(path, ".json")
                ? QUANT_TABLE
                : with_remedy(job, QUANT_TABLE,
                              "give samples as .npy or .pb files, or a bundle's " CALIBRATION_FILE),
            NULL, "%s:%d:%d: %s", path, error.line, error.column, error.text);
    const char *wrong = read_table(job, root, c);
    const char *remedy =
        json_is_true(json_object_get(root, "integer_io")) == c->integer_io ? QUANT_TABLE->remedy
        : c->integer_io ? "the table was made without --integer-io; calibrate again with it"
                        : "the table was made with --integer-io; add that, or calibrate again";
    json_decref(root);
    return !wrong || FAIL(job, with_remedy(job, QUANT_TABLE, remedy), NULL, "%s: %s", path, wrong);
}
