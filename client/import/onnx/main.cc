// memplan-import-onnx [--external GLOB | --persistent GLOB]... [--elements] [--in-place]
// [--fuse-qdq] [--dim NAME=N]... < model > graph. See docs/onnx.md.
#include "client/import/graph.h"
#include "client/import/kinds.h"
#include "client/import/onnx/defaults.h"
#include "client/import/onnx/qdq.h"
#include "client/import/onnx/reader.h"
#include "client/import/onnx/sizer.h"
#include "client/import/program.h"

#include <algorithm>

namespace importer
{
namespace
{

bool is_reshape(const Node &node)
{
    return node.domain.empty() && is_among(node.op, " Flatten Identity Reshape Squeeze Unsqueeze ");
}

// How many of the node's first inputs it reads only at the element that it is about to write.
size_t count_overwritable(const Node &node)
{
    if (!node.domain.empty() || node.outputs.size() != 1)
        return 0;
    if (is_among(node.op, " Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater "
                          "GreaterOrEqual Less LessOrEqual Mod Mul Or Pow PRelu Sub Where Xor "))
        return node.inputs.size();
    // A kernel that works through more inputs pair by pair writes before it has read them all.
    if (is_among(node.op, " Max Mean Min Sum "))
        return node.inputs.size() <= 2 ? node.inputs.size() : 0;
    return is_among(node.op,
                    " Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization BitCast BitwiseNot "
                    "Cast CastLike Ceil Celu Clip Cos Cosh Dropout Elu Erf Exp Floor Gelu "
                    "HardSigmoid HardSwish LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu "
                    "Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh "
                    "ThresholdedRelu ");
}

class Builder
{
  public:
    Builder(const Model &source, const Sizer &sizes, const GivenKinds &given)
        : model(source), sizer(sizes), kinds(given)
    {
    }

    Graph build(bool in_place, const Replacements &fused)
    {
        for (const TensorIndex input : model.graph.inputs) {
            add_tensor(input, Kind::input);
            describe(input);
        }
        // A node that makes only weights, or is fused away, keeps its step, so that node i is step
        // i + 1.
        for (const Node &stored : model.graph.nodes) {
            const auto replacement = fused.find(&stored);
            const Node &node = replacement == fused.end() ? stored : replacement->second;
            graph.ops.push_back(make_op(node));
            if (in_place && !node.outputs.empty())
                share_bytes(node, graph.ops.back());
        }
        for (const TensorIndex output : model.graph.outputs) {
            if (!places.count(output))
                continue;
            describe(output);
            Kind &kind = planned(output).kind;
            kind =
                kind == Kind::input || kind == Kind::persistent ? Kind::persistent : Kind::output;
        }
        kinds.apply(graph);
        return std::move(graph);
    }

  private:
    Tensor &planned(TensorIndex tensor)
    {
        return graph.tensors[places.at(tensor)];
    }

    uint64_t element_size(TensorIndex tensor) const
    {
        return static_cast<uint64_t>(std::max(element_bits(sizer[tensor].value.type) / 8, 1));
    }

    // A workspace may hold a tensor of any of the node's bodies, at any depth.
    uint64_t widest_in_bodies(const Node &node) const
    {
        uint64_t widest = 1;
        for (const auto &[name, attribute] : node.attributes) {
            if (!attribute.body)
                continue;
            for (const TensorIndex input : attribute.body->inputs)
                widest = std::max(widest, element_size(input));
            for (const Node &inner : attribute.body->nodes) {
                widest = std::max(widest, widest_in_bodies(inner));
                for (const TensorIndex output : inner.outputs)
                    if (output != omitted && sizer[output].size)
                        widest = std::max(widest, element_size(output));
            }
        }
        return widest;
    }

    std::string add_tensor(TensorIndex tensor, Kind kind)
    {
        places[tensor] = graph.tensors.size();
        graph.tensors.push_back(
            {tensor_ids.take(model.tensors[tensor].name, "tensor" + std::to_string(tensor)),
             static_cast<uint64_t>(sizer[tensor].size.value_or(0)), kind});
        planned(tensor).element_size = element_size(tensor);
        return graph.tensors.back().id;
    }

    void describe(TensorIndex tensor)
    {
        const Finding &finding = sizer[tensor];
        if (!element_bits(finding.value.type))
            return;
        Elements &elements = planned(tensor).elements;
        elements.type = element_name(finding.value.type);
        if (finding.value.has_full_shape())
            elements.shape = finding.value.shape;
    }

    Op make_op(const Node &node)
    {
        const std::string number = std::to_string(graph.ops.size());
        Op op = {
            op_ids.take(node.name.empty() ? node.op + '_' + number : node.name, "node" + number)};
        for (const TensorIndex tensor : node.reads)
            if (places.count(tensor))
                op.inputs.push_back(planned(tensor).id);
        for (const TensorIndex tensor : node.outputs)
            if (tensor != omitted && sizer[tensor].size)
                op.outputs.push_back(add_tensor(tensor, Kind::temporary));
        for (const int64_t size : sizer.workspaces(node))
            op.workspaces.push_back(static_cast<uint64_t>(size));
        if (!op.workspaces.empty())
            op.element_size = widest_in_bodies(node);
        op.type = node.op;
        return op;
    }

    // Equal counts also rule out an input that is broadcast.
    bool match(TensorIndex a, TensorIndex b) const
    {
        if (!places.count(a) || !places.count(b) || sizer[a].size != sizer[b].size)
            return false;
        // The caller keeps state, or writes to it between runs, so it has bytes of its own.
        if (kinds.of(graph.tensors[places.at(a)].id) || kinds.of(graph.tensors[places.at(b)].id))
            return false;
        const Value &first = sizer[a].value, &second = sizer[b].value;
        return first.bytes() == sizer[a].size && second.bytes() == sizer[b].size &&
               element_bits(first.type) == element_bits(second.type);
    }

    void share_bytes(const Node &node, Op &op)
    {
        const TensorIndex output = node.outputs[0];
        if (is_reshape(node) && !node.inputs.empty() && match(output, node.inputs[0])) {
            planned(output).view_of = planned(node.inputs[0]).id;
            // It starts where its base does, whose elements are as wide.
            planned(output).element_size = 1;
        }
        std::unordered_set<TensorIndex> offered;
        const size_t count = std::min(count_overwritable(node), node.inputs.size());
        for (size_t i = 0; i < count; i++) {
            const TensorIndex input = node.inputs[i];
            // A length that depends on data may turn out to be 1, and be broadcast after all.
            if (!match(output, input) || (count > 1 && sizer[input].lineage.follows_most))
                continue;
            if (offered.insert(input).second)
                op.in_place.emplace_back(planned(output).id, planned(input).id);
        }
    }

    const Model &model;
    const Sizer &sizer;
    const GivenKinds &kinds;
    Graph graph;
    Ids tensor_ids, op_ids;
    // Where each planned tensor is in graph.tensors.
    std::unordered_map<TensorIndex, size_t> places;
};

// Exporters of decoders name the cache "past..." where it goes in and "present..." where it comes
// out.
void note_cache(const Graph &graph)
{
    const auto has = [&](Kind kind, const char *start) {
        return std::any_of(graph.tensors.begin(), graph.tensors.end(), [&](const Tensor &tensor) {
            return tensor.kind == kind && tensor.id.rfind(start, 0) == 0;
        });
    };
    if (has(Kind::input, "past") && has(Kind::output, "present"))
        note(
            "the past and present tensors may share bytes, so copying one to the other can destroy "
            "the cache; give --external or --persistent for 'past*' and 'present*'");
}

// Its kernel makes the new cache as long as this input says, even beyond the tokens that it has.
void note_open_total(const Model &model, const Sizer &sizer)
{
    constexpr size_t total = 6;
    for (const Node &node : model.graph.nodes) {
        if (node.op != "GroupQueryAttention" || node.inputs.size() <= total ||
            node.inputs[total] == omitted)
            continue;
        const Finding &length = sizer[node.inputs[total]];
        if (length.value.contents && !length.variation.contents)
            continue;
        note("the cache of " + node.describe() + " has room for the past and the new tokens; " +
             quote(model.tensors[node.inputs[total]].name) + " must not be more than their sum");
        return;
    }
}

void import_model(std::string_view file, const Arguments &given)
{
    Arguments arguments = given;
    const GivenKinds kinds(arguments);
    bool in_place = false, fuses = false, wants_elements = false;
    Arguments settings;
    for (size_t i = 0; i < arguments.size(); i++) {
        if (arguments[i] == "--in-place")
            in_place = true;
        else if (arguments[i] == "--fuse-qdq")
            fuses = true;
        else if (arguments[i] == "--elements")
            wants_elements = true;
        else if (arguments[i] == "--dim" && i + 1 < arguments.size())
            settings.push_back(arguments[++i]);
        else
            throw Refusal("the ONNX importer does not take " + quote(arguments[i]));
    }
    Model model = read_model(file);
    plan_overridden_defaults(model, settings);
    const Sizer sizer(model, GivenDims(settings, model));
    Replacements fused = fuse_qdq(model, sizer);
    if (fuses && fused.empty())
        note("--fuse-qdq finds nothing to fuse in this model");
    if (!fuses && !fused.empty()) {
        note("the floats between DequantizeLinear and QuantizeLinear are planned too; if the "
             "runtime has integer kernels, give --fuse-qdq");
        fused.clear();
    }
    const Graph graph = Builder(model, sizer, kinds).build(in_place, fused);
    note_cache(graph);
    note_open_total(model, sizer);
    print_graph(graph);
    if (wants_elements)
        print_elements(graph);
}

} // namespace
} // namespace importer

int main(int argc, char **argv)
{
    return importer::run(argc, argv, importer::import_model);
}
