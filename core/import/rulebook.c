/* The rules of both front ends, and the attributes that each declares. */
#include <stdlib.h>
#include <string.h>

#include "import/legalise.h"
#include "import/legaliser.h"
#include "import/nnef/rules.h"

static const rule *const families[] = {
    attention_rules,   control_rules,         einsum_rules,
    elementwise_rules, index_rules,           linear_rules,
    loss_rules,        normalise_rules,       pad_rules,
    quantise_rules,    recurrent_rules,       reduce_rules,
    resize_rules,      sample_rules,          select_rules,
    sequence_rules,    shape_rules,           signal_rules,
    window_rules,      generate_rules,        ngram_rules,
    microsoft_rules,   nnef_arithmetic_rules, nnef_convolution_rules,
    nnef_pool_rules,   nnef_quantise_rules,   nnef_resample_rules,
    nnef_shape_rules,
};

table rules_by_name(onncc_job *job)
{
    table rules = {0};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const rule *row = families[i]; row->name; row++)
            table_put(job, &rules,
                      onncc_format(job, "%s%s", strchr(row->name, '.') ? "" : "onnx.", row->name),
                      row);
    return rules;
}

static const char *kind_letters(int kind)
{
    static const char *const letters[] = {
        [ONNCC_ATTR_INT] = "i",  [ONNCC_ATTR_REAL] = "f", [ONNCC_ATTR_TEXT] = "s",
        [ONNCC_ATTR_INTS] = "I", [ATTR_REALS] = "F",      [ATTR_TEXTS] = "S",
        [ATTR_TENSOR] = "t",     [ATTR_GRAPH] = "g"};
    return letters[kind];
}

static bool declares(const rule *row, const char *letters, const char *name)
{
    char word[64];
    for (; *letters; letters++)
        if (snprintf(word, sizeof word, "%c:%s", *letters, name) < (int)sizeof word &&
            text_has_word(row->attributes, word))
            return true;
    return false;
}

bool check_attributes(lowering *l)
{
    for (size_t i = 0; i < l->node->attributes.count; i++) {
        const attribute *attr = &l->node->attributes.items[i];
        bool is_empty_list = attr->kind == ONNCC_ATTR_INTS && attr->ints.count == 0;
        if (declares(l->row, is_empty_list ? "IFS" : kind_letters(attr->kind), attr->name))
            continue;
        if (declares(l->row, "ifsIFStg", attr->name))
            return FAIL(l->job, MODEL_INVALID, l->node, "the attribute \"%s\" has the wrong type",
                        attr->name);
        /* MATCH notes widths that the numbers themselves show. */
        if (text_has_word("weight_bits bias_bits mult_bits add_bits out_bits", attr->name)) {
            if (!table_get(&l->state->warned, "bits"))
                onncc_report(l->job, MODEL_TYPES, l->node,
                             "ONNX has no attribute \"%s\"; MATCH's widths are ignored, and "
                             "found from the numbers",
                             attr->name);
            table_put(l->job, &l->state->warned, "bits", attr);
            continue;
        }
        const char *key = onncc_format(l->job, "%s %s", l->row->name, attr->name);
        if (!table_get(&l->state->warned, key))
            onncc_report(l->job, MODEL_ATTRIBUTE, l->node,
                         "%s has no attribute \"%s\"; it is ignored", l->row->name, attr->name);
        table_put(l->job, &l->state->warned, key, key);
    }
    return true;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

json_t *legalisable_operators(void)
{
    const char *names[512];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const rule *row = families[i]; row->name && count < COUNT_OF(names); row++)
            if (!text_starts_with(row->name, "nnef."))
                names[count++] = row->name;
    qsort(names, count, sizeof *names, by_name);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_string(names[i]));
    return list;
}
