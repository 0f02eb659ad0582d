#include "passes/recipe.h"

onncc_node recipe_without(const onncc_node *node, const char *left_out)
{
    onncc_node recipe = {.op = node->op};
    for (size_t i = 0; i < node->attributes.count; i++)
        if (!text_has_word(left_out, node->attributes.items[i].name))
            PUSH(onncc_node_job(node), &recipe.attributes, node->attributes.items[i]);
    return recipe;
}

void recipe_add_int(onncc_job *job, onncc_node *recipe, const char *name, int64_t number)
{
    PUSH(job, &recipe->attributes, (attribute){name, ONNCC_ATTR_INT, {number}});
}
