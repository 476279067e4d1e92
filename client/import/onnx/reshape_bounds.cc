// Reshape where lengths vary: a 0 copies an axis, and a -1 grows as the other axes shrink.
#include "client/import/onnx/spans.h"

#include <algorithm>
#include <utility>

namespace importer
{
namespace
{

bool are_same(const Span &a, const Span &b)
{
    return a.identity && a.identity == b.identity;
}

int64_t fewest_elements(const Spans &axes)
{
    Dims shape;
    for (const Span &axis : axes)
        shape.push_back(std::max<int64_t>(axis.least, 0));
    return count_elements(shape);
}

// The length that is left for one axis of `to`.
Span find_rest(Spans from, Spans to, size_t rest)
{
    to.erase(to.begin() + static_cast<ptrdiff_t>(rest));
    bool may_be_empty = false;
    for (size_t i = 0; i < to.size(); i++) {
        const auto same = std::find_if(from.begin(), from.end(),
                                       [&](const Span &axis) { return are_same(axis, to[i]); });
        if (same == from.end())
            continue;
        may_be_empty |= same - from.begin() != static_cast<ptrdiff_t>(i) || i >= rest;
        *same = to[i] = {1, 1};
    }
    const int64_t divisor = fewest_elements(to);
    if (divisor == 0)
        return {0, unknown_dim};
    Span left = {may_be_empty || any_varies(to) ? 0 : fewest_elements(from) / divisor,
                 count_elements(longest(from)) / divisor};
    const auto varies = [](const Span &axis) { return axis.varies(); };
    if (!may_be_empty && !any_varies(to) && std::count_if(from.begin(), from.end(), varies) == 1) {
        Span &only = *std::find_if(from.begin(), from.end(), varies);
        const int64_t identity = std::exchange(only, {1, 1}).identity;
        left.identity = fewest_elements(from) == divisor ? identity : 0;
    }
    return left;
}

} // namespace

Spans bound_reshape(const VaryingCall &call)
{
    const Spans from = call.axes(0);
    Spans asked = call.has(1) ? call.elements(1) : fixed_spans(call.node.wholes("shape"));
    require(asked.size() <= most_axes, "it has over 64 axes");
    const bool copies = !call.node.whole("allowzero", 0);
    for (size_t i = 0; i < asked.size() && i < from.size(); i++)
        if (copies && asked[i].most == 0 && !asked[i].varies())
            asked[i] = from[i];
    Spans to = asked;
    for (size_t i = 0; i < to.size(); i++) {
        const Span rest = find_rest(from, asked, i);
        if (asked[i].most == -1) {
            to[i] = rest;
        } else if (asked[i].least < 0) {
            to[i] = {0, rest.most};
        } else if (copies && asked[i].least == 0 && i < from.size() &&
                   !are_same(asked[i], from[i])) {
            const int64_t copied = rest.most < 0 ? from[i].most : std::min(rest.most, from[i].most);
            to[i] = {0, std::max(asked[i].most, copied)};
        }
    }
    return to;
}

} // namespace importer
