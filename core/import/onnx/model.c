/* An ONNX file as graph IR: names become values, and nodes are put in an order that can run.
 * Nothing here knows what an operator means. */
#include <string.h>

#include "eval/limits.h"
#include "import/import.h"
#include "import/onnx/tensor.h"
#include "import/wire.h"
#include "support/text.h"

/* AttributeProto.AttributeType */
enum { FLOAT = 1, INT, STRING, TENSOR, GRAPH, FLOATS, INTS, STRINGS, SPARSE_TENSOR = 11 };

typedef struct {
    onncc_job *job;
    const char *path;
    table opsets; /* domain -> Onnx__Opset, of the model or of the function being read */
    table model_opsets;
} importer;

typedef struct pending {
    onncc_node *node;
    VECTOR(struct pending *) needs; /* the producers of its inputs, and of its subgraphs' */
    size_t visited_needs;
    enum { WAITING, OPEN, PLACED } state;
    struct pending *opened_by;
} pending;

typedef struct {
    onncc_value *value;
    pending *producer;
} definition;

typedef struct scope {
    struct scope *outer;
    onncc_graph *graph;
    table names; /* -> definition */
    pending *current;
} scope;

static const char *keep(importer *in, const char *string)
{
    return string ? text_copy(in->job, string, strlen(string)) : "";
}

static const char *keep_bytes(importer *in, ProtobufCBinaryData bytes)
{
    return text_copy(in->job, (const char *)bytes.data, bytes.len);
}

static const char *domain_of(const char *domain)
{
    return !domain || !*domain || text_equal(domain, "ai.onnx") ? "onnx" : domain;
}

static const char *qualified(importer *in, const char *domain, const char *name,
                             const char *overload)
{
    return onncc_format(in->job, "%s.%s%s%s", domain_of(domain), name ? name : "",
                        overload && *overload ? ":" : "", overload ? overload : "");
}

static table read_opsets(importer *in, Onnx__Opset *const *opsets, size_t count)
{
    table versions = {0};
    for (size_t i = 0; i < count; i++)
        table_put(in->job, &versions, domain_of(opsets[i]->domain), opsets[i]);
    return versions;
}

static int64_t opset_of(const importer *in, const char *domain)
{
    const Onnx__Opset *opset = table_get(&in->opsets, domain_of(domain));
    opset = opset ? opset : table_get(&in->model_opsets, domain_of(domain));
    return opset ? opset->version : 0;
}

/* Names */

static bool define(importer *in, scope *names, const char *name, onncc_value *value,
                   pending *producer)
{
    value->name = keep(in, name);
    if (table_get(&names->names, value->name))
        return FAIL(in->job, MODEL_INVALID, value->producer, "the tensor \"%s\" is defined twice",
                    value->name);
    table_put(in->job, &names->names, value->name,
              memory_copy(in->job, &(definition){value, producer}, sizeof(definition)));
    return true;
}

static onncc_value *look_up(importer *in, scope *names, const char *name, const onncc_node *user)
{
    for (; name && names; names = names->outer) {
        const definition *found = table_get(&names->names, name);
        if (found && found->producer && names->current)
            PUSH(in->job, &names->current->needs, found->producer);
        if (found)
            return found->value;
    }
    return FAIL_NULL(in->job, MODEL_INVALID, user, "nothing defines the tensor \"%s\"",
                     name ? name : "");
}

/* Attributes */

static onncc_graph *read_graph(importer *in, scope *outer, Onnx__Graph *proto);

static onncc_value *read_constant(importer *in, Onnx__Tensor *dense, Onnx__SparseTensor *sparse)
{
    tensor read;
    bool valid = dense    ? onnx_tensor_read(in->job, dense, in->path, &read)
                 : sparse ? onnx_sparse_read(in->job, sparse, in->path, &read)
                          : FAIL(in->job, MODEL_INVALID, NULL, "a tensor attribute is empty");
    return valid ? constant_new(in->job, &read.type, read.data) : NULL;
}

/* The first files did not say which field is set. */
static int attribute_type(const Onnx__Attribute *proto)
{
    const bool present[] = {
        [FLOAT] = proto->has_f,     [INT] = proto->has_i,
        [STRING] = proto->has_s,    [TENSOR] = proto->t != NULL,
        [GRAPH] = proto->g != NULL, [FLOATS] = proto->n_floats > 0,
        [INTS] = proto->n_ints > 0, [STRINGS] = proto->n_strings > 0,
    };
    for (int type = FLOAT; !proto->type && type <= STRINGS; type++)
        if (present[type])
            return type;
    return proto->type ? proto->type : INTS;
}

static void read_list(importer *in, const Onnx__Attribute *proto, int type, attribute *attr)
{
    if (type == FLOATS) {
        double *reals = NEW_ARRAY(in->job, double, proto->n_floats);
        for (size_t i = 0; i < proto->n_floats; i++)
            reals[i] = proto->floats[i];
        attr->kind = ATTR_REALS;
        attr->reals = (real_list){proto->n_floats, reals};
    } else if (type == STRINGS) {
        const char **texts = NEW_ARRAY(in->job, const char *, proto->n_strings);
        for (size_t i = 0; i < proto->n_strings; i++)
            texts[i] = keep_bytes(in, proto->strings[i]);
        attr->kind = ATTR_TEXTS;
        attr->texts = (text_list){proto->n_strings, texts};
    } else { /* kinds that no supported operator uses read as an empty list */
        attr->kind = ONNCC_ATTR_INTS;
        attr->ints = (onncc_ints){
            proto->n_ints, memory_copy(in->job, proto->ints, proto->n_ints * sizeof(int64_t))};
    }
}

static bool read_attribute(importer *in, scope *names, Onnx__Attribute *proto, attribute *attr)
{
    const char *name = keep(in, proto->name);
    int type = attribute_type(proto);
    if (proto->ref_attr_name && *proto->ref_attr_name)
        *attr = (attribute){name, ATTR_REFERENCE, .text = keep(in, proto->ref_attr_name)};
    else if (type == FLOAT)
        *attr = (attribute){name, ONNCC_ATTR_REAL, .real = proto->f};
    else if (type == INT)
        *attr = (attribute){name, ONNCC_ATTR_INT, .integer = proto->i};
    else if (type == STRING)
        *attr = (attribute){name, ONNCC_ATTR_TEXT, .text = keep_bytes(in, proto->s)};
    else if (type == TENSOR || type == SPARSE_TENSOR)
        *attr = (attribute){name, ATTR_TENSOR,
                            .tensor = read_constant(in, proto->t, proto->sparse_tensor)};
    else if (type == GRAPH && proto->g)
        *attr = (attribute){name, ATTR_GRAPH, .graph = read_graph(in, names, proto->g)};
    else
        attr->name = name, read_list(in, proto, type, attr);
    return attr->kind == ATTR_TENSOR ? attr->tensor != NULL
                                     : attr->kind != ATTR_GRAPH || attr->graph;
}

/* Nodes */

static bool declare_node(importer *in, scope *names, const Onnx__Node *proto, pending *entry)
{
    onncc_job *job = in->job;
    const op *kind = op_source(job, qualified(in, proto->domain, proto->op_type, proto->overload));
    onncc_values unresolved = {proto->n_input, NEW_ARRAY(job, onncc_value *, proto->n_input)};
    onncc_node *node = entry->node =
        node_new(names->graph, NULL, kind, unresolved, proto->n_output);
    node->opset = opset_of(in, proto->domain);
    const char *label = proto->name ? proto->name : "";
    for (size_t i = 0; !*label && i < proto->n_output; i++)
        label = proto->output[i];
    node->origins =
        origins_of(job, (onncc_origin){keep(in, label), keep(in, proto->op_type), node->opset});
    if (proto->n_attribute > MAX_ATTRIBUTES)
        return FAIL(job, MODEL_LIMIT, node, "it has more than %d attributes", MAX_ATTRIBUTES);
    bool valid = true;
    for (size_t i = 0; i < proto->n_output; i++)
        if (*proto->output[i])
            valid &= define(in, names, proto->output[i], node->outputs[i], entry);
    return valid;
}

static bool connect_node(importer *in, scope *names, const Onnx__Node *proto, pending *entry)
{
    names->current = entry;
    bool valid = true;
    for (size_t i = 0; i < proto->n_input; i++) {
        if (!*proto->input[i])
            continue;
        onncc_value *input = look_up(in, names, proto->input[i], entry->node);
        node_set_input(entry->node, i, input);
        valid &= input != NULL;
    }
    for (size_t i = 0; valid && i < proto->n_attribute; i++) {
        attribute attr = {0};
        valid = read_attribute(in, names, proto->attribute[i], &attr);
        if (valid)
            node_add_attribute(entry->node, attr);
    }
    return valid;
}

static void place(onncc_graph *graph, onncc_node *node)
{
    node->previous = graph->last;
    node->next = NULL;
    *(graph->last ? &graph->last->next : &graph->first) = node;
    graph->last = node;
}

/* Depth first without recursion. A file that is already in order keeps its order. */
static bool sort_nodes(importer *in, onncc_graph *graph, pending *entries, size_t count)
{
    graph->first = graph->last = NULL;
    for (size_t i = 0; i < count; i++) {
        for (pending *at = &entries[i]; at && at->state != PLACED;) {
            at->state = OPEN;
            if (at->visited_needs == at->needs.count) {
                place(graph, at->node);
                at->state = PLACED;
                at = at->opened_by;
                continue;
            }
            pending *need = at->needs.items[at->visited_needs++];
            if (need->state == OPEN)
                return FAIL(in->job, MODEL_INVALID, need->node,
                            "the graph has a cycle: this node depends on its own result");
            if (need->state == WAITING) {
                need->opened_by = at;
                at = need;
            }
        }
    }
    return true;
}

static bool read_nodes(importer *in, scope *names, Onnx__Node *const *protos, size_t count)
{
    if (in->job->module->node_count + count > MAX_NODES)
        return FAIL(in->job, MODEL_LIMIT, NULL, "the model has more than %d nodes", MAX_NODES);
    pending *entries = NEW_ARRAY(in->job, pending, count);
    bool valid = true;
    for (size_t i = 0; i < count; i++)
        valid &= declare_node(in, names, protos[i], &entries[i]);
    bool declared = valid;
    for (size_t i = 0; declared && i < count; i++)
        valid &= connect_node(in, names, protos[i], &entries[i]);
    return valid && sort_nodes(in, names->graph, entries, count);
}

static onncc_graph *finish_graph(importer *in, scope *names, char *const *results, size_t count)
{
    onncc_value **values = NEW_ARRAY(in->job, onncc_value *, count);
    names->current = NULL;
    for (size_t i = 0; i < count; i++)
        if (!(values[i] = look_up(in, names, results[i], NULL)))
            return NULL;
    graph_return(names->graph, (onncc_values){count, values});
    return names->graph;
}

/* Graphs */

static onncc_dtype declared_dtype(const Onnx__ValueInfo *proto)
{
    const Onnx__TensorType *declared = proto->type ? proto->type->tensor_type : NULL;
    return declared && dtype_name((onncc_dtype)declared->elem_type)
               ? (onncc_dtype)declared->elem_type
               : ONNCC_UNTYPED;
}

static bool read_input(importer *in, scope *names, const Onnx__ValueInfo *proto)
{
    const Onnx__TensorType *declared = proto->type ? proto->type->tensor_type : NULL;
    onncc_value *input = graph_add_input(names->graph, &(onncc_type){.rank = UNKNOWN_RANK}, NULL);
    input->type.dtype = declared_dtype(proto);
    if (declared && input->type.dtype && declared->shape) {
        if (declared->shape->n_dim > ONNCC_MAX_RANK)
            return FAIL(in->job, MODEL_LIMIT, NULL, "the input \"%s\" has more than %d dimensions",
                        keep(in, proto->name), ONNCC_MAX_RANK);
        input->type.rank = (int)declared->shape->n_dim;
        input->dim_names = NEW_ARRAY(in->job, const char *, ONNCC_MAX_RANK);
        for (int axis = 0; axis < input->type.rank; axis++) {
            const Onnx__Dimension *dim = declared->shape->dim[axis];
            bool known = dim->has_dim_value && dim->dim_value >= 0;
            input->type.dims[axis] = known ? dim->dim_value : UNKNOWN_DIM;
            if (!known && dim->dim_param && *dim->dim_param && !text_equal(dim->dim_param, "?"))
                input->dim_names[axis] = keep(in, dim->dim_param);
        }
    }
    return define(in, names, proto->name, input, NULL);
}

static bool read_initializers(importer *in, scope *names, const Onnx__Graph *proto)
{
    for (size_t i = 0; i < proto->n_initializer; i++) {
        onncc_value *constant = read_constant(in, proto->initializer[i], NULL);
        if (!constant || !define(in, names, proto->initializer[i]->name, constant, NULL))
            return false;
    }
    for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
        Onnx__SparseTensor *sparse = proto->sparse_initializer[i];
        onncc_value *constant = read_constant(in, NULL, sparse);
        if (!constant || !define(in, names, sparse->values->name, constant, NULL))
            return false;
    }
    return true;
}

static onncc_graph *read_graph(importer *in, scope *outer, Onnx__Graph *proto)
{
    scope names = {.outer = outer, .graph = graph_new(in->job)};
    if (!read_initializers(in, &names, proto))
        return NULL;
    for (size_t i = 0; i < proto->n_input; i++) {
        const definition *known = table_get(&names.names, keep(in, proto->input[i]->name));
        /* Before IR version 4, every initializer had to be listed as an input too. */
        if (!(known && known->value->constant) && !read_input(in, &names, proto->input[i]))
            return NULL;
    }
    if (!read_nodes(in, &names, proto->node, proto->n_node))
        return NULL;
    char **results = NEW_ARRAY(in->job, char *, proto->n_output);
    for (size_t i = 0; i < proto->n_output; i++)
        results[i] = proto->output[i]->name;
    return finish_graph(in, &names, results, proto->n_output);
}

static bool read_function(importer *in, const Onnx__Function *proto)
{
    in->opsets = read_opsets(in, proto->opset_import, proto->n_opset_import);
    function *made = NEW(in->job, function);
    made->name = qualified(in, proto->domain, proto->name, proto->overload);
    scope names = {.graph = graph_new(in->job)};
    for (size_t i = 0; i < proto->n_input; i++)
        if (!define(in, &names, proto->input[i],
                    graph_add_input(names.graph, &(onncc_type){0}, NULL), NULL))
            return false;
    for (size_t i = 0; i < proto->n_attribute_proto && i < MAX_ATTRIBUTES; i++) {
        attribute attr = {0};
        if (!read_attribute(in, NULL, proto->attribute_proto[i], &attr))
            return false;
        PUSH(in->job, &made->defaults, attr);
    }
    if (!read_nodes(in, &names, proto->node, proto->n_node) ||
        !(made->body = finish_graph(in, &names, proto->output, proto->n_output)))
        return false;
    module_add_function(in->job, made);
    return true;
}

static bool read_model(importer *in, const Onnx__Model *proto)
{
    module *ir = in->job->module;
    if (!proto->graph)
        return FAIL(in->job, FILE_NOT_A_MODEL, NULL,
                    "%s holds no graph: it is truncated, or not an ONNX model", in->path);
    in->opsets = in->model_opsets = read_opsets(in, proto->opset_import, proto->n_opset_import);
    if (!(ir->graph = read_graph(in, NULL, proto->graph)))
        return false;
    if (proto->graph->n_output == 0)
        return FAIL(in->job, MODEL_INVALID, NULL, "the model has no outputs");
    for (size_t i = 0; i < proto->graph->n_output; i++)
        PUSH(in->job, &ir->ports,
             (output_port){keep(in, proto->graph->output[i]->name),
                           .declared = declared_dtype(proto->graph->output[i])});
    for (size_t i = 0; i < ir->graph->inputs.count; i++)
        PUSH(in->job, &ir->input_numbers, i);
    for (size_t i = 0; i < proto->n_functions; i++)
        if (!read_function(in, proto->functions[i]))
            return false;
    return true;
}

bool import_onnx(onncc_job *job, const char *path, blob *file)
{
    Onnx__Model *proto = wire_unpack(job, &onnx__model__descriptor, file, path);
    blob_release(job, file);
    if (!proto)
        return false;
    bool read = read_model(&(importer){.job = job, .path = path}, proto);
    onnx__model__free_unpacked(proto, NULL);
    return read;
}
