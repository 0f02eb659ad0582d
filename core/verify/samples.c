#include "verify/samples.h"

#include <math.h>
#include <string.h>

#include "emit/folder.h"
#include "emit/report.h"
#include "import/bindings.h"
#include "import/data.h"
#include "import/nnef/tensor.h"
#include "import/onnx/tensor.h"
#include "support/text.h"

enum { GLIMPSE = 6 };

uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

void fill_random(const onncc_type *type, void *data, uint64_t *state)
{
    k_type shape = type_for_kernel(type);
    bool whole_range = dtype_is_integer(type->dtype) && dtype_bits(type->dtype) <= 8;
    for (int64_t i = 0; i < onncc_type_elements(type); i++) {
        uint64_t bits = next_random(state);
        double number = dtype_is_real(type->dtype) ? (double)(bits >> 11) * 0x1p-52 - 1
                                                   : (double)(bits >> (whole_range ? 56 : 63));
        k_set_real(&(k_tensor){data, &shape}, i, number);
    }
}

/* For floats that stand for bytes. */
static void spread_over_bytes(const tensor *x, const tensor_label *label)
{
    const encoding *meaning = label->port.encoding;
    double lowest = label->stored_type.dtype == ONNCC_I8 ? -128 : 0;
    for (int64_t i = 0; i < onncc_type_elements(&x->type); i++) {
        double stored = lowest + floor((tensor_real(x, i) + 1) * 127.9);
        tensor_set_real(x, i, (stored - (double)meaning->zero) * meaning->scale);
    }
}

bool load_inputs(onncc_job *job, tensor_set *inputs, uint64_t seed)
{
    for (size_t i = 0; i < inputs->count; i++) {
        onncc_type type = inputs->items[i].type;
        if (job->bindings->data_folder) {
            read_input_data(job, inputs->labels[i].name, inputs->labels[i].number, &type,
                            &inputs->items[i]);
        } else {
            inputs->items[i].data = blob_new(job, onncc_type_bytes(&type));
            fill_random(&type, inputs->items[i].data->data, &seed);
            if (type.dtype == ONNCC_F32 && inputs->labels[i].port.encoding)
                spread_over_bytes(&inputs->items[i], &inputs->labels[i]);
        }
    }
    return job_error_count(job) == 0;
}

/* That of the inputs' files. */
static const char *suffix_for_outputs(const subject *s)
{
    const char *folder = s->job->bindings->data_folder;
    const char *path = folder && s->inputs.count
                           ? data_find(s->job, folder, "input", s->inputs.labels[0].name,
                                       s->inputs.labels[0].number)
                           : NULL;
    return path ? strrchr(path, '.') : folder ? ".pb" : ".npy";
}

bool save_outputs(const subject *s, const char *folder)
{
    onncc_job *job = s->job;
    const char *suffix = suffix_for_outputs(s);
    for (size_t i = 0; i < s->outputs.count && !s->outputs.labels[i].port.is_length; i++) {
        const char *name = s->outputs.labels[i].name;
        const tensor *output = &s->outputs.items[i];
        onncc_bytes named = text_equal(suffix, ".npy")   ? npy_bytes(job, output)
                            : text_equal(suffix, ".dat") ? nnef_tensor_bytes(job, output)
                                                         : (onncc_bytes){0};
        const char *file =
            named.size ? data_file_name(job, name, suffix) : onncc_format(job, "output_%zu.pb", i);
        while (table_get(&job->files.outputs_by_name, file))
            file = text_starts_with(file, "output_") ? onncc_format(job, "_%s", file)
                                                     : onncc_format(job, "output_%zu%s", i, suffix);
        onncc_file_append(job, file, named.size ? named : onnx_tensor_bytes(job, output, name));
    }
    return folder_commit(job, folder, RESULTS_MANIFEST);
}

static json_t *element_to_json(const tensor *x, int64_t index)
{
    double number = tensor_real(x, index);
    return isfinite(number) ? json_real(number)
                            : json_string(isnan(number) ? "nan"
                                          : number > 0  ? "inf"
                                                        : "-inf");
}

json_t *outputs_to_json(const subject *s)
{
    json_t *list = json_array();
    for (size_t i = 0; i < s->outputs.count && !s->outputs.labels[i].port.is_length; i++) {
        const tensor *x = &s->outputs.items[i];
        json_t *entry = report_tensor(s->job, s->outputs.labels[i].name, &x->type);
        json_t *first = json_array();
        int64_t count = onncc_type_elements(&x->type);
        for (int64_t k = 0; k < count && k < GLIMPSE; k++)
            json_array_append_new(first, element_to_json(x, k));
        json_object_set_new(entry, "first", first);
        int64_t best = tensor_largest(x, 0, count);
        if (count)
            json_object_set_new(
                entry, "largest",
                json_pack("{sI so}", "index", (json_int_t)best, "value", element_to_json(x, best)));
        json_array_append_new(list, entry);
    }
    return list;
}
