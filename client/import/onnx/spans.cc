// Follows ranges through the arithmetic with which a model computes its shapes.
#include "client/import/onnx/spans.h"

#include <algorithm>

namespace importer
{
namespace
{

// Each doubles the corners to try.
constexpr size_t most_varying_operands = 4;

// Folds the call with other contents in some inputs. Throws NeedsContents if that fails.
Numbers fold_with(const Call &call, const std::map<size_t, Numbers> &replaced, Values outputs,
                  size_t output)
{
    Call changed = call;
    std::map<size_t, Value> values;
    for (const auto &[input, numbers] : replaced)
        changed.inputs[input] =
            &(values[input] = {call.value(input).type, call.shape(input), numbers});
    for (Value &value : outputs)
        value.contents.reset();
    fold(changed, outputs);
    const std::optional<Numbers> &contents = outputs[output].contents;
    if (!contents)
        throw NeedsContents();
    return *contents;
}

Extremes extremes_of(const VaryingCall &call, size_t input)
{
    const Numbers &numbers = call.contents(input);
    return call.variations[input]->contents.value_or(
        Extremes{numbers, numbers, Numbers(numbers.size())});
}

bool moves_input(const Node &node, size_t input)
{
    if (node.is("Where"))
        return input > 0;
    return node.is("Concat") ||
           (input == 0 && is_among(node.op, " Expand Flatten Gather Identity Reshape Slice Split "
                                            "Squeeze Tile Transpose Unsqueeze "));
}

// Whether the result only rises or only falls with this input, while the others stand still.
bool is_monotonic(const VaryingCall &call, size_t input, int result_type)
{
    const std::string &op = call.node.op;
    const Extremes range = extremes_of(call, input);
    bool has_negative = false, crosses_zero = false;
    for (size_t i = 0; i < range.least.size(); i++) {
        has_negative |= as_real(range.least[i]) < 0;
        crosses_zero |= as_real(range.least[i]) < 0 && as_real(range.most[i]) > 0;
    }
    if (op == "ReduceProd")
        return input == 0 && !has_negative;
    if (op == "Abs" || op == "Reciprocal" || (op == "Div" && input == 1) ||
        (op == "Cast" && result_type == element::boolean))
        return !crosses_zero;
    if (is_among(op, " ReduceMax ReduceMin ReduceSum "))
        return input == 0;
    return is_among(op, " Add And Cast Ceil Clip Div Floor Greater GreaterOrEqual Less LessOrEqual "
                        "Max Min Mul Neg Not Or Relu Round Sign Sqrt Sub Sum Where Xor ");
}

Extremes move_extremes(const VaryingCall &call, Values outputs, size_t output)
{
    std::map<size_t, Numbers> least, most, identities;
    for (size_t i = 0; i < call.inputs.size(); i++) {
        if (!call.has(i) || !moves_input(call.node, i))
            continue;
        const Extremes range = extremes_of(call, i);
        least[i] = range.least;
        most[i] = range.most;
        identities[i] = range.identities;
    }
    Extremes moved = {fold_with(call, least, outputs, output),
                      fold_with(call, most, outputs, output)};
    for (Value &value : outputs)
        value.type = element::int64;
    moved.identities = fold_with(call, identities, outputs, output);
    return moved;
}

// A function that is monotonic in each operand has its extremes where they have theirs.
Extremes try_corners(const VaryingCall &call, const std::vector<size_t> &varying,
                     const Values &outputs, size_t output)
{
    if (varying.size() > most_varying_operands)
        throw NeedsContents();
    for (const size_t input : varying)
        if (!is_monotonic(call, input, outputs[output].type))
            throw NeedsContents();
    Extremes found;
    for (size_t corner = 0; corner < size_t{1} << varying.size(); corner++) {
        std::map<size_t, Numbers> replaced;
        for (size_t i = 0; i < varying.size(); i++) {
            const Extremes range = extremes_of(call, varying[i]);
            replaced[varying[i]] = corner >> i & 1 ? range.most : range.least;
        }
        const Numbers numbers = fold_with(call, replaced, outputs, output);
        if (corner == 0)
            found = {numbers, numbers, Numbers(numbers.size())};
        for (size_t i = 0; i < numbers.size(); i++) {
            found.least[i] = std::min(found.least[i], numbers[i]);
            found.most[i] = std::max(found.most[i], numbers[i]);
        }
    }
    if (call.node.is("Cast") && !is_real(call.value(0).type) && !is_real(outputs[0].type) &&
        outputs[0].type != element::boolean)
        found.identities = extremes_of(call, 0).identities;
    return found;
}

// Equal is neither less nor greater.
Extremes bound_equality(const VaryingCall &call, const std::vector<size_t> &varying,
                        const Values &outputs)
{
    Node order = call.node;
    const VaryingCall ordered = {{order, call.inputs}, call.variations};
    order.op = "Less";
    const Extremes less = try_corners(ordered, varying, outputs, 0);
    order.op = "Greater";
    Extremes found = try_corners(ordered, varying, outputs, 0);
    for (size_t i = 0; i < found.least.size(); i++) {
        const bool may_differ = as_whole(less.most[i]) || as_whole(found.most[i]);
        found.most[i] = int64_t{!as_whole(less.least[i]) && !as_whole(found.least[i])};
        found.least[i] = int64_t{!may_differ};
    }
    return found;
}

Extremes measure_axes(const VaryingCall &call)
{
    const Spans axes = call.axes(0);
    const auto part = [&](int64_t Span::*member) {
        Dims numbers;
        for (const Span &axis : axes)
            numbers.push_back(axis.*member);
        const Value value = {element::int64, numbers};
        const Dims kept = call.node.is("Size") ? Dims{count_elements(numbers)}
                                               : shape_part({call.node, {&value}});
        return Numbers(kept.begin(), kept.end());
    };
    return {part(&Span::least), part(&Span::most),
            call.node.is("Size") ? Numbers(1) : part(&Span::identity)};
}

Extremes bound_contents(const VaryingCall &call, const Values &outputs, size_t output)
{
    if (call.node.is("Shape") || call.node.is("Size"))
        return measure_axes(call);
    std::vector<size_t> varying;
    bool only_moves = true;
    for (size_t i = 0; i < call.inputs.size(); i++) {
        if (!call.variations[i]->axes.empty())
            throw NeedsContents();
        if (call.variations[i]->contents) {
            varying.push_back(i);
            only_moves &= moves_input(call.node, i);
        }
    }
    if (only_moves)
        return move_extremes(call, outputs, output);
    return call.node.is("Equal") ? bound_equality(call, varying, outputs)
                                 : try_corners(call, varying, outputs, output);
}

} // namespace

bool VaryingCall::varies() const
{
    return std::any_of(variations.begin(), variations.end(),
                       [](const Variation *one) { return !one->axes.empty() || one->contents; });
}

bool VaryingCall::has_fixed_contents(size_t input) const
{
    return !has(input) || (value(input).contents && !variations[input]->contents);
}

Spans VaryingCall::axes(size_t input) const
{
    const Dims &dims = shape(input);
    return variations[input]->axes.empty() ? fixed_spans(dims) : variations[input]->axes;
}

Spans VaryingCall::elements(size_t input) const
{
    if (!value(input).contents) {
        require(is_small(shape(input)), "a list of lengths is too long");
        return Spans(static_cast<size_t>(count_elements(shape(input))), {INT64_MIN, INT64_MAX});
    }
    const Extremes range = extremes_of(*this, input);
    Spans spans;
    for (size_t i = 0; i < range.least.size(); i++)
        spans.push_back(
            {as_whole(range.least[i]), as_whole(range.most[i]), as_whole(range.identities[i])});
    return spans;
}

Spans fixed_spans(const Dims &shape)
{
    Spans axes;
    for (const int64_t length : shape)
        axes.push_back({std::max<int64_t>(length, 0), length});
    return axes;
}

Dims longest(const Spans &axes)
{
    Dims shape;
    for (const Span &axis : axes)
        shape.push_back(axis.most);
    return shape;
}

bool any_varies(const Spans &spans)
{
    return std::any_of(spans.begin(), spans.end(), [](const Span &span) { return span.varies(); });
}

std::optional<Extremes> find_extremes(const VaryingCall &call, Values &outputs, size_t output)
{
    if (!outputs[output].contents)
        return std::nullopt;
    try {
        Extremes found = bound_contents(call, outputs, output);
        if (found.least != found.most)
            return found;
    } catch (const NeedsContents &) {
        outputs[output].contents.reset();
    }
    return std::nullopt;
}

} // namespace importer
