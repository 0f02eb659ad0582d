/* The plan's checker must accept the planner's work, and refuse each way of spoiling it. The
 * splitter's aim is tested here too. */
#include "memory/plan.h"
#include "driver/pipeline.h"
#include "memory/split.h"
#include "support/text.h"
#include "unit.h"

static const char model[] = "onncc-ir 1 graph(%x: f32[16]) {\n"
                            "  %kept = exp %x\n"
                            "  %other = sin %x\n"
                            "  %sorted = accumulate_add %other {axis = 0}\n"
                            "  %trips = const i64[] [3]\n"
                            "  %go = const bool[] [1]\n"
                            "  %n: i64[], %carried: f32[16] = loop %trips, %go, %sorted {body = "
                            "graph(%i: i64[], %c: f32[16]) {\n"
                            "    %early = mul %c, %kept\n"
                            "    %late = accumulate_add %early {axis = 0}\n"
                            "    return %go, %late }}\n"
                            "  %y = neg %carried\n"
                            "  return %y\n"
                            "}";

/* The first is put where the second is, moved by some bytes. */
static const struct {
    const char *moved, *onto;
    size_t by;
} faults[] = {
    {"other", "kept", 0},                          /* both are live */
    {"other", "kept", 60},                         /* by one element */
    {"sorted", "other", 0},                        /* a kernel that cannot work in place */
    {"late", "kept", 0},                           /* which the next trip reads */
    {"other", "x", 0},                             /* the caller's input */
    {"other", "kept", 1 << 20}, {"y", "other", 0}, /* an output that never reaches the caller */
};

typedef struct {
    const char *label;
    const onncc_value *found;
} lookup;

static void match(onncc_node *node, void *context)
{
    lookup *wanted = context;
    for (size_t i = 0; i < node->output_count; i++)
        if (text_equal(node->outputs[i]->name, wanted->label) ||
            (i == 0 && text_equal(node_label(node), wanted->label)))
            wanted->found = node->outputs[i];
}

static size_t id_of(const char *label)
{
    lookup wanted = {label, text_equal(label, "x") ? job->module->graph->inputs.items[0] : NULL};
    graph_walk(job->module->graph, match, &wanted);
    ck_assert_msg(wanted.found, "there is no %s", label);
    return wanted.found->id;
}

START_TEST(a_spoiled_plan_is_caught)
{
    must_import(model);
    ck_assert(pipeline_legalise(job) && analyses_require(job, "arena"));
    memory_plan *plan = analysis_result(job, "arena");
    ck_assert(plan_check(job, plan));
    placement *place = &plan->places[id_of(faults[_i].moved)];
    *place = plan->places[id_of(faults[_i].onto)];
    place->offset += faults[_i].by;
    ck_assert(!plan_check(job, plan));
}

static size_t aim_for(size_t goal)
{
    restart_job();
    must_import("onncc-ir 1 graph(%x: f32[1,8,64,8]) {\n"
                "  %a = onnx.MaxPool:17 %x {kernel_shape = [3, 3]}\n"
                "  %b = onnx.MaxPool:17 %a {kernel_shape = [3, 3]}\n"
                "  %y = onnx.MaxPool:17 %b {kernel_shape = [3, 3]}\n"
                "  return %y\n"
                "}");
    ck_assert(pipeline_legalise(job) && analyses_require(job, "arena"));
    return split_layers(job, goal, FEWEST_BANDS, &(split_options *){NULL});
}

START_TEST(a_lower_goal_never_aims_higher)
{
    size_t lowest = aim_for(0);
    ck_assert_uint_eq(aim_for(lowest / 2), lowest);
    ck_assert_uint_eq(aim_for(lowest - 1), lowest);
    ck_assert_uint_eq(aim_for(lowest), lowest);
    ck_assert_uint_eq(aim_for(lowest + 1), lowest + 1);
}

void add_plan_tests(TCase *tests)
{
    tcase_add_test(tests, a_lower_goal_never_aims_higher);
    tcase_add_loop_test(tests, a_spoiled_plan_is_caught, 0, COUNT_OF(faults));
}
