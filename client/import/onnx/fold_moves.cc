// Works out the small results of operators that only pick or place elements.
#include "client/import/onnx/fold.h"

#include <algorithm>

namespace importer
{
namespace
{

// A negative index counts from the end.
int64_t index_into(const Number &index, int64_t length)
{
    return static_cast<int64_t>(to_axis(as_whole(index), static_cast<size_t>(length)));
}

Number fold_gather(const Call &call, const Dims &position)
{
    const Dims &shape = call.shape(0);
    const size_t axis = to_axis(call.node.whole("axis", 0), shape.size());
    const auto first = position.begin() + static_cast<ptrdiff_t>(axis);
    const auto last = first + static_cast<ptrdiff_t>(call.shape(1).size());
    Dims from(position.begin(), first);
    from.push_back(index_into(element_at(call, 1, {first, last}), shape[axis]));
    from.insert(from.end(), last, position.end());
    return element_at(call, 0, from);
}

Number fold_slice(const Call &call, const Dims &position)
{
    Dims from;
    for (const Stride &stride : slice_strides(call))
        from.push_back(stride.start + stride.step * position.at(from.size()));
    return element_at(call, 0, from);
}

Number fold_concat(const Call &call, const Dims &position)
{
    const size_t axis = to_axis(call.node.whole("axis", 0), position.size());
    Dims from = position;
    size_t input = 0;
    while (from[axis] >= call.shape(input).at(axis))
        from[axis] -= call.shape(input++)[axis];
    return element_at(call, input, from);
}

Number fold_transpose(const Call &call, const Dims &position)
{
    Dims reversed = first_axes(position.size()), from(position.size());
    std::reverse(reversed.begin(), reversed.end());
    const Dims permutation = call.node.wholes("perm", reversed);
    for (size_t i = 0; i < position.size(); i++)
        from[to_axis(permutation.at(i), from.size())] = position[i];
    return element_at(call, 0, from);
}

Number fold_tile(const Call &call, const Dims &position)
{
    Dims from = position;
    for (size_t i = 0; i < from.size(); i++)
        from[i] %= std::max<int64_t>(call.shape(0).at(i), 1);
    return element_at(call, 0, from);
}

Number fold_one_hot(const Call &call, const Dims &position)
{
    const size_t axis = to_axis(call.node.whole("axis", -1), position.size());
    Dims from = position;
    from.erase(from.begin() + static_cast<ptrdiff_t>(axis));
    const int64_t index = as_whole(element_at(call, 0, from));
    require(index >= 0 || call.node.opset >= 11, "runtimes differ on a negative index");
    const int64_t hot = index < 0 ? add(index, as_whole(call.scalar(1))) : index;
    return call.contents(2).at(hot == position[axis]);
}

Number fold_gather_elements(const Call &call, const Dims &position)
{
    const size_t axis = to_axis(call.node.whole("axis", 0), position.size());
    Dims from = position;
    from[axis] = index_into(element_at(call, 1, position), call.shape(0).at(axis));
    return element_at(call, 0, from);
}

// The place in input 0 that this row of input 1 names.
Dims read_row(const Call &call, Dims row)
{
    require(!call.shape(1).empty(), "its indices need an axis");
    Dims place;
    for (row.push_back(0); row.back() < call.shape(1).back(); row.back()++)
        place.push_back(index_into(element_at(call, 1, row), call.shape(0).at(place.size())));
    return place;
}

Number fold_gather_nd(const Call &call, const Dims &position)
{
    const size_t row_axes = call.shape(1).size() - 1;
    require(!call.node.whole("batch_dims", 0) && row_axes <= position.size(), "it has batches");
    const auto rest = position.begin() + static_cast<ptrdiff_t>(row_axes);
    Dims from = read_row(call, {position.begin(), rest});
    from.insert(from.end(), rest, position.end());
    return element_at(call, 0, from);
}

void require_plain_scatter(const Call &call)
{
    require(call.node.text("reduction", "none") == "none" && !call.shape(1).empty() &&
                count_elements(call.shape(1)) <= longest_searched_list,
            "only short scatters that replace elements are worked out");
}

// In both scatters, the last update of an element wins.
Number fold_scatter_nd(const Call &call, const Dims &position)
{
    require_plain_scatter(call);
    const Dims rows(call.shape(1).begin(), call.shape(1).end() - 1);
    require(call.shape(1).back() > 0, "its indices are empty");
    for (int64_t i = count_elements(rows); i-- > 0;) {
        Dims from = position_of(i, rows);
        const Dims place = read_row(call, from);
        if (!std::equal(place.begin(), place.end(), position.begin()))
            continue;
        from.insert(from.end(), position.begin() + static_cast<ptrdiff_t>(place.size()),
                    position.end());
        return element_at(call, 2, from);
    }
    return element_at(call, 0, position);
}

Number fold_scatter_elements(const Call &call, const Dims &position)
{
    require_plain_scatter(call);
    const size_t axis = to_axis(call.node.whole("axis", 0), position.size());
    for (int64_t i = count_elements(call.shape(1)); i-- > 0;) {
        const Dims from = position_of(i, call.shape(1));
        Dims place = from;
        place.at(axis) = index_into(element_at(call, 1, from), call.shape(0).at(axis));
        if (place == position)
            return element_at(call, 2, from);
    }
    return element_at(call, 0, position);
}

Number fold_pad(const Call &call, const Dims &position)
{
    require(call.node.text("mode", "constant") == "constant" && !call.node.find("value"),
            "only plain padding is worked out");
    const Dims pads = call.list("pads", 1),
               axes = call.list("axes", 3, first_axes(position.size()));
    Dims from = position;
    for (size_t i = 0; i < axes.size(); i++) {
        const size_t axis = to_axis(axes[i], from.size());
        from[axis] = subtract(from[axis], pads.at(i));
        if (from[axis] < 0 || from[axis] >= call.shape(0)[axis])
            return call.has(2) ? call.scalar(2) : int64_t{0};
    }
    return element_at(call, 0, from);
}

Number fold_non_zero(const Call &call, const Dims &position)
{
    const Numbers &numbers = call.contents(0);
    int64_t earlier = position.at(1);
    const auto found = std::find_if(numbers.begin(), numbers.end(), [&](const Number &number) {
        return as_real(number) != 0 && earlier-- == 0;
    });
    require(found != numbers.end(), "it has fewer elements that are not 0");
    return position_of(found - numbers.begin(), call.shape(0)).at(static_cast<size_t>(position[0]));
}

} // namespace

ElementRule find_moving_rule(const std::string &op)
{
    static const std::map<std::string, ElementRule> rules = {
        {"Concat", fold_concat},
        {"Gather", fold_gather},
        {"GatherElements", fold_gather_elements},
        {"GatherND", fold_gather_nd},
        {"NonZero", fold_non_zero},
        {"OneHot", fold_one_hot},
        {"Pad", fold_pad},
        {"Scatter", fold_scatter_elements},
        {"ScatterElements", fold_scatter_elements},
        {"ScatterND", fold_scatter_nd},
        {"Slice", fold_slice},
        {"Tile", fold_tile},
        {"Transpose", fold_transpose},
    };
    const auto found = rules.find(op);
    return found == rules.end() ? nullptr : found->second;
}

} // namespace importer
