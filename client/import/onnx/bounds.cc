// Shape rules for lengths that depend on data. Each gives the least and the most over all runs.
#include "client/import/onnx/spans.h"

#include <algorithm>

namespace importer
{
namespace
{

constexpr Span open_axis = {0, unknown_dim};

// A rule's outputs for inputs that have these axes, at one end of their spans.
std::optional<Values> infer_at(const VaryingCall &call, const std::vector<Spans> &axes,
                               int64_t Span::*end, const std::map<size_t, Numbers> &contents = {})
{
    Call changed = call;
    Values values(call.inputs.size());
    for (size_t i = 0; i < values.size(); i++) {
        if (!call.has(i))
            continue;
        Dims shape;
        for (const Span &axis : axes[i])
            shape.push_back(axis.*end);
        values[i] = {call.value(i).type, shape};
        if (contents.count(i))
            values[i].contents = contents.at(i);
        else if (call.has_fixed_contents(i) && shape == call.shape(i))
            values[i].contents = call.value(i).contents;
        changed.inputs[i] = &values[i];
    }
    return infer(changed);
}

std::vector<Spans> all_axes(const VaryingCall &call)
{
    std::vector<Spans> axes;
    for (size_t i = 0; i < call.inputs.size(); i++)
        axes.push_back(call.has(i) ? call.axes(i) : Spans{});
    return axes;
}

Span broadcast_axis(const Span &a, const Span &b)
{
    if (!a.varies() && !b.varies())
        return fixed_spans(broadcast({a.most}, {b.most}))[0];
    if (!a.varies() || !b.varies())
        return (a.varies() ? b.most != 1 : a.most == 1) ? b : a;
    return {std::min(a.least, b.least), std::max(a.most, b.most),
            a.identity == b.identity ? a.identity : 0};
}

Spans broadcast_axes(Spans a, Spans b)
{
    if (a.size() < b.size())
        a.swap(b);
    for (size_t i = 0, skipped = a.size() - b.size(); i < b.size(); i++)
        a[skipped + i] = broadcast_axis(a[skipped + i], b[i]);
    return a;
}

Bounds bound_elementwise(const VaryingCall &call)
{
    Spans axes;
    for (size_t i = 0; i < call.inputs.size(); i++)
        axes = broadcast_axes(axes, call.axes(i));
    const Values scalars =
        infer_at(call, std::vector<Spans>(call.inputs.size()), &Span::most).value_or(Values{});
    return {{scalars.empty() ? element::unknown : scalars[0].type, axes}};
}

Bounds bound_expand(const VaryingCall &call)
{
    Spans asked = call.elements(1);
    for (Span &length : asked) {
        require(length.most >= 0, "an axis would have a negative length");
        length.least = std::max<int64_t>(length.least, 0);
    }
    Spans axes = broadcast_axes(call.axes(0), asked);
    for (Span &axis : axes)
        if (axis.most == INT64_MAX)
            axis = open_axis;
    return like_input(call, axes);
}

Bounds bound_squeeze(const VaryingCall &call)
{
    if (!call.has_fixed_contents(1))
        return {{call.value(0).type}};
    const Spans from = call.axes(0);
    std::vector<bool> dropped(from.size());
    const Dims listed = call.list("axes", 1);
    for (const int64_t axis : listed)
        dropped[to_axis(axis, from.size())] = true;
    Spans axes;
    for (size_t i = 0; i < from.size(); i++) {
        // Without a list, a run in which the length is 1 has fewer axes than the others.
        if (listed.empty() && from[i].varies())
            axes.push_back(open_axis);
        else if (listed.empty() ? from[i].most != 1 : !dropped[i])
            axes.push_back(from[i]);
    }
    return like_input(call, axes);
}

Bounds bound_concat(const VaryingCall &call)
{
    Spans axes = call.axes(0);
    const size_t joined = to_axis(call.node.whole("axis", 1), axes.size());
    for (size_t input = 1; input < call.inputs.size(); input++) {
        const Spans next = call.axes(input);
        require(next.size() == axes.size(), "its inputs differ in their number of axes");
        for (size_t i = 0; i < axes.size(); i++) {
            if (i == joined)
                axes[i] = {add(axes[i].least, next[i].least), add(axes[i].most, next[i].most)};
            // Runtimes let an empty input have any other lengths.
            else if (axes[i].identity != next[i].identity || axes[i].most != next[i].most)
                axes[i] = {std::min(axes[i].least, next[i].least),
                           std::max(axes[i].most, next[i].most)};
        }
    }
    return like_input(call, axes);
}

// Whether no axis of the result shrinks as a number in this input rises.
bool rises_with_contents(const VaryingCall &call, size_t input)
{
    const Node &node = call.node;
    if (node.is("Range"))
        return input == 1 && call.value(2).contents && call.has_fixed_contents(2) &&
               as_real(call.scalar(2)) > 0;
    return node.is("ConstantOfShape") || node.is("Resize") || node.is("Upsample") ||
           (input == 1 && (node.is("OneHot") || node.is("Pad") || node.is("Tile")));
}

// The same for the lengths of all inputs. A shorter kernel or window fits more often.
bool rises_with_axes(const VaryingCall &call)
{
    const auto varies = [&](size_t input) {
        return call.has(input) && any_varies(call.axes(input));
    };
    const std::string &op = call.node.op;
    if (op.find("Conv") != std::string::npos)
        return !varies(op == "QLinearConv" ? 3 : 1);
    return !(op == "STFT" && varies(2)) &&
           call.node.text("keep_aspect_ratio_policy", "stretch") == "stretch";
}

// The one length that varies among the inputs, if there is just one and nothing else varies.
Span only_varying(const VaryingCall &call)
{
    Span only;
    for (size_t i = 0; i < call.inputs.size(); i++) {
        if (call.variations[i]->contents)
            return {};
        for (const Span &axis : call.variations[i]->axes) {
            if (axis.varies() && only.varies() && axis.identity != only.identity)
                return {};
            only = axis.varies() ? axis : only;
        }
    }
    return only;
}

// For the rules that are monotonic: the shortest inputs give the least, and the longest the most.
std::optional<Bounds> bound_by_ends(const VaryingCall &call)
{
    std::map<size_t, Numbers> least, most, usual;
    for (size_t i = 0; i < call.inputs.size(); i++) {
        if (const auto &range = call.variations[i]->contents;
            range && rises_with_contents(call, i)) {
            least[i] = range->least;
            most[i] = range->most;
            usual[i] = call.contents(i);
        }
    }
    const std::vector<Spans> axes = all_axes(call);
    const std::optional<Values> high = infer_at(call, axes, &Span::most, most);
    if (!high)
        return std::nullopt;
    const auto shapes_at = [&](int64_t Span::*end, const std::map<size_t, Numbers> &contents) {
        Values values;
        try {
            values = infer_at(call, axes, end, contents).value_or(Values{});
        } catch (const Misfit &) {
            values.clear();
        }
        values.resize(high->size());
        return values;
    };
    const Values low = shapes_at(&Span::least, least);
    const Values at_longest = usual == most ? *high : shapes_at(&Span::most, usual);
    const Span only = only_varying(call);
    Bounds bounds;
    for (size_t output = 0; output < high->size(); output++) {
        const Value &value = (*high)[output];
        bounds.push_back({value.type});
        if (!value.shape)
            continue;
        Spans spans = fixed_spans(*value.shape);
        const Dims lows = low[output].shape.value_or(Dims{});
        const Dims other = value.other_shape.value_or(Dims{});
        const Dims usuals = at_longest[output].shape.value_or(Dims{});
        for (size_t i = 0; i < spans.size(); i++) {
            Span &span = spans[i];
            const bool has_low = lows.size() == spans.size() && lows[i] >= 0;
            span.least = has_low ? lows[i] : 0;
            // The ends of lengths that move against each other, as in padding to a fixed length,
            // are never reached together: their sum would be far too much.
            if (span.least > span.most || usuals.size() != spans.size() || usuals[i] != span.most ||
                !rises_with_axes(call))
                span = open_axis;
            else if (has_low && span.least == only.least && span.most == only.most)
                span.identity = only.identity;
            if (span.most >= 0 && other.size() == spans.size() && other[i] > span.most)
                span = {span.least, other[i]};
        }
        bounds.back().axes = spans;
    }
    return bounds;
}

Bounds bound_reshaped(const VaryingCall &call)
{
    return like_input(call, bound_reshape(call));
}

} // namespace

Bounds like_input(const Call &call, const Spans &axes)
{
    return {{call.value(0).type, axes}};
}

std::optional<Bounds> infer_bounds(const VaryingCall &call)
{
    static const std::pair<std::string_view, Bounds (*)(const VaryingCall &)> groups[] = {
        {selecting_operators, bound_selection},
        {" Expand ", bound_expand},
        {" Squeeze ", bound_squeeze},
        {" Concat ", bound_concat},
        {" Reshape ", bound_reshaped},
        {" Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less "
         "LessOrEqual Max Mean Min Mod Mul Or Pow Sub Sum Where Xor ",
         bound_elementwise},
    };
    if (call.node.domain.empty() && call.node.opset <= last_reviewed_opset &&
        !call.node.find("broadcast"))
        for (const auto &[ops, rule] : groups)
            if (is_among(call.node.op, ops))
                return rule(call);
    return bound_by_ends(call);
}

} // namespace importer
