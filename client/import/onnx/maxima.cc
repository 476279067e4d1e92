// Operators that select by data, and the most that their inputs let them select.
#include "client/import/onnx/spans.h"

#include <algorithm>

namespace importer
{
namespace
{

Bounds bound_non_zero(const VaryingCall &call)
{
    const auto rank = std::max<int64_t>(static_cast<int64_t>(call.shape(0).size()), 1);
    return {{element::int64, Spans{{rank, rank}, {0, count_elements(call.shape(0))}}}};
}

Bounds bound_suppression(const VaryingCall &call)
{
    const Dims &scores = call.shape(1);
    require(scores.size() == 3, "its scores need 3 axes");
    const Spans limit = call.has(2) ? call.elements(2) : Spans(1);
    require(limit.size() == 1, "an input that must be one number is not");
    const int64_t kept = std::clamp<int64_t>(limit[0].most, 0, scores[2]);
    return {{element::int64, Spans{{0, count_elements({scores[0], scores[1], kept})}, {3, 3}}}};
}

// The input's axes, flattened unless the node names one, and that axis.
std::pair<Spans, size_t> selected_axis(const VaryingCall &call)
{
    Spans axes = call.node.find("axis") ? call.axes(0) : Spans{{0, count_elements(call.shape(0))}};
    const size_t axis = to_axis(call.node.whole("axis", 0), axes.size());
    return {axes, axis};
}

Bounds bound_compress(const VaryingCall &call)
{
    auto [axes, axis] = selected_axis(call);
    axes[axis] = {0, std::min(axes[axis].most, count_elements(call.shape(1)))};
    return like_input(call, axes);
}

Bounds bound_unique(const VaryingCall &call)
{
    auto [axes, axis] = selected_axis(call);
    const Span all = axes[axis];
    axes[axis] = {0, all.most};
    const Bound each = {element::int64, Spans{axes[axis]}};
    return {{call.value(0).type, axes}, each, {element::int64, Spans{all}}, each};
}

Bounds bound_top(const VaryingCall &call)
{
    Spans axes = call.axes(0);
    Span &axis = axes[to_axis(call.node.whole("axis", -1), axes.size())];
    const Spans k = call.has(1) ? call.elements(1) : fixed_spans({call.node.whole("k", 0)});
    require(k.size() == 1 && k[0].most >= 0, "its k is not one count");
    axis = {std::clamp<int64_t>(k[0].least, 0, axis.most), std::min(k[0].most, axis.most),
            k[0].identity};
    return {{call.value(0).type, axes}, {element::int64, axes}};
}

Span bound_stride(const Span &start, const Span &end, int64_t step, const Span &length)
{
    require(step != 0, "a step is 0");
    if (step < 0)
        return {0, divide_up(length.most, -std::max(step, -INT64_MAX))};
    if (step == 1 && start.least == 0 && start.most == 0 && end.least >= length.most)
        return length;
    int64_t count = length.most;
    if (end.least >= 0)
        count = std::min(count, end.most);
    else if (end.most < 0)
        count = std::max<int64_t>(count + end.most, 0);
    if (start.least >= 0)
        count = std::max<int64_t>(count - start.least, 0);
    else if (start.most < 0)
        count = -std::max(start.least, -count);
    return {0, divide_up(count, step)};
}

Bounds bound_slice(const VaryingCall &call)
{
    Spans axes = call.axes(0);
    if (!call.has_fixed_contents(3) || !call.has_fixed_contents(4)) {
        for (Span &axis : axes)
            axis = {0, axis.most};
        return like_input(call, axes);
    }
    const auto list = [&](const char *attribute, size_t input) {
        Spans spans;
        for (const int64_t number : call.node.wholes(attribute))
            spans.push_back({number, number});
        return call.has(input) ? call.elements(input) : spans;
    };
    const Spans starts = list("starts", 1), ends = list("ends", 2);
    const Dims sliced = call.list("axes", 3, first_axes(starts.size()));
    const Dims steps = call.list("steps", 4, Dims(starts.size(), 1));
    require(ends.size() == starts.size() && sliced.size() == starts.size() &&
                steps.size() == starts.size(),
            "starts, ends, axes and steps differ in length");
    const bool is_fixed = call.has_fixed_contents(1) && call.has_fixed_contents(2);
    const Dims usual =
        is_fixed ? infer(call).value_or(Values(1))[0].shape.value_or(Dims{}) : Dims{};
    for (size_t i = 0; i < sliced.size(); i++) {
        const size_t axis = to_axis(sliced[i], axes.size());
        axes[axis] = axis < usual.size() && !axes[axis].varies()
                         ? Span{usual[axis], usual[axis]}
                         : bound_stride(starts[i], ends[i], steps[i], axes[axis]);
    }
    return like_input(call, axes);
}

Bounds bound_split(const VaryingCall &call)
{
    Spans axes = call.axes(0);
    const size_t axis = to_axis(call.node.whole("axis", 0), axes.size());
    const int64_t whole = axes[axis].most;
    const size_t count = call.node.outputs.size();
    require(count > 0, "it has no output");
    Spans parts = call.has(1) ? call.elements(1) : fixed_spans(call.node.wholes("split"));
    if (parts.empty())
        parts.assign(count, {0, divide_up(whole, static_cast<int64_t>(count))});
    Bounds bounds;
    for (const Span &part : parts) {
        axes[axis] = {std::clamp<int64_t>(part.least, 0, whole),
                      std::clamp<int64_t>(part.most, 0, whole), part.identity};
        bounds.push_back({call.value(0).type, axes});
    }
    return bounds;
}

} // namespace

bool has_maximum(const Call &call)
{
    return call.node.domain.empty() && is_among(call.node.op, selecting_operators);
}

Bounds bound_selection(const VaryingCall &call)
{
    static const std::map<std::string, Bounds (*)(const VaryingCall &)> rules = {
        {"NonZero", bound_non_zero},  {"NonMaxSuppression", bound_suppression},
        {"Compress", bound_compress}, {"Unique", bound_unique},
        {"TopK", bound_top},          {"Slice", bound_slice},
        {"Split", bound_split},
    };
    return rules.at(call.node.op)(call);
}

} // namespace importer
