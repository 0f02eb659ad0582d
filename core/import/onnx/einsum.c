/* Einsum, as a chain of batched matrix products from left to right. */
#include <ctype.h>
#include <string.h>

#include "import/onnx/rule.h"

/* A tensor and one letter for each of its axes. The axes under "..." are lettered with digits,
 * counted from the right, so that they broadcast. */
typedef struct {
    value *x;
    char letters[ONNCC_MAX_RANK + 1];
} term;

static int axis_of(const term *t, char letter)
{
    const char *at = strchr(t->letters, letter);
    return at ? (int)(at - t->letters) : -1;
}

static void append(char *letters, char letter)
{
    size_t length = strlen(letters);
    letters[length] = letter;
    letters[length + 1] = '\0';
}

/* With `hidden` < 0, "..." stands for as many axes as make up `rank`. */
static bool parse_term(const char *at, size_t length, int rank, int hidden, char *letters)
{
    const char *dots = memchr(at, '.', length);
    hidden = !dots ? 0 : hidden >= 0 ? hidden : rank - (int)(length - 3);
    if (hidden < 0 || length - (dots ? 3 : 0) + (size_t)hidden > ONNCC_MAX_RANK ||
        (dots && (at + length - dots < 3 || !text_starts_with(dots, "..."))))
        return false;
    for (const char *end = at + length; at < end; at += at == dots ? 3 : 1) {
        if (at != dots && !isalpha((unsigned char)*at))
            return false;
        if (at != dots)
            append(letters, *at);
        for (int i = hidden - 1; at == dots && i >= 0; i--)
            append(letters, (char)('0' + i));
    }
    return rank < 0 || strlen(letters) == (size_t)rank;
}

/* A letter that repeats takes the diagonal. */
static term take_diagonals(builder *b, term t)
{
    term result = {0};
    onncc_type shape = {0};
    onncc_type strides = {0};
    for (int axis = 0; t.letters[axis]; axis++) {
        if (axis_of(&result, t.letters[axis]) < 0) {
            append(result.letters, t.letters[axis]);
            shape.dims[shape.rank++] = dim(t.x, axis);
        }
        strides.dims[axis_of(&result, t.letters[axis])] +=
            type_product(&t.x->type, axis + 1, rank_of(t.x));
    }
    strides.rank = shape.rank;
    result.x = shape.rank == rank_of(t.x)
                   ? t.x
                   : onncc_build(b, "view", ONNCC_VALUES(t.x),
                                 ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", type_shape(&shape)),
                                             ONNCC_INTS_ATTR("strides", type_shape(&strides))));
    return result;
}

/* Sums over the letters that are not in `needed`. */
static term sum_out(builder *b, term t, const char *needed)
{
    term result = {0};
    int64_t mask = 0;
    for (int axis = 0; t.letters[axis]; axis++) {
        if (strchr(needed, t.letters[axis]))
            append(result.letters, t.letters[axis]);
        else
            mask |= (int64_t)1 << axis;
    }
    result.x = drop_axes(b, over(b, "reduce_add", t.x, mask), mask);
    return result;
}

static value *arrange(builder *b, const term *t, const char *letters)
{
    onncc_type order = {0};
    for (; *letters; letters++)
        order.dims[order.rank++] = axis_of(t, *letters);
    return onncc_build_transpose(b, t->x, type_shape(&order));
}

/* The letters of one role in a product, and their sizes after broadcasting. */
typedef struct {
    char letters[ONNCC_MAX_RANK + 1];
    onncc_type shape;
} role;

static value *as_matrices(builder *b, const term *t, const role *const roles[3])
{
    char letters[3 * ONNCC_MAX_RANK + 1] = "";
    onncc_type full = {0};
    int64_t sizes[3];
    for (int i = 0; i < 3; i++) {
        for (int axis = 0; axis < roles[i]->shape.rank; axis++) {
            append(letters, roles[i]->letters[axis]);
            full.dims[full.rank++] = roles[i]->shape.dims[axis];
        }
    }
    value *x = broadcast(b, arrange(b, t, letters), type_shape(&full));
    for (int i = 0; x && i < 3; i++)
        sizes[i] = onncc_type_elements(&roles[i]->shape);
    return x ? onncc_build_reshape(b, x, (onncc_ints){3, sizes}) : NULL;
}

static void join(role *into, char letter, int64_t size)
{
    append(into->letters, letter);
    into->shape.dims[into->shape.rank++] = size;
}

static term contract(lowering *l, term left, term right, const char *needed)
{
    role batch = {0}, rows = {0}, depth = {0}, columns = {0}; /* NOLINT */
    for (int axis = 0; left.letters[axis]; axis++) {
        char letter = left.letters[axis];
        int other = axis_of(&right, letter);
        int64_t size =
            other >= 0 && dim(left.x, axis) == 1 ? dim(right.x, other) : dim(left.x, axis);
        join(other < 0 ? &rows : strchr(needed, letter) ? &batch : &depth, letter, size);
    }
    for (int axis = 0; right.letters[axis]; axis++)
        if (axis_of(&left, right.letters[axis]) < 0)
            join(&columns, right.letters[axis], dim(right.x, axis));
    if (batch.shape.rank + rows.shape.rank + columns.shape.rank > ONNCC_MAX_RANK)
        return (term){UNSUPPORTED(l, "a partial product has more than %d axes", ONNCC_MAX_RANK),
                      ""};
    role all = batch;
    for (int axis = 0; axis < rows.shape.rank; axis++)
        join(&all, rows.letters[axis], rows.shape.dims[axis]);
    for (int axis = 0; axis < columns.shape.rank; axis++)
        join(&all, columns.letters[axis], columns.shape.dims[axis]);
    value *product =
        binary(l->b, "matmul", as_matrices(l->b, &left, (const role *[]){&batch, &rows, &depth}),
               as_matrices(l->b, &right, (const role *[]){&batch, &depth, &columns}));
    term result = {.x = reshape_like(l->b, product, &all.shape)};
    memcpy(result.letters, all.letters, sizeof result.letters);
    return result;
}

/* Without "->", the result has the hidden axes and then the letters that appear once, in order. */
static bool parse_result(const char *arrow, const char *all_letters, char *letters)
{
    int hidden = 0;
    while (strchr(all_letters, '0' + hidden))
        hidden++;
    char implicit[64] = "...";
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (strchr(all_letters, letter) &&
            strchr(all_letters, letter) == strrchr(all_letters, letter))
            append(implicit, (char)letter);
    const char *given = arrow ? arrow + 2 : implicit;
    if (!parse_term(given, strlen(given), -1, hidden, letters))
        return false;
    for (const char *letter = letters; *letter; letter++)
        if (!strchr(all_letters, *letter) || strchr(letter + 1, *letter))
            return false;
    return true;
}

static bool parse_equation(lowering *l, term *terms, term *result)
{
    text equation = {.job = l->job};
    for (const char *c = onncc_node_text(l->node, "equation", ""); *c; c++)
        text_add_bytes(&equation, c, *c != ' ');
    text all_letters = {.job = l->job};
    const char *at = text_string(&equation);
    for (size_t i = 0; i < l->input_count; i++) {
        size_t length = strcspn(at, ",-");
        if (!parse_term(at, length, rank_of(l->in[i]), -1, terms[i].letters) ||
            (at[length] == ',') != (i + 1 < l->input_count))
            return false;
        text_add(&all_letters, "%s", terms[i].letters);
        at += length + (at[length] == ',');
    }
    return (!*at || text_starts_with(at, "->")) &&
           parse_result(*at ? at : NULL, text_string(&all_letters), result->letters);
}

static value *lower_einsum(lowering *l)
{
    term *terms = NEW_ARRAY(l->job, term, l->input_count);
    term result = {0};
    if (l->input_count > 64 || !parse_equation(l, terms, &result))
        return REFUSE(l, "the equation \"%s\" does not fit the inputs",
                      onncc_node_text(l->node, "equation", ""));
    term total = {0};
    for (size_t i = 0; i < l->input_count; i++) {
        text later = {.job = l->job};
        text_add(&later, "%s", result.letters);
        for (size_t j = i + 1; j < l->input_count; j++)
            text_add(&later, "%s", terms[j].letters);
        terms[i].x = as_linear(l->b, l->in[i]);
        term next = sum_out(l->b, take_diagonals(l->b, terms[i]),
                            onncc_format(l->job, "%s%s", later.chars, total.letters));
        total = i && next.x ? contract(l, total, next, later.chars) : next;
        if (!total.x)
            return NULL;
    }
    return cast_like(l->b, arrange(l->b, &total, result.letters), l->in[0]);
}

const rule einsum_rules[] = {
    {"Einsum", 1, VARIADIC, 1, lower_einsum, .attributes = "s:equation"},
    {0},
};
