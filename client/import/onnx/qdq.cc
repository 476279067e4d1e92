#include "client/import/onnx/qdq.h"

#include <algorithm>
#include <cfloat>
#include <unordered_set>

namespace importer
{
namespace
{

constexpr int int8_type = 3;
constexpr size_t every = SIZE_MAX;

enum class Family {
    moves,    // only moves or picks elements, so the same scale must come in and go out
    computes, // has a kernel that takes one scale for each tensor
    product,  // its second input may have a scale for each channel, and its third is a bias
    ranks     // gives indexes
};

struct Kernel {
    std::string_view ops;
    Family family;
    size_t first, count; // the inputs that must be dequantised
    bool may_give_floats = false;
};

constexpr Kernel kernels[] = {
    {" DepthToSpace Expand Flatten Gather GatherElements MaxPool ReduceMax ReduceMin Reshape "
     "Resize "
     "Slice Split Squeeze Tile Transpose Unsqueeze ",
     Family::moves, 0, 1},
    {" Add AveragePool Concat GlobalAveragePool LeakyRelu Mul Sigmoid Softmax ", Family::computes,
     0, every},
    {" Where ", Family::computes, 1, every},
    {" Conv ", Family::product, 0, every},
    {" Gemm MatMul ", Family::product, 0, every, true},
    {" ArgMax ", Family::ranks, 0, 1, true},
};

const Kernel *find_kernel(const Node &node)
{
    for (const Kernel &kernel : kernels)
        if (node.domain.empty() && is_among(node.op, kernel.ops))
            return &kernel;
    return nullptr;
}

TensorIndex input_at(const Node &node, size_t place)
{
    return place < node.inputs.size() ? node.inputs[place] : omitted;
}

double real_attribute(const Node &node, std::string_view name, double fallback)
{
    const Attribute *found = node.find(name);
    const bool is_given = found && found->literal.contents && found->literal.contents->size() == 1;
    return is_given ? as_real(found->literal.contents->front()) : fallback;
}

bool has_fit_attributes(const Node &node)
{
    if (node.is("Gemm"))
        return real_attribute(node, "alpha", 1) == 1 &&
               (input_at(node, 2) == omitted || real_attribute(node, "beta", 1) == 1);
    if (node.is("Resize"))
        return node.text("mode", "nearest") == "nearest";
    return !node.is("MaxPool") || node.opset >= 12;
}

// The nodes around an operator that go into its kernel.
struct Group {
    // Null for weights or a bias of floats, which the runtime quantises as it loads the model.
    std::vector<const Node *> dequantizers;
    std::vector<const Node *> quantizers, activations;
};

class Fuser
{
  public:
    Fuser(const Model &source, const Sizer &sizes)
        : model(source), sizer(sizes), uses(source.tensors.size())
    {
        for (const Node &node : model.graph.nodes) {
            for (const TensorIndex tensor : node.reads) {
                uses[tensor].count++;
                uses[tensor].reader = &node;
            }
            for (const TensorIndex tensor : node.outputs)
                if (tensor != omitted)
                    uses[tensor].producer = &node;
        }
        for (const TensorIndex tensor : model.graph.outputs) {
            uses[tensor].count++;
            uses[tensor].reader = nullptr;
        }
    }

    Replacements run()
    {
        for (const Node &node : model.graph.nodes) {
            const Kernel *kernel = find_kernel(node);
            Group group;
            if (!kernel || node.outputs.empty() || node.outputs[0] == omitted ||
                !sizer[node.outputs[0]].size || !has_fit_attributes(node) ||
                !find_dequantizers(node, *kernel, group))
                continue;
            const bool is_quantized =
                kernel->family != Family::ranks && find_quantizers(node, group);
            if ((is_quantized || kernel->may_give_floats) && types_agree(*kernel, group) &&
                scales_agree(*kernel, group))
                fuse(node, *kernel, group);
        }
        return std::move(replacements);
    }

  private:
    struct Use {
        size_t count = 0; // of readers that need it as it is; the caller is one
        const Node *producer = nullptr, *reader = nullptr;
    };

    bool is_weight(TensorIndex tensor) const
    {
        return tensor == omitted || sizer[tensor].lineage.is_weight;
    }

    bool is_stored_floats(TensorIndex tensor) const
    {
        return tensor != omitted && model.tensors[tensor].is_initializer && is_weight(tensor) &&
               sizer[tensor].value.type == element::float32;
    }

    // Whether it is this one of the two operators, on floats and with a fixed scale.
    bool is_converter(const Node *node, std::string_view op) const
    {
        return node && node->op == op &&
               (node->domain.empty() || node->domain == "com.microsoft") &&
               input_at(*node, 0) != omitted && input_at(*node, 1) != omitted &&
               node->outputs.size() == 1 && node->outputs[0] != omitted &&
               is_weight(node->inputs[1]) && is_weight(input_at(*node, 2)) &&
               sizer[node->inputs[1]].value.type == element::float32 &&
               node->whole("block_size", 0) == 0;
    }

    bool has_one_scale(const Node &converter) const
    {
        const std::optional<Dims> &shape = sizer[converter.inputs[1]].value.shape;
        return shape && (shape->empty() || *shape == Dims{1});
    }

    std::optional<double> scalar(TensorIndex tensor, double if_omitted) const
    {
        if (tensor == omitted)
            return if_omitted;
        const std::optional<Numbers> &contents = sizer[tensor].value.contents;
        if (!is_weight(tensor) || !contents || contents->size() != 1)
            return std::nullopt;
        return as_real(contents->front());
    }

    const Node *only_reader(TensorIndex tensor) const
    {
        return tensor != omitted && uses[tensor].count == 1 ? uses[tensor].reader : nullptr;
    }

    bool find_dequantizers(const Node &node, const Kernel &kernel, Group &group) const
    {
        for (size_t i = kernel.first; i < node.inputs.size() && i - kernel.first < kernel.count;
             i++) {
            const bool is_parameter = kernel.family == Family::product && i > 0;
            if (node.inputs[i] == omitted && is_parameter && i + 1 == node.inputs.size())
                break;
            const Node *producer =
                node.inputs[i] == omitted ? nullptr : uses[node.inputs[i]].producer;
            if (is_parameter && !node.is("MatMul") && is_stored_floats(node.inputs[i])) {
                group.dequantizers.push_back(nullptr);
                continue;
            }
            if (!is_converter(producer, "DequantizeLinear") ||
                !(is_parameter || has_one_scale(*producer)))
                return false;
            group.dequantizers.push_back(producer);
        }
        return group.dequantizers.size() > (kernel.family == Family::product ? 1U : 0U);
    }

    // A Relu or a Clip does nothing if the quantiser's own range lies within its bounds.
    bool is_redundant(const Node &activation, const Node &quantizer) const
    {
        std::optional<double> low = 0, high = DBL_MAX;
        if (activation.is("Clip")) {
            low = scalar(input_at(activation, 1), real_attribute(activation, "min", -DBL_MAX));
            high = scalar(input_at(activation, 2), real_attribute(activation, "max", DBL_MAX));
        }
        const auto scale = scalar(quantizer.inputs[1], 0), zero = scalar(input_at(quantizer, 2), 0);
        if (!low || !high || !scale || !zero || *scale <= 0)
            return false;
        const double least = sizer[quantizer.outputs[0]].value.type == int8_type ? -128 : 0;
        // ONNX Runtime compares these in single precision.
        const auto level = [&](double step) { return static_cast<float>(*scale * (step - *zero)); };
        return *low - level(least) <= FLT_EPSILON && level(least + 255) - *high <= FLT_EPSILON;
    }

    // Leaves the group as it was unless each output goes to one quantiser and nowhere else.
    bool find_quantizers(const Node &node, Group &group) const
    {
        std::vector<const Node *> quantizers, activations;
        for (TensorIndex floats : node.outputs) {
            const Node *next = only_reader(floats), *activation = nullptr;
            if (next && (next->is("Relu") || next->is("Clip")) && input_at(*next, 0) == floats &&
                next->outputs.size() == 1) {
                activation = activations.emplace_back(next);
                floats = next->outputs[0];
                next = only_reader(floats);
            }
            if (!is_converter(next, "QuantizeLinear") || next->inputs[0] != floats ||
                !has_one_scale(*next) || (activation && !is_redundant(*activation, *next)))
                return false;
            quantizers.push_back(next);
        }
        group.quantizers = std::move(quantizers);
        group.activations = std::move(activations);
        return true;
    }

    bool types_agree(const Kernel &kernel, const Group &group) const
    {
        const auto type_at = [&](size_t i) {
            return sizer[group.dequantizers[i]->inputs[0]].value.type;
        };
        const int type = type_at(0);
        bool agree = type == element::uint8 || type == int8_type;
        for (size_t i = 1; i < group.dequantizers.size(); i++) {
            if (!group.dequantizers[i])
                agree &= !group.quantizers.empty();
            else if (kernel.family != Family::product)
                agree &= type_at(i) == type;
            else if (i == 1)
                agree &= type_at(i) == type || type_at(i) == int8_type;
            else
                agree &= type_at(i) == element::int32;
        }
        for (const Node *quantizer : group.quantizers)
            agree &= sizer[quantizer->outputs[0]].value.type == type;
        return agree;
    }

    bool scales_agree(const Kernel &kernel, const Group &group) const
    {
        if (kernel.family != Family::moves && kernel.family != Family::ranks)
            return true;
        const Node &source = *group.dequantizers[0];
        const auto scale = scalar(source.inputs[1], 0), zero = scalar(input_at(source, 2), 0);
        return scale && zero && *scale > 0 &&
               std::all_of(group.quantizers.begin(), group.quantizers.end(), [&](const Node *to) {
                   return scalar(to->inputs[1], 0) == scale && scalar(input_at(*to, 2), 0) == zero;
               });
    }

    void absorb(const Node &node)
    {
        Node &rest = replacements[&node] = node;
        rest.inputs = rest.reads = rest.outputs = {};
    }

    void fuse(const Node &node, const Kernel &kernel, const Group &group)
    {
        Node fused = node;
        for (size_t i = 0; i < group.dequantizers.size(); i++)
            if (group.dequantizers[i])
                fused.inputs[kernel.first + i] = group.dequantizers[i]->inputs[0];
        fused.reads.clear();
        std::unordered_set<TensorIndex> read;
        for (const TensorIndex tensor : fused.inputs)
            if (tensor != omitted && read.insert(tensor).second)
                fused.reads.push_back(tensor);
        // Floats stay for as long as anything that is not fused reads them.
        for (const TensorIndex tensor : node.reads)
            if (!read.count(tensor) && --uses[tensor].count == 0 && uses[tensor].producer)
                absorb(*uses[tensor].producer);
        for (size_t i = 0; i < group.quantizers.size(); i++) {
            fused.outputs[i] = group.quantizers[i]->outputs[0];
            absorb(*group.quantizers[i]);
        }
        for (const Node *activation : group.activations)
            absorb(*activation);
        replacements[&node] = std::move(fused);
    }

    const Model &model;
    const Sizer &sizer;
    std::vector<Use> uses;
    Replacements replacements;
};

} // namespace

Replacements fuse_qdq(const Model &model, const Sizer &sizer)
{
    return Fuser(model, sizer).run();
}

} // namespace importer
