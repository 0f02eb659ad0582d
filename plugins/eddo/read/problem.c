/* The section `problem`: a shape of loops and tensors, and an instance that gives their sizes. */
#include <ctype.h>
#include <string.h>

#include "reader.h"

typedef struct {
    reader *r;
    workload *work;
    const yaml *coefficients;
    scope instance;
} problem;

static const bounds size_bounds = {1, 1, MAX_AXIS, true};

/* An instance may hold unused keys, so a blank, or `c` for `C`, would pass as a size of 1. */
static void refuse_near_miss(problem *p, const char *name)
{
    if (member(p->instance.names, name))
        return;
    EACH_ENTRY (e, p->instance.names) {
        bool is_other_loop =
            *e->key != *name && strlen(e->key) == 1 && strchr(p->work->loop_names, *e->key);
        if (!is_other_loop && strcasecmp(e->key, name) == 0)
            refuse(p->r, &bad_design, e->at, "the key `%.60s` gives `%.60s` no value", e->key,
                   name);
    }
}

static void add_loop(problem *p, const yaml *node)
{
    onncc_nest *nest = &p->work->nest;
    const char *name = as_text(p->r, node, "a dimension");
    if (!isalpha((unsigned char)name[0]) || name[1] || strchr(p->work->loop_names, *name))
        refuse(p->r, &bad_design, node, "the dimension `%.60s` needs one letter of its own", name);
    if (nest->loop_count == ONNCC_MAX_LOOPS)
        refuse(p->r, &not_supported, node, "there are more than %d dimensions", ONNCC_MAX_LOOPS);
    if (p->r->mistake)
        return;
    p->work->loop_names[nest->loop_count] = *name;
    nest->lengths[nest->loop_count++] = (int32_t)attribute(p->r, &p->instance, name, size_bounds);
}

static int32_t coefficient(problem *p, const yaml *node)
{
    const char *name = as_text(p->r, node, "a coefficient");
    const yaml *value = member(p->instance.names, name);
    refuse_near_miss(p, name);
    EACH_ENTRY (e, p->coefficients)
        if (!value && strcmp(as_text(p->r, member(e->value, "name"), "name"), name) == 0)
            value = required(p->r, e->value, "default");
    return (int32_t)as_number(p->r, value ? value : node, &p->instance, name, size_bounds);
}

static void add_term(problem *p, const yaml *node, onncc_projection *axis)
{
    const entry *parts = as_list(p->r, node, "a term of a projection") ? node->first : NULL;
    const char *name = parts ? as_text(p->r, parts->value, "a dimension") : "";
    const char *letter = name[0] && !name[1] ? strchr(p->work->loop_names, *name) : NULL;
    if (!letter || (parts->next && parts->next->next))
        refuse(p->r, &bad_design, node, "a term is one of the dimensions %s, and its coefficient",
               p->work->loop_names);
    else if (axis->term_count == ONNCC_MAX_TERMS)
        refuse(p->r, &not_supported, node, "a sum has more than %d terms", ONNCC_MAX_TERMS);
    else
        axis->terms[axis->term_count++] =
            (onncc_term){(int32_t)(letter - p->work->loop_names),
                         parts->next ? coefficient(p, parts->next->value) : 1};
}

static void add_axis(problem *p, const yaml *node, onncc_nest_tensor *tensor)
{
    if (tensor->axis_count == ONNCC_MAX_AXES) {
        refuse(p->r, &not_supported, node, "a tensor has more than %d ranks", ONNCC_MAX_AXES);
        return;
    }
    onncc_projection *axis = &tensor->axes[tensor->axis_count++];
    axis->extent = 1;
    node = as_list(p->r, node, "a rank of a projection");
    EACH_ENTRY (e, node)
        add_term(p, e->value, axis);
    if (onncc_tile_extent(axis, p->work->nest.lengths) > MAX_AXIS)
        refuse(p->r, &not_supported, node, "a rank is longer than %d", MAX_AXIS);
}

static void add_tensor(problem *p, const yaml *node)
{
    workload *work = p->work;
    if (work->nest.tensor_count == ONNCC_MAX_TENSORS)
        refuse(p->r, &not_supported, node, "there are more than %d data spaces", ONNCC_MAX_TENSORS);
    if (p->r->mistake || !as_map(p->r, node, "a data space"))
        return;
    int index = work->nest.tensor_count++;
    onncc_nest_tensor *tensor = &work->nest.tensors[index];
    const char *name = work->tensor_names[index] =
        as_text(p->r, required(p->r, node, "name"), "name");
    for (int other = 0; other < index; other++)
        if (strcmp(work->tensor_names[other], name) == 0)
            refuse(p->r, &bad_design, node, "two data spaces are named `%.60s`", name);
    work->written |= (unsigned)as_truth(p->r, member(node, "read_write"), false) << index;
    tensor->element_room = 1;
    const yaml *axes = as_list(p->r, required(p->r, node, "projection"), "projection");
    EACH_ENTRY (e, axes)
        add_axis(p, e->value, tensor);
    if (onncc_tile_elements(tensor, work->nest.lengths) > MAX_MACS)
        refuse(p->r, &not_supported, node, "`%.60s` has more than 2^50 elements", name);
}

void read_problem(reader *r, workload *work)
{
    const yaml *all = as_map(r, section(r, "problem"), "problem");
    const yaml *shape = as_map(r, required(r, all, "shape"), "shape");
    const yaml *instance = as_map(r, member(all, "instance"), "instance");
    const yaml *loops = as_list(r, required(r, shape, "dimensions"), "dimensions");
    const yaml *tensors = as_list(r, required(r, shape, "data_spaces"), "data_spaces");
    problem p = {r,
                 work,
                 as_list(r, member(shape, "coefficients"), "coefficients"),
                 {instance ? instance : all}};
    *work = (workload){0};
    refuse_keys(r, p.instance.names, "densities commonDensity");
    refuse_keys(r, shape, "flatten");
    double macs = 1;
    EACH_ENTRY (e, loops)
        add_loop(&p, e->value);
    for (int loop = 0; loop < work->nest.loop_count; loop++) {
        refuse_near_miss(&p, (char[]){work->loop_names[loop], '\0'});
        macs *= work->nest.lengths[loop];
    }
    EACH_ENTRY (e, tensors)
        add_tensor(&p, e->value);
    if (!work->nest.loop_count || !work->nest.tensor_count)
        refuse(r, &bad_design, all, "no file has a `problem` with dimensions and data spaces");
    if (macs > MAX_MACS)
        refuse(r, &not_supported, all, "the problem has more than 2^50 MACs");
}
