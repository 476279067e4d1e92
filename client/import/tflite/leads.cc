// Each of these kernels writes its output in order, an element after the reads that it needs. When
// element j begins, j elements are written, and they must all end below the lowest that it reads.
// So the lead is the greatest j - lowest(j).
#include "client/import/tflite/leads.h"

#include "client/import/tflite/builtins.h"
#include "client/import/tflite/schema.h"
#include "client/import/tflite/sizes.h"

#include <algorithm>
#include <optional>
#include <set>

namespace importer::tflite
{
namespace
{

using Shape = std::vector<int32_t>;
// In elements. Nothing if the operands are not ones that the kernel takes.
using Distance = std::optional<int64_t>;

constexpr size_t highest_rank = 8;

// Of the types that the kernels were checked for; otherwise 0.
int64_t width(const ModelTensor &tensor)
{
    const bool is_checked =
        std::count(std::begin(plain_types), std::end(plain_types), tensor.type) > 0;
    return is_checked ? static_cast<int64_t>(element_size(tensor)) : 0;
}

// 0 unless the kernel sees this very shape, and can count its elements in an int.
int64_t count(const ModelTensor &tensor)
{
    if (tensor.may_change_shape || tensor.resizing != Resizing::none ||
        tensor.shape.size() > highest_rank)
        return 0;
    int64_t product = 1;
    for (int32_t length : tensor.shape)
        if (length <= 0 || (product *= length) > INT32_MAX)
            return 0;
    return product;
}

// One axis of a window that slides over an image.
struct Slide {
    int64_t window, stride, dilation;
};

// What one axis adds to j - lowest(j). A step along it is `in_step` and `out_step` elements.
Distance along_axis(Slide slide, int32_t padding, int64_t in_length, int64_t in_step,
                    int64_t out_length, int64_t out_step)
{
    // The kernels keep these, and the padding, in 16 bits.
    if (std::min({slide.window, slide.stride, slide.dilation}) <= 0 ||
        std::max({slide.window, slide.stride, slide.dilation}) > INT16_MAX)
        return std::nullopt;
    const int64_t reach = (slide.window - 1) * slide.dilation + 1;
    const int64_t starts = padding == same_padding ? in_length : in_length - reach + 1;
    if (reach > INT16_MAX || out_length != (starts + slide.stride - 1) / slide.stride)
        return std::nullopt;
    const int64_t last = out_length - 1;
    const int64_t before = std::max<int64_t>(last * slide.stride + reach - in_length, 0) / 2;
    // It grows while the window starts in the padding, and is linear from there on.
    int64_t greatest = 0;
    for (int64_t corner : {before / slide.stride, before / slide.stride + 1, last}) {
        const int64_t at = std::min(corner, last);
        const int64_t lowest = std::max<int64_t>(at * slide.stride - before, 0);
        greatest = std::max(greatest, at * out_step - lowest * in_step);
    }
    return greatest;
}

// The loops are over batches, rows, columns and channels, and each adds a term of its own.
// A group of output channels reads only the same group of input channels.
Distance over_image(const Shape &in, const Shape &out, int32_t padding, Slide down, Slide across,
                    int64_t groups)
{
    if ((padding != same_padding && padding != valid_padding) || in[0] != out[0] || groups == 0 ||
        in[3] % groups != 0 || out[3] % groups != 0)
        return std::nullopt;
    const int64_t in_row = int64_t{in[2]} * in[3], out_row = int64_t{out[2]} * out[3];
    const Distance rows = along_axis(down, padding, in[1], in_row, out[1], out_row);
    const Distance columns = along_axis(across, padding, in[2], in[3], out[2], out[3]);
    if (!rows || !columns)
        return std::nullopt;
    const int64_t batches = (in[0] - 1) * std::max<int64_t>(out[1] * out_row - in[1] * in_row, 0);
    const int64_t reads = in[3] / groups, writes = out[3] / groups;
    const int64_t channels = writes - 1 + (groups - 1) * std::max<int64_t>(writes - reads, 0);
    return batches + *rows + *columns + channels;
}

Distance pool(const Operator &op, const Shape &in, const Shape &out)
{
    const Options &options = op.options;
    if (in.size() != 4 || in[3] != out[3])
        return std::nullopt;
    return over_image(in, out, options[0], {options[4], options[2], 1}, {options[3], options[1], 1},
                      in[3]);
}

Distance convolution(const Operator &op, const Shape &in, const Shape &out,
                     const ModelTensor &weights)
{
    const Shape &filter = weights.shape;
    const auto [padding, stride_x, stride_y, dilation_x, dilation_y, multiplier] = op.options;
    if (in.size() != 4 || filter.size() != 4 || !count(weights))
        return std::nullopt;
    const bool is_depthwise = op.builtin == builtin::depthwise_conv_2d;
    if (is_depthwise ? filter[3] != out[3] || int64_t{in[3]} * multiplier != out[3]
                     : filter[0] != out[3] || in[3] % filter[3] != 0)
        return std::nullopt;
    return over_image(in, out, padding, {filter[1], stride_y, dilation_y},
                      {filter[2], stride_x, dilation_x}, is_depthwise ? in[3] : in[3] / filter[3]);
}

// The output is furthest ahead at the input's last element.
Distance pad(const Model &model, const Shape &in, const Shape &out, const ModelTensor &paddings)
{
    const std::string_view amounts = model.buffers[paddings.buffer].data;
    if (paddings.type != int32_type || amounts.size() != 2 * in.size() * sizeof(int32_t))
        return std::nullopt;
    const auto amount = [&](size_t i) -> int64_t {
        return flatbuffers::ReadScalar<int32_t>(amounts.data() + i * sizeof(int32_t));
    };
    int64_t read = 0, written = 0;
    for (size_t axis = 0; axis < in.size(); axis++) {
        const int64_t before = amount(2 * axis), after = amount(2 * axis + 1);
        if (before < 0 || after < 0 || before + in[axis] + after != out[axis])
            return std::nullopt;
        read = read * in[axis] + in[axis] - 1;
        written = written * out[axis] + before + in[axis] - 1;
    }
    return written - read;
}

Distance spatial(const Model &model, const Operator &op, const Shape &in, const Shape &out)
{
    if (in.size() != out.size())
        return std::nullopt;
    if (op.builtin == builtin::average_pool_2d || op.builtin == builtin::max_pool_2d ||
        op.builtin == builtin::l2_pool_2d)
        return pool(op, in, out);
    if (op.inputs.size() < 2)
        return std::nullopt;
    const ModelTensor &second = model.tensors[op.inputs[1]];
    if (op.builtin == builtin::conv_2d || op.builtin == builtin::depthwise_conv_2d)
        return convolution(op, in, out, second);
    if (op.builtin == builtin::pad || op.builtin == builtin::pad_v2)
        return pad(model, in, out, second);
    return std::nullopt;
}

// How many inputs an elementwise operator has, or 0 for any other.
size_t arity(const std::string &name)
{
    static const std::set<std::string_view> unary = {
        "ABS",      "CAST",  "CEIL",       "COS",        "DEQUANTIZE", "ELU",
        "EXP",      "FLOOR", "HARD_SWISH", "LEAKY_RELU", "LOG",        "LOGICAL_NOT",
        "LOGISTIC", "NEG",   "QUANTIZE",   "RELU",       "RELU6",      "ROUND",
        "RSQRT",    "SIN",   "SQRT",       "SQUARE",     "TANH"};
    static const std::set<std::string_view> binary = {
        "ADD",     "DIV", "FLOOR_DIV", "FLOOR_MOD",          "MAXIMUM",
        "MINIMUM", "MUL", "PRELU",     "SQUARED_DIFFERENCE", "SUB"};
    return unary.count(name) + 2 * binary.count(name);
}

// Whether each of the input's axes, from the last, is the output's or has length 1.
bool broadcasts_to(const Shape &in, const Shape &out)
{
    return in.size() <= out.size() &&
           std::equal(in.rbegin(), in.rend(), out.rbegin(),
                      [](int32_t own, int32_t full) { return own == full || own == 1; });
}

std::vector<Lead> elementwise(const Model &model, const Operator &op, bool converts)
{
    const ModelTensor &out = model.tensors[op.outputs[0]];
    std::vector<Lead> leads;
    for (size_t index : op.inputs) {
        const ModelTensor &in = model.tensors[index];
        // A compiler may reorder the accesses to two types, unless one of them is a byte.
        const bool keeps_order =
            in.type == out.type || (converts && width(in) && std::min(width(in), width(out)) == 1 &&
                                    in.type != bool_type && out.type != bool_type);
        if (!keeps_order || !count(in) || !broadcasts_to(in.shape, out.shape))
            return {};
        // An input that is broadcast is read again and again.
        if (count(in) != count(out) || (!leads.empty() && leads[0].input == index))
            continue;
        const int64_t growth = std::max<int64_t>(width(out) - width(in), 0);
        leads.push_back({index, static_cast<uint64_t>(count(out) * growth), Access::elementwise});
    }
    return leads;
}

} // namespace

std::vector<Lead> find_leads(const Model &model, const Operator &op)
{
    if (op.inputs.empty() || op.outputs.size() != 1)
        return {};
    const size_t first = op.inputs[0];
    const ModelTensor &in = model.tensors[first], &out = model.tensors[op.outputs[0]];
    if (!count(out) || !width(out))
        return {};
    const std::string name = builtin_name(op.builtin);
    if (arity(name) == op.inputs.size())
        return elementwise(model, op, name == "CAST" || name == "QUANTIZE" || name == "DEQUANTIZE");
    // As a filter or a bias too, it would be read to the very end.
    if (!count(in) || in.type != out.type ||
        std::count(op.inputs.begin(), op.inputs.end(), first) > 1)
        return {};
    // SQUEEZE is missing: it calls memcpy even if the two addresses are the same.
    if ((name == "RESHAPE" || name == "EXPAND_DIMS") && count(in) == count(out))
        return {{first, 0, Access::copy}};
    const Distance distance = spatial(model, op, in.shape, out.shape);
    if (!distance)
        return {};
    return {{first, static_cast<uint64_t>(*distance * width(out)), Access::spatial}};
}

} // namespace importer::tflite
