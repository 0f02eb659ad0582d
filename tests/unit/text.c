/* Users' text in other languages, and the text forms that we read. */
#include <string.h>

#include "import/data.h"
#include "ir/print.h"
#include "unit.h"

START_TEST(any_name_survives_printing_and_parsing)
{
    char name[256] = "";
    for (int byte = 1; byte < 256; byte++)
        name[byte - 1] = (char)byte;
    const char *quoted = text_quote(job, name);
    ck_assert(!strstr(text_quote(job, "*/ ?\?/"), "*/") && !strchr(quoted, '?') &&
              !strchr(quoted, '\n'));
    must_import(onncc_format(job, "onncc-ir 1 graph(%%%s: f32[]) { return %%%s }", quoted, quoted));
    ck_assert_str_eq(job->module->graph->inputs.items[0]->name, name);
}

START_TEST(constants_survive_printing_and_parsing_bit_for_bit)
{
    must_import("onncc-ir 1 graph() {\n %a = const f32[6] [1.00000012, -0.0, 1e-45, 3.4028235e38, "
                "-inf, 0.1]\n"
                " %b = const f64[1] [0.30000000000000004]\n %c = const u64[1] "
                "[18446744073709551615]\n return %a, %b, %c\n}");
    const onncc_graph *before = job->module->graph;
    const char *printed = module_print(job, (print_style){0}).chars;
    module_start(job);
    must_import(printed);
    for (size_t i = 0; i < 3; i++) {
        const blob *old = graph_result(before, i)->constant;
        ck_assert_mem_eq(graph_result(job->module->graph, i)->constant->data, old->data, old->size);
    }
    ck_assert(constant_real(graph_result(before, 0), 0) == 1 + 0x1p-23 &&
              constant_int(graph_result(before, 2), 0) == -1);
}

static const char *const same_model[] = {
    "\xef\xbb\xbfonncc-ir 1\r\ngraph(%x: f32[2]) {\r\n  %y = exp %x\r\n  return %y\r\n}\r\n",
    "# a comment\ronncc-ir 1\rgraph(%x: f32[2]) {\r\t%y = exp %x # another\r\treturn %y\r}",
    "\n\nonncc-ir 1 graph ( %x : f32 [ 2 ] ) { %y = exp %x return %y }  \n\n",
};

START_TEST(line_endings_and_layout_do_not_matter)
{
    must_import(same_model[_i]);
    ck_assert_str_eq(module_print(job, (print_style){0}).chars,
                     "onncc-ir 1\ngraph(%x: f32[2]) {\n  %y: f32[2] = exp %x\n  return %y\n}\n");
}

START_TEST(a_syntax_error_gives_line_and_column)
{
    const char ir[] = "onncc-ir 1\ngraph(%x: f32[2]) {\n  %y = exp %z\n  return %y\n}";
    ck_assert(!import_bytes(ir, strlen(ir)));
    ck_assert_uint_eq(job->diagnostics.count, 1);
    ck_assert(text_ends_with(job->diagnostics.items[0].cause, ":3:13: %z is not defined"));
}

START_TEST(npy_files_may_be_big_endian_and_column_major)
{
    static const char file[] =
        "\x93NUMPY\1\0\x38\0{'descr': '>i2', 'fortran_order': True, 'shape': (2,3)}\n"
        "\0\1\0\4\0\2\0\5\0\3\1\6";
    tensor read;
    ck_assert(
        npy_read(job, "x.npy", &(blob){.size = sizeof file - 1, .data = (void *)file}, &read));
    ck_assert_str_eq(type_text(job, &read.type), "i16[2,3]");
    ck_assert_mem_eq(read.data->data, ((int16_t[]){1, 2, 3, 4, 5, 262}), 12);
    ck_assert(
        !npy_read(job, "x.npy", &(blob){.size = sizeof file - 2, .data = (void *)file}, &read));
}

void add_text_tests(TCase *tests)
{
    tcase_add_test(tests, any_name_survives_printing_and_parsing);
    tcase_add_test(tests, constants_survive_printing_and_parsing_bit_for_bit);
    tcase_add_loop_test(tests, line_endings_and_layout_do_not_matter, 0, COUNT_OF(same_model));
    tcase_add_test(tests, a_syntax_error_gives_line_and_column);
    tcase_add_test(tests, npy_files_may_be_big_endian_and_column_major);
}
