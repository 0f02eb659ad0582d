/* Making kernels, and the operators that stand for them in the graph. */
#include "target.h"

const family_names families[OPENCL_FAMILY_COUNT] = {
    [OPENCL_MAP] = {"opencl.map", "map.cl"},
    [OPENCL_PRODUCT] = {"opencl.product", "product.cl"},
    [OPENCL_WINDOW] = {"opencl.window", "window.cl"},
    [OPENCL_RESAMPLE] = {"opencl.resample", "resample.cl"},
    [OPENCL_REDUCE] = {"opencl.reduce", "reduce.cl"},
    [OPENCL_ROWS] = {"opencl.rows", "rows.cl"},
};

const element *element_of(onncc_dtype dtype)
{
    static const element elements[] = {
        [ONNCC_F32] = {"f32", "float", "float"}, [ONNCC_F16] = {"f16", "ushort", "float"},
        [ONNCC_BOOL] = {"bool", "uchar", "int"}, [ONNCC_U8] = {"u8", "uchar", "int"},
        [ONNCC_I8] = {"i8", "char", "int"},      [ONNCC_U16] = {"u16", "ushort", "int"},
        [ONNCC_I16] = {"i16", "short", "int"},   [ONNCC_I32] = {"i32", "int", "int"},
        [ONNCC_I64] = {"i64", "long", "long"}};
    return dtype < COUNT_OF(elements) && elements[dtype].name ? &elements[dtype] : NULL;
}

bool suits_device(const value *x)
{
    return element_of(dtype_of(x)) && dtype_of(x) != ONNCC_I64 && elements_of(x) > 0 &&
           elements_of(x) <= MAX_ELEMENTS;
}

kernel start_kernel(onncc_job *job, opencl_family family, const onncc_type *result, int64_t columns)
{
    kernel k = {job, family,          1, onncc_type_elements(result) / columns, columns,
                1,   OPENCL_MAX_LANES};
    while (k.panel > columns)
        k.panel /= 2;
    k.result = *result;
    k.definitions = (onncc_text){job};
    k.operands = onncc_alloc(job, MAX_OPERANDS, sizeof(value *));
    define(&k, "SUM", element_of(result->dtype)->held);
    return k;
}

kernel copy_kernel(const kernel *k)
{
    kernel copy = *k;
    copy.definitions = (onncc_text){k->job};
    onncc_text_add(&copy.definitions, "%s", k->definitions.chars);
    return copy;
}

void define(kernel *k, const char *name, const char *body)
{
    onncc_text_add(&k->definitions, "#define %s %s\n", name, body);
}

void define_number(kernel *k, const char *name, int64_t number)
{
    onncc_text_add(&k->definitions, number < 0 ? "#define %s (%lld)\n" : "#define %s %lld\n", name,
                   (long long)number);
}

const char *add_operand(kernel *k, value *x)
{
    k->operands[k->operand_count] = x;
    return onncc_format(k->job, "x%zu", k->operand_count++);
}

void add_input(kernel *k, value *x, int64_t zero)
{
    const element *e = element_of(dtype_of(x));
    add_operand(k, x);
    onncc_text_add(&k->definitions,
                   "#define INPUT %s\n#define INPUT_VALUE(v) (FROM_%s(v) - ZERO)\n", e->stored,
                   e->name);
    define_number(k, "ZERO", zero);
}

/* Records */

records *records_of(onncc_job *job)
{
    return onncc_job_state(job, sizeof(records));
}

value *build_kernel(onncc_builder *b, const kernel *k)
{
    records *all = records_of(k->job);
    const size_t number = all->kernels.count;
    ONNCC_PUSH(k->job, &all->kernels, *k);
    return onncc_build(b, families[k->family].op, (onncc_values){k->operand_count, k->operands},
                       ONNCC_ATTRS(ONNCC_INT_ATTR("kernel", (int64_t)number)));
}

kernel *kernel_of(const onncc_node *node)
{
    if (!node)
        return NULL;
    const records *all = records_of(onncc_node_job(node));
    const uint64_t number = (uint64_t)onncc_node_int(node, "kernel", -1);
    kernel *k = number < all->kernels.count ? &all->kernels.items[number] : NULL;
    return k && onncc_node_is(node, families[k->family].op) ? k : NULL;
}

onncc_outcome list_launch(onncc_job *job, onncc_node *node)
{
    kernel *k = kernel_of(node);
    if (k) {
        records *all = records_of(job);
        k->launch = all->launches.count;
        ONNCC_PUSH(job, &all->launches, node);
    }
    return ONNCC_UNCHANGED;
}

/* The operators */

static const char *infer(const onncc_node *node, onncc_type *result)
{
    const kernel *k = kernel_of(node);
    if (k)
        *result = k->result;
    return k ? NULL : ONLY_FROM_PASSES;
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    onncc_write_line(w, "if (opencl_launch(%s, %zu) != 0)", onncc_write_state(w),
                     kernel_of(node)->launch);
    onncc_write_line(w, "    return OPENCL_FAILED;");
}

static int64_t macs(const onncc_node *node)
{
    return kernel_of(node)->macs;
}

onncc_op_def family_op(opencl_family family)
{
    return (onncc_op_def){sizeof(onncc_op_def), families[family].op, 0, MAX_OPERANDS, infer,
                          .emit = emit,         .macs = macs};
}
