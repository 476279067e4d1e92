// The shape rules of ONNX's own operators. layers.cc has the longer ones.
#include "client/import/onnx/rules.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace importer
{
namespace
{

int type_attribute(const Call &call, std::string_view name, int fallback)
{
    const int64_t type = call.node.whole(name, 0);
    require(type >= 0 && type <= INT32_MAX, "it names no element type");
    return type ? static_cast<int>(type) : fallback;
}

Dims lengths(const Dims &dims)
{
    for (const int64_t dim : dims)
        require(dim >= 0, "an axis would have a negative length");
    return dims;
}

Values infer_bitwise(const Call &call)
{
    return call.result(broadcast(call.shape(0), call.shape(1)));
}

// The specification stretches only the slope, and ONNX Runtime the input too.
Values infer_prelu(const Call &call)
{
    return call.node.opset < 7 ? infer_same(call) : infer_bitwise(call);
}

// ONNX Runtime passes over an empty input, whatever its other axes are.
Values infer_concat(const Call &call)
{
    size_t model = 0;
    for (size_t i = call.inputs.size(); i-- > 0;)
        if (count_elements(call.shape(i)) > 0)
            model = i;
    Dims shape = call.shape(model);
    require(call.node.opset < 4 || call.node.find("axis"), "attribute axis is missing");
    const size_t axis = to_axis(call.node.whole("axis", 1), shape.size());
    int64_t total = 0;
    for (size_t i = 0; i < call.inputs.size(); i++) {
        Dims part = call.shape(i);
        require(part.size() == shape.size(), "its inputs differ in their number of axes");
        total = add(total, std::exchange(part[axis], shape[axis]));
        if (part != shape && count_elements(call.shape(i)) > 0)
            throw Misfit(show(shape) + " and " + show(call.shape(i)) + " cannot be joined");
    }
    shape[axis] = total;
    return call.result(shape);
}

Values infer_comparison(const Call &call)
{
    return {{element::boolean, broadcast(call.shape(0), call.shape(1))}};
}

Values infer_cast(const Call &call)
{
    return {{type_attribute(call, "to", element::unknown), call.shape(0)}};
}

Values infer_quantize(const Call &call)
{
    const int type = call.has(2) ? call.value(2).type : element::uint8;
    return {{type_attribute(call, "output_dtype", type), call.shape(0)}};
}

Values infer_like_scale(const Call &call)
{
    return {{type_attribute(call, "output_dtype", call.value(1).type), call.shape(0)}};
}

Values infer_constant(const Call &call)
{
    for (const auto &[name, attribute] : call.node.attributes)
        if (name.rfind("value", 0) == 0 || name == "sparse_value")
            return {attribute.literal};
    throw Misfit("it has no value");
}

Values infer_constant_of_shape(const Call &call)
{
    const Attribute *value = call.node.find("value");
    const int type = value ? value->literal.type : element::float32;
    return {{type, listed_shape(call, 0)}};
}

Values infer_shape(const Call &call)
{
    return {{element::int64, Dims{static_cast<int64_t>(shape_part(call).size())}}};
}

Values infer_non_zero(const Call &call)
{
    int64_t count = unknown_dim;
    if (const auto &contents = call.value(0).contents)
        count = std::count_if(contents->begin(), contents->end(), as_real);
    const auto rank = static_cast<int64_t>(call.shape(0).size());
    return {{element::int64, Dims{std::max<int64_t>(rank, 1), count}}};
}

Values infer_one_hot(const Call &call)
{
    Dims shape = call.shape(0);
    const size_t axis = to_axis(call.node.whole("axis", -1), shape.size() + 1);
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis),
                 call.value(1).contents ? as_whole(call.scalar(1)) : unknown_dim);
    return {{call.value(2).type, shape}};
}

Values infer_non_max_suppression(const Call & /*call*/)
{
    return {{element::int64, Dims{unknown_dim, 3}}};
}

Values infer_compress(const Call &call)
{
    Dims shape = call.node.find("axis") ? call.shape(0) : Dims(1);
    shape[to_axis(call.node.whole("axis", 0), shape.size())] = unknown_dim;
    return call.result(shape);
}

Values infer_range(const Call &call)
{
    if (!call.value(0).contents || !call.value(1).contents || !call.value(2).contents)
        return call.result({unknown_dim});
    const Number start = call.scalar(0), limit = call.scalar(1), delta = call.scalar(2);
    require(as_real(delta) != 0, "its delta is 0");
    int64_t count = 0;
    if (std::holds_alternative<double>(delta)) {
        // ONNX Runtime rounds the span to the inputs' type, which may add an element.
        const double span = as_real(limit) - as_real(start);
        const double rounded = as_real(convert(span, call.value(0).type));
        count = as_whole(std::ceil(std::max(span / as_real(delta), rounded / as_real(delta))));
    } else {
        const int64_t sign = as_whole(delta) < 0 ? -1 : 1;
        count = divide_up(multiply(subtract(as_whole(limit), as_whole(start)), sign),
                          multiply(as_whole(delta), sign));
    }
    return call.result({std::max<int64_t>(count, 0)});
}

Values infer_reshape(const Call &call)
{
    if (call.has(1) && !call.value(1).contents)
        return call.result(listed_shape(call, 1));
    const Dims &from = call.shape(0);
    const Dims asked = call.list("shape", 1);
    Dims shape = asked;
    for (size_t i = 0; i < shape.size() && i < from.size(); i++)
        if (shape[i] == 0 && !call.node.whole("allowzero", 0))
            shape[i] = from[i];
    if (const auto rest = std::find(shape.begin(), shape.end(), -1); rest != shape.end()) {
        *rest = 1;
        *rest = count_elements(from) / std::max<int64_t>(count_elements(lengths(shape)), 1);
    }
    if (count_elements(lengths(shape)) != count_elements(from))
        throw Misfit(show(from) + " cannot be reshaped to " + show(asked));
    return call.result(shape);
}

Values infer_squeeze(const Call &call)
{
    Dims shape = call.shape(0);
    const Dims axes = call.list("axes", 1);
    for (const int64_t axis : axes) {
        require(call.shape(0)[to_axis(axis, shape.size())] == 1, "it squeezes an axis above 1");
        shape[to_axis(axis, shape.size())] = unknown_dim;
    }
    const int64_t dropped = axes.empty() ? 1 : unknown_dim;
    shape.erase(std::remove(shape.begin(), shape.end(), dropped), shape.end());
    return call.result(shape);
}

Values infer_slice(const Call &call)
{
    Dims shape;
    try {
        for (const Stride &stride : slice_strides(call))
            shape.push_back(stride.count);
    } catch (const NeedsContents &) {
        shape = call.shape(0);
        const bool knows_axes = call.has(3) && call.value(3).contents;
        for (const int64_t axis : knows_axes ? call.wholes(3) : first_axes(shape.size()))
            shape[to_axis(axis, shape.size())] = unknown_dim;
    }
    return call.result(shape);
}

Values infer_split(const Call &call)
{
    Dims shape = call.shape(0);
    const size_t axis = to_axis(call.node.whole("axis", 0), shape.size());
    const auto count = static_cast<int64_t>(call.node.outputs.size());
    require(count > 0 && call.node.whole("num_outputs", count) == count,
            "num_outputs is not the number of its outputs");
    Dims parts = call.list("split", 1);
    if (parts.empty()) {
        parts.assign(call.node.outputs.size(), divide_up(shape[axis], count));
        parts.back() = shape[axis] - multiply(parts[0], count - 1);
    }
    Values outputs;
    int64_t total = 0;
    for (const int64_t part : lengths(parts)) {
        total = add(total, part);
        shape[axis] = part;
        outputs.push_back({call.value(0).type, shape});
    }
    require(total == call.shape(0)[axis], "its parts do not add up to its input");
    return outputs;
}

Values infer_pad(const Call &call)
{
    Dims shape = call.shape(0);
    const Dims pads = call.list("pads", 1), axes = call.list("axes", 3, first_axes(shape.size()));
    require(pads.size() == 2 * axes.size(), "it needs two pads for each axis");
    for (size_t i = 0; i < axes.size(); i++) {
        int64_t &dim = shape[to_axis(axes[i], shape.size())];
        dim = add(dim, add(pads[i], pads[axes.size() + i]));
    }
    return call.result(lengths(shape));
}

Values infer_center_crop_pad(const Call &call)
{
    Dims shape = call.shape(0);
    const Dims sizes = call.wholes(1), axes = call.node.wholes("axes", first_axes(shape.size()));
    require(sizes.size() == axes.size(), "it needs one size for each axis");
    for (size_t i = 0; i < axes.size(); i++)
        shape[to_axis(axes[i], shape.size())] = sizes[i];
    return call.result(lengths(shape));
}

Dims reduce(const Call &call, const Dims &axes, bool takes_all)
{
    const Dims &from = call.shape(0);
    std::vector<bool> reduced(from.size(), takes_all);
    for (const int64_t axis : from.empty() ? Dims{} : axes)
        reduced[to_axis(axis, from.size())] = true;
    Dims shape;
    for (size_t i = 0; i < from.size(); i++)
        if (!reduced[i] || call.node.whole("keepdims", 1))
            shape.push_back(reduced[i] ? 1 : from[i]);
    return shape;
}

Values infer_reduction(const Call &call)
{
    Dims axes = call.list("axes", 1);
    const bool names_none = axes.empty();
    const Dims shape =
        reduce(call, axes, names_none && !call.node.whole("noop_with_empty_axes", 0));
    if (count_elements(call.shape(0)) > 0)
        return call.result(shape);
    // Of an empty input, ONNX Runtime heeds neither negative axes nor noop_with_empty_axes.
    axes.erase(std::remove_if(axes.begin(), axes.end(), [](int64_t axis) { return axis < 0; }),
               axes.end());
    const Dims other = reduce(call, axes, names_none);
    return call.result(count_elements(other) > count_elements(shape) ? other : shape);
}

} // namespace

Dims listed_shape(const Call &call, size_t input)
{
    if (call.value(input).contents)
        return lengths(call.wholes(input));
    const auto rank = static_cast<size_t>(count_elements(call.shape(input)));
    require(rank <= most_axes, "it has over 64 axes");
    Dims open(rank, unknown_dim);
    return open;
}

const RuleTable standard_rules = {
    {" BitwiseNot CumProd Gelu GroupNormalization Identity MeanVarianceNormalization Mish "
     "RotaryEmbedding Swish TensorScatter ",
     infer_same},
    {" BitwiseAnd BitwiseOr BitwiseXor ", infer_bitwise},
    {" GreaterOrEqual LessOrEqual ", infer_comparison},
    {" BitCast Cast ", infer_cast},
    {" QuantizeLinear ", infer_quantize},
    {" DequantizeLinear RMSNormalization ", infer_like_scale},
    {" Constant ", infer_constant},
    {" ConstantOfShape ", infer_constant_of_shape},
    {" Shape ", infer_shape},
    {" NonZero ", infer_non_zero},
    {" OneHot ", infer_one_hot},
    {" NonMaxSuppression ", infer_non_max_suppression},
    {" Compress ", infer_compress},
    {" Range ", infer_range},
    {" Reshape ", infer_reshape},
    {" Squeeze ", infer_squeeze},
    {" Slice ", infer_slice},
    {" Split ", infer_split},
    {" Pad ", infer_pad},
    {" CenterCropPad ", infer_center_crop_pad},
    {" ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
     "ReduceProd ReduceSum ReduceSumSquare ",
     infer_reduction},
    {" AveragePool LpPool MaxPool ", infer_pool},
    {" ConvTranspose ", infer_conv_transpose},
    {" PRelu ", infer_prelu},
    {" Concat ", infer_concat},
    {" Resize Upsample ", infer_resize},
    {" GridSample ", infer_grid_sample},
    {" AffineGrid ", infer_affine_grid},
    {" Col2Im ", infer_col2im},
    {" Attention ", infer_attention},
    {" LinearAttention ", infer_linear_attention},
    {" CausalConvWithState ", infer_causal_conv},
    {" LayerNormalization ", infer_layer_normalization},
    {" Einsum ", infer_einsum},
    {" DFT ", infer_dft},
    {" STFT ", infer_stft},
};

} // namespace importer
