/* The runtime's descriptions of layers, as attributes in the IR and as initialisers in C. One table
 * of fields for each description drives both. A field that is all zeros is left out of either. */
#ifndef X86_FIELDS_H
#define X86_FIELDS_H

#include "target.h"

typedef enum {
    SIZES, /* ptrdiff_t */
    WORDS, /* int32_t, or an int */
    REAL,  /* one float */
    CHOICE /* one enumerator, by name */
} field_kind;

typedef struct {
    const char *attribute, *enumerator;
} choice;

typedef struct {
    const char *name;
    const char *member; /* the first that it fills; it may go on to those after it */
    size_t offset;
    field_kind kind;
    size_t count; /* of its numbers, or of the choices */
    bool braced;
    const choice *choices;
} field;

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): a member is no expression */
#define FIELD(type, name, member, kind, count) {name, #member, offsetof(type, member), kind, count}
#define BRACED_FIELD(type, name, member, kind, count) {name, #member, offsetof(type, member), kind, count, true}
#define CHOICE_FIELD(type, name, member, list) {name, #member, offsetof(type, member), CHOICE, COUNT_OF(list), false, list}
#define FUNCTION_CHOICE(id, name) {name, "X86_" #id},
#define FUNCTION_CHOICES {X86_BINARY_STEPS(FUNCTION_CHOICE) X86_UNARY_STEPS(FUNCTION_CHOICE)}
#define ADDITION_FIELDS(type, member) \
    FIELD(type, "addition", member.low, WORDS, 6), \
    BRACED_FIELD(type, "addition_narrowing", member.narrowing, WORDS, 4)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

/* No size in an attribute is larger, so that the product of two fits. */
#define MAX_SIZE ((int64_t)1 << 34)

enum { MAX_ATTRIBUTES = 96 };

typedef struct {
    onncc_job *job;
    size_t count;
    onncc_attr items[MAX_ATTRIBUTES];
} attribute_list;

/* Each table ends with a NULL name. `suffix` is added to every name. */
void put_fields(attribute_list *list, const field *fields, const void *description,
                const char *suffix);
/* The description must start as zeros. False if an attribute is malformed. */
bool get_fields(const onncc_node *node, const field *fields, void *description, const char *suffix);
void write_fields(onncc_writer *w, onncc_job *job, const field *fields, const void *description);

/* Builds a node whose operands may be absent, and whose result has any type. */
value *build_with(onncc_builder *b, const char *op, value *const *operands, size_t count,
                  const onncc_type *result, attribute_list *list);
bool get_operands(const onncc_node *node, value **operands, size_t count, onncc_type *result);

/* "NULL" for an operand that is absent. */
const char *address_of(onncc_writer *w, onncc_job *job, const value *x, int64_t offset);
/* For a node that changes a part of `whole`: copies that first, unless the result has its memory.
 */
void write_carry_over(onncc_writer *w, const onncc_node *node, const value *whole);

/* Whether every offset that these counts and strides reach is among the elements. */
bool covers(int64_t elements, int64_t offset, size_t axes, const ptrdiff_t *counts,
            const ptrdiff_t *strides);

#endif
