#include "verify/subject.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "emit/bundle.h"
#include "emit/report.h"
#include "support/disk.h"

static bool type_from_json(const json_t *entry, onncc_type *type)
{
    const json_t *shape = json_object_get(entry, "shape");
    *type = (onncc_type){.dtype = dtype_from_name(member_text(entry, "type"))};
    for (; (size_t)type->rank < json_array_size(shape) && type->rank < ONNCC_MAX_RANK; type->rank++)
        type->dims[type->rank] = json_integer_value(json_array_get(shape, (size_t)type->rank));
    return json_is_array(shape) && type_is_valid(type);
}

static void read_encoding(onncc_job *job, const json_t *entry, output_port *port)
{
    encoding meaning = {.scale = json_number_value(json_object_get(entry, "scale")),
                        .zero = member_int(entry, "zero_point")};
    port->encoding = meaning.scale != 0 ? memory_copy(job, &meaning, sizeof meaning) : NULL;
    port->stands_for_f32 = port->encoding && json_object_get(entry, "source_type");
}

static bool read_tensors(onncc_job *job, const json_t *list, tensor_set *set)
{
    set->count = json_array_size(list);
    set->labels = NEW_ARRAY(job, tensor_label, set->count);
    set->items = NEW_ARRAY(job, tensor, set->count);
    set->stored = NEW_ARRAY(job, tensor, set->count);
    for (size_t i = 0; i < set->count; i++) {
        tensor_label *label = &set->labels[i];
        json_int_t number = (json_int_t)i;
        json_int_t of_output = -1;
        if (json_unpack(json_array_get(list, i), "{ss s?I s?{sI si}}", "name", &label->name,
                        "number", &number, "length_of", "output", &of_output, "axis",
                        &label->port.of_axis) != 0 ||
            !type_from_json(json_array_get(list, i), &label->stored_type) ||
            of_output >= (json_int_t)i)
            return false;
        read_encoding(job, json_array_get(list, i), &label->port);
        set->items[i].type = label->stored_type;
        if (label->port.stands_for_f32)
            set->items[i].type.dtype = ONNCC_F32;
        label->number = (size_t)number;
        label->port.is_length = of_output >= 0;
        label->port.of_output = (size_t)of_output;
    }
    return json_is_array(list);
}

bool subject_open(subject *s)
{
    onncc_job *job = s->job;
    const char *path = onncc_format(job, "%s/report.json", s->folder);
    if (!file_exists(job, path))
        return FAIL(job, USAGE_BUNDLE, NULL, "%s is not a bundle: it has no report.json",
                    s->folder);
    onncc_bytes content;
    if (!onncc_file_read(job, path, &content))
        return false;
    s->report = text_parse_json(content, NULL);
    /* A later format may differ in anything else. */
    json_int_t schema = member_int(s->report, "schema");
    if (schema > REPORT_SCHEMA)
        return FAIL(job,
                    with_remedy(job, USAGE_BUNDLE, "upgrade onncc, or compile the model again"),
                    NULL, "%s was written by a newer onncc", path);
    bool is_whole = schema > 0 &&
                    json_unpack(s->report, "{ss ss}", "target", &job->target_name, "name",
                                &job->bundle_name) == 0 &&
                    read_tensors(job, json_object_get(s->report, "inputs"), &s->inputs) &&
                    read_tensors(job, json_object_get(s->report, "outputs"), &s->outputs);
    return is_whole ||
           FAIL(job, USAGE_BUNDLE, NULL, "%s is damaged, or is not a bundle's report", path);
}

static const char *raw_path(const subject *s, const char *role, size_t number)
{
    return onncc_format(s->job, "%s/%s_%zu.raw", s->scratch, role, number);
}

bool subject_write_raw(const subject *s, const char *role, size_t number, onncc_bytes content)
{
    const char *path = raw_path(s, role, number);
    unlink(path);
    return disk_create(AT_FDCWD, path, &content, 1) ||
           FAIL(s->job, with_remedy(s->job, BUNDLE_RUN, "set TMPDIR to a folder with more room"),
                NULL, "cannot write %s: %s", path, strerror(errno));
}

bool subject_read_raw(const subject *s, const char *role, size_t number, tensor *result)
{
    result->data =
        file_read_range(s->job, raw_path(s, role, number), 0, onncc_type_bytes(&result->type));
    return result->data != NULL;
}

bool subject_read_tap(const subject *s, size_t layer, tensor *result)
{
    const json_t *tap =
        json_object_get(json_array_get(json_object_get(s->report, "layers"), layer), "tap");
    return type_from_json(tap, &result->type) && subject_read_raw(s, "layer", layer, result);
}

bool crop_outputs(onncc_job *job, tensor_set *outputs)
{
    for (size_t i = 0; i < outputs->count; i++) {
        const output_port *port = &outputs->labels[i].port;
        if (!port->is_length)
            continue;
        tensor *whole = &outputs->items[port->of_output];
        int64_t length =
            outputs->items[i].data->size == 8 ? *(const int64_t *)outputs->items[i].data->data : -1;
        if (port->of_axis < 0 || port->of_axis >= whole->type.rank || length < 0 ||
            length > whole->type.dims[port->of_axis])
            return FAIL(job, BUNDLE_RUN, NULL, "\"%s\" is %lld, past its bound",
                        outputs->labels[i].name, (long long)length);
        onncc_type cut = whole->type;
        cut.dims[port->of_axis] = length;
        int64_t strides[ONNCC_MAX_RANK];
        for (int axis = 0; axis < cut.rank; axis++)
            strides[axis] = type_product(&whole->type, axis + 1, cut.rank);
        *whole = tensor_view(job, whole->data->data, &cut, strides);
    }
    return true;
}

static tensor converted(onncc_job *job, const tensor *x, const tensor_label *label)
{
    if (!label->port.stands_for_f32) {
        x->data->references++;
        return *x;
    }
    onncc_dtype to = x->type.dtype == ONNCC_F32 ? label->stored_type.dtype : ONNCC_F32;
    return tensor_converted(job, x, label->port.encoding, to);
}

json_t *subject_run(subject *s, run_settings settings)
{
    onncc_job *job = s->job;
    for (size_t i = 0; i < s->inputs.count; i++) {
        blob_release(job, s->inputs.stored[i].data);
        s->inputs.stored[i] = converted(job, &s->inputs.items[i], &s->inputs.labels[i]);
    }
    for (size_t i = 0; i < s->outputs.count; i++) {
        blob_release(job, s->outputs.stored[i].data);
        blob_release(job, s->outputs.items[i].data);
        s->outputs.stored[i] = s->outputs.items[i] =
            (tensor){.type = s->outputs.labels[i].stored_type};
    }
    module *current = job->module;
    json_t *result = text_equal(job->target_name, REFERENCE_TARGET)
                         ? subject_run_interpreter(s, settings)
                         : subject_run_harness(s, settings);
    job->module = current;
    for (size_t i = 0; !job_error_count(job) && i < s->outputs.count; i++)
        s->outputs.items[i] = converted(job, &s->outputs.stored[i], &s->outputs.labels[i]);
    if (!job_error_count(job) && crop_outputs(job, &s->outputs))
        return result;
    json_decref(result);
    return NULL;
}
