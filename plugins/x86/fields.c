#include "fields.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static size_t item_count(const field *f)
{
    return f->kind == CHOICE ? 1 : f->count;
}

static size_t item_bytes(const field *f)
{
    return f->kind == SIZES ? sizeof(ptrdiff_t) : sizeof(int32_t);
}

/* A float reads as its bits. */
static int64_t item_of(const field *f, const void *description, size_t index)
{
    const char *at = (const char *)description + f->offset + index * item_bytes(f);
    ptrdiff_t size = 0;
    int32_t word = 0;
    memcpy(f->kind == SIZES ? (void *)&size : &word, at, item_bytes(f));
    return f->kind == SIZES ? size : word;
}

static float real_of(const field *f, const void *description)
{
    return *(const float *)((const char *)description + f->offset);
}

static bool is_absent(const field *f, const void *description)
{
    for (size_t i = 0; i < item_count(f); i++)
        if (item_of(f, description, i))
            return false;
    return true;
}

static const char *name_of(onncc_job *job, const field *f, const char *suffix)
{
    return *suffix ? onncc_format(job, "%s%s", f->name, suffix) : f->name;
}

void put_fields(attribute_list *list, const field *fields, const void *description,
                const char *suffix)
{
    for (const field *f = fields; f->name; f++) {
        if (is_absent(f, description))
            continue;
        const char *name = name_of(list->job, f, suffix);
        int64_t *items = onncc_alloc(list->job, item_count(f), sizeof *items);
        for (size_t i = 0; i < item_count(f); i++)
            items[i] = item_of(f, description, i);
        list->items[list->count++] =
            f->kind == REAL ? (onncc_attr)ONNCC_REAL_ATTR(name, real_of(f, description))
            : f->kind == CHOICE
                ? (onncc_attr)ONNCC_TEXT_ATTR(name, f->choices[*items].attribute)
                : (onncc_attr)ONNCC_INTS_ATTR(name, ((onncc_ints){f->count, items}));
    }
}

static bool get_field(const onncc_node *node, const field *f, const char *name, char *to)
{
    if (f->kind == REAL) {
        *(float *)to = (float)onncc_node_real(node, name, 0);
        return true;
    }
    int64_t chosen = 0;
    onncc_ints list = f->kind == CHOICE ? (onncc_ints){1, &chosen} : onncc_node_ints(node, name);
    const char *text = f->kind == CHOICE ? onncc_node_text(node, name, NULL) : NULL;
    while (text && strcmp(f->choices[chosen].attribute, text) != 0)
        if (++chosen == (int64_t)f->count)
            return false;
    for (size_t i = 0; i < list.count; i++, to += item_bytes(f)) {
        ptrdiff_t size = (ptrdiff_t)list.items[i];
        int32_t word = (int32_t)list.items[i];
        if (list.count != item_count(f) || size > MAX_SIZE || size < -MAX_SIZE)
            return false;
        memcpy(to, f->kind == SIZES ? (void *)&size : &word, item_bytes(f));
    }
    return true;
}

bool get_fields(const onncc_node *node, const field *fields, void *description, const char *suffix)
{
    for (const field *f = fields; f->name; f++) {
        char name[64];
        *stpncpy(stpncpy(name, f->name, 40), suffix, 8) = 0;
        if (!get_field(node, f, name, (char *)description + f->offset))
            return false;
    }
    return true;
}

void write_fields(onncc_writer *w, onncc_job *job, const field *fields, const void *description)
{
    for (const field *f = fields; f->name; f++) {
        if (is_absent(f, description))
            continue;
        const char *text = f->kind == REAL     ? onncc_write_real(w, real_of(f, description))
                           : f->kind == CHOICE ? f->choices[item_of(f, description, 0)].enumerator
                                               : "";
        for (size_t i = 0; f->kind < REAL && i < f->count; i++)
            text =
                onncc_format(job, "%s%s%" PRId64, text, i ? ", " : "", item_of(f, description, i));
        onncc_write_line(w, "    .%s = %s%s%s,", f->member, f->braced ? "{" : "", text,
                         f->braced ? "}" : "");
    }
}

/* Operands */

value *build_with(onncc_builder *b, const char *op, value *const *operands, size_t count,
                  const onncc_type *result, attribute_list *list)
{
    value *present[16];
    size_t found = 0;
    int64_t roles = 0;
    for (size_t i = 0; i < count; i++)
        if (operands[i])
            present[found++] = operands[i], roles |= (int64_t)1 << i;
    list->items[list->count++] = (onncc_attr)ONNCC_INT_ATTR("roles", roles);
    list->items[list->count++] = (onncc_attr)ONNCC_INTS_ATTR("shape", shape_of(result));
    if (result->dtype != ONNCC_F32)
        list->items[list->count++] = (onncc_attr)ONNCC_INT_ATTR("dtype", result->dtype);
    /* The first operand is missing only after an error. */
    return operands[0] ? onncc_build(b, op, (onncc_values){found, present},
                                     (onncc_attrs){list->count, list->items})
                       : NULL;
}

bool get_operands(const onncc_node *node, value **operands, size_t count, onncc_type *result)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        operands[i] =
            onncc_node_int(node, "roles", 0) >> i & 1 ? onncc_node_input(node, found++) : NULL;
    onncc_ints shape = onncc_node_ints(node, "shape");
    int64_t dtype = onncc_node_int(node, "dtype", ONNCC_F32);
    if (found != onncc_node_input_count(node) || !operands[0] || shape.count > ONNCC_MAX_RANK ||
        (dtype != ONNCC_F32 && dtype != ONNCC_I32 && dtype != dtype_of(operands[0]) &&
         !is_byte((onncc_dtype)dtype)))
        return false;
    *result = (onncc_type){(onncc_dtype)dtype, (int)shape.count, {0}};
    double elements = 1;
    for (size_t axis = 0; axis < shape.count; axis++)
        elements *=
            (result->dims[axis] = shape.items[axis]) > 0 ? (double)shape.items[axis] : INFINITY;
    return elements <= (double)MAX_SIZE;
}

const char *address_of(onncc_writer *w, onncc_job *job, const value *x, int64_t offset)
{
    if (!x)
        return "NULL";
    const char *start = onncc_write_address(w, x);
    return offset ? onncc_format(job, "(void *)((char *)%s + %" PRId64 ")", start,
                                 offset * cell_of(dtype_of(x)))
                  : start;
}

void write_carry_over(onncc_writer *w, const onncc_node *node, const value *whole)
{
    const char *to = onncc_write_address(w, result_of(node));
    if (whole && strcmp(to, onncc_write_address(w, whole)) != 0)
        onncc_write_line(w, "__builtin_memcpy(%s, %s, %zu);", to, onncc_write_address(w, whole),
                         onncc_type_bytes(result_type(node)));
}

bool covers(int64_t elements, int64_t offset, size_t axes, const ptrdiff_t *counts,
            const ptrdiff_t *strides)
{
    double low = (double)offset;
    double high = low;
    double places = 1;
    for (size_t i = 0; i < axes; i++) {
        *(strides[i] < 0 ? &low : &high) += (double)(counts[i] - 1) * (double)strides[i];
        places *= counts[i] > 0 ? (double)counts[i] : INFINITY;
    }
    return low >= 0 && high < (double)elements && places <= 0x1p60;
}
