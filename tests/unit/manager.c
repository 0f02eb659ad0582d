#include "passes/manager.h"
#include "passes/passes.h"
#include "support/text.h"
#include "unit.h"

static const char model[] = "onncc-ir 1 graph(%x: f32[2]) {\n"
                            "  %a = exp %x\n"
                            "  %b = neg %a\n"
                            "  %c = add %a, %b\n"
                            "  %go = const bool[] [1]\n"
                            "  %d: f32[2] = if %go {then = graph() { %t = abs %c\n return %t },"
                            "                       else = graph() { return %c }}\n"
                            "  return %d\n"
                            "}";

static text trace;

static void start(void)
{
    trace = (text){.job = job};
    must_import(model);
}

static onncc_outcome trace_graph(onncc_job *own, onncc_graph *graph)
{
    (void)own;
    text_add(&trace, "%s ", graph->parent ? "inner" : "main");
    return ONNCC_UNCHANGED;
}

static onncc_outcome trace_region(onncc_job *own, onncc_region region)
{
    (void)own;
    text_add(&trace, "%s-%s ", node_label(region.first), node_label(region.last));
    return ONNCC_UNCHANGED;
}

static onncc_outcome trace_node(onncc_job *own, onncc_node *node)
{
    (void)own;
    text_add(&trace, "%s ", node_label(node));
    return ONNCC_UNCHANGED;
}

START_TEST(each_kind_of_pass_sees_its_parts)
{
    start();
    pass_run(job, &(onncc_pass)PASS("graphs", .on_graph = trace_graph));
    pass_run(job, &(onncc_pass)PASS("regions", .on_region = trace_region));
    pass_run(job, &(onncc_pass)PASS("nodes", .on_compute = trace_node));
    ck_assert_str_eq(trace.chars, "inner inner main t-t a-a b-c d-d a b c t d ");
    ck_assert_uint_eq(job->passes->records.count, 3);
}

static void *compute_base(onncc_job *own)
{
    text_add(&trace, "base ");
    return own;
}

static void *compute_derived(onncc_job *own)
{
    text_add(&trace, "derived ");
    return analysis_result(own, "base");
}

static onncc_outcome change(onncc_job *own)
{
    text_add(&trace, analysis_result(own, "derived") ? "pass " : "unserved ");
    return ONNCC_CHANGED;
}

START_TEST(analyses_are_added_by_need_and_dropped_unless_kept)
{
    start();
    analysis_register(job, &(analysis){"base", NULL, compute_base});
    analysis_register(job, &(analysis){"derived", "base", compute_derived});
    const char *const kept[] = {"base derived", "base", NULL, NULL};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        pass_run(job, &(onncc_pass)PASS("change", .needs = "derived", .keeps = kept[i],
                                        .on_module = change));
    ck_assert_str_eq(trace.chars, "base derived pass pass derived pass base derived pass ");
}

START_TEST(an_analysis_that_needs_itself_is_reported)
{
    start();
    analysis_register(job, &(analysis){"base", "base", compute_base});
    ck_assert(!analyses_require(job, "base"));
    ck_assert_str_eq(job->diagnostics.items[0].kind.id, "plugin.misuse");
}

static onncc_outcome use_before_definition(onncc_job *own)
{
    onncc_node *first = own->module->graph->first;
    node_set_input(first, 0, first->next->outputs[0]);
    return ONNCC_CHANGED;
}

START_TEST(the_verifier_names_the_pass_that_broke_the_ir)
{
    start();
    ck_assert_int_eq(pass_run(job, &(onncc_pass)PASS("vandal", .on_module = use_before_definition)),
                     ONNCC_FAILED);
    ck_assert_str_eq(job->diagnostics.items[0].cause,
                     "after the pass vandal: input 0 of exp is not defined before it");
}

void add_manager_tests(TCase *tests)
{
    tcase_add_test(tests, each_kind_of_pass_sees_its_parts);
    tcase_add_test(tests, analyses_are_added_by_need_and_dropped_unless_kept);
    tcase_add_test(tests, an_analysis_that_needs_itself_is_reported);
    tcase_add_test(tests, the_verifier_names_the_pass_that_broke_the_ir);
}
