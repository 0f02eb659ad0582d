/* MATCH, DORY and Deeploy hold integers in floats, and their files do not say so of the inputs. An
 * input is taken to hold bytes if every layer that reads it can only be meant for integers: whole
 * weights, then whole factors and addends, and then a rounding. */
#include "passes/passes.h"
#include "quant/passes.h"
#include "quant/rescale.h"
#include "support/text.h"

enum { MAX_CHAIN = 16 };

static bool has_whole_constant(const onncc_node *node, interval allowed)
{
    const value *other = node->inputs[!node->inputs[0].value->constant].value;
    return other->constant && is_whole(other) && interval_within(constant_range(other), allowed);
}

/* `multiplied` says whether `x` is past the product. */
static bool leads_to_rounding(const value *x, bool multiplied, int steps)
{
    for (const use *edge = x->first_use; edge; edge = edge->next) {
        const onncc_node *user = edge->user;
        const char *name = user->op->name;
        if (user == user->graph->end || steps == 0)
            return false;
        if (multiplied &&
            (text_equal(name, "floor") ||
             (text_equal(name, "cast") && dtype_is_integer(output_type(user)->dtype))))
            continue;
        bool multiplies = !multiplied && text_has_word("conv matmul", name) &&
                          has_whole_constant(user, (interval){-128, 127});
        bool passes = text_has_word("reshape transpose pad", name) ||
                      (multiplied && (text_equal(name, "cast") ||
                                      (text_has_word("mul add div", name) &&
                                       has_whole_constant(user, (interval){-0x1p62, 0x1p62}))));
        if (!(multiplies || passes) ||
            !leads_to_rounding(user->outputs[0], multiplied || multiplies, steps - 1))
            return false;
    }
    return x->first_use != NULL;
}

static void read_as_bytes(onncc_job *job, value *input)
{
    static const encoding whole = {.scale = 1};
    onncc_report(job, QUANT_WHOLE_INPUT, NULL,
                 "the model computes with integers held in floats, so its input \"%s\" is read as "
                 "whole numbers from -128 to 255",
                 input->name);
    builder *b = onncc_builder_before(job->module->graph->first);
    b->origins = input->first_use->user->origins;
    value *rounded = unary(b, "round", input);
    value_replace_uses(input, clamp(b, rounded, -128, 255));
    node_set_input(rounded->producer, 0, input);
    input->encoding = &whole;
}

static onncc_outcome find_whole_inputs(onncc_job *job)
{
    const value_list *inputs = &job->module->graph->inputs;
    onncc_outcome outcome = ONNCC_UNCHANGED;
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i]->type.dtype == ONNCC_F32 &&
            leads_to_rounding(inputs->items[i], false, MAX_CHAIN)) {
            read_as_bytes(job, inputs->items[i]);
            outcome = ONNCC_CHANGED;
        }
    }
    return outcome;
}

const onncc_pass whole_inputs_pass = PASS("whole-inputs", .on_module = find_whole_inputs);
