/* The state of one legalisation. Rules do not see it. */
#ifndef CORE_IMPORT_LEGALISER_H
#define CORE_IMPORT_LEGALISER_H

#include "eval/limits.h"
#include "import/bindings.h"
#include "import/onnx/rule.h"

typedef struct call_frame {
    const attribute_list *given, *defaults;
    const char *name;
    struct call_frame *outer;
} call_frame;

struct legaliser {
    onncc_job *job;
    table rules;
    operand *lowered; /* by source value */
    bound_input *inputs;
    onncc_graph *graph;  /* the new main graph */
    table input_indices; /* name -> bound_input */
    bool rebound;        /* an input became constant, so the translation must start again */
    bool retyped;        /* a node broke ONNX's type rules, and was taken all the same */
    call_frame *frame;
    int depth;
    size_t steps, step_limit; /* source nodes in subgraphs and functions, each time that they run */
    size_t items, size_limit; /* of all sequences so far; a limit on them and on the nodes built */
    table warned;
};

/* rulebook.c */

table rules_by_name(onncc_job *job);
/* False after reporting. An attribute that the rule does not know is only a warning. */
bool check_attributes(lowering *l);

/* legalise.c */

/* Binds the inputs. */
legaliser legaliser_start(onncc_job *job);
/* Gives `state->graph` its inputs, and returns what those of the source have become. */
operand *declare_inputs(legaliser *state);
void legalise_node(legaliser *state, const builder *outer, const onncc_node *source);

#endif
