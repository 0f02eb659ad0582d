/* MATCH, DORY and Deeploy hold integers in floats, and their files do not say so of the inputs. An
 * input is taken to hold bytes if every layer that reads it can only be meant for integers, or if
 * --input-range says that it does. */
#include "passes/passes.h"
#include "quant/dialect.h"
#include "quant/passes.h"
#include "support/text.h"

#define INPUT_RANGES "auto unsigned signed float"
typedef enum { GUESSED, UNSIGNED_BYTES, SIGNED_BYTES, FLOATS } input_range;

static interval whole_numbers_of(input_range asked)
{
    return asked == UNSIGNED_BYTES ? dtype_range(ONNCC_U8)
           : asked == SIGNED_BYTES ? dtype_range(ONNCC_I8)
                                   : (interval){INT8_MIN, UINT8_MAX};
}

static void read_as_bytes(onncc_job *job, value *input, input_range asked)
{
    static const encoding whole = {.scale = 1};
    interval range = whole_numbers_of(asked);
    if (asked == GUESSED)
        onncc_report(
            job,
            with_remedy(job, QUANT_WHOLE_INPUT,
                        "say what it holds with --input-range unsigned, signed or float"),
            NULL,
            "the model computes with integers held in floats, so its input \"%s\" is read as "
            "whole numbers from %g to %g",
            input->name, range.low, range.high);
    builder *b = onncc_builder_before(job->module->graph->first);
    b->origins = input->first_use->user->origins;
    value *rounded = unary(b, "round", input);
    value_replace_uses(input, clamp(b, rounded, range.low, range.high));
    node_set_input(rounded->producer, 0, input);
    input->encoding = &whole;
}

static onncc_outcome find_whole_inputs(onncc_job *job)
{
    const char *word = job_setting(job, "input_range");
    int asked = word ? text_word_position(INPUT_RANGES, word) : GUESSED;
    if (asked < 0) {
        onncc_report(job, with_remedy(job, USAGE_REQUEST, "use one of: " INPUT_RANGES), NULL,
                     "there is no input range \"%s\"", word);
        return ONNCC_FAILED;
    }
    const value_list *inputs = &job->module->graph->inputs;
    onncc_outcome outcome = ONNCC_UNCHANGED;
    for (size_t i = 0; asked != FLOATS && i < inputs->count; i++) {
        if (inputs->items[i]->type.dtype == ONNCC_F32 &&
            feeds_whole_layers(inputs->items[i], asked == GUESSED ? HELD : UNQUANTISED)) {
            read_as_bytes(job, inputs->items[i], (input_range)asked);
            outcome = ONNCC_CHANGED;
        }
    }
    if (outcome == ONNCC_UNCHANGED && asked != GUESSED && asked != FLOATS)
        onncc_report(job, QUANT_NOTHING, NULL,
                     "--input-range does nothing: no f32 input is read only by layers with whole "
                     "weights");
    return outcome;
}

const onncc_pass whole_inputs_pass = PASS("whole-inputs", .on_module = find_whole_inputs);
