#include "client/import/onnx/call.h"

#include <algorithm>
#include <numeric>

namespace importer
{
namespace
{

int64_t clamp_index(int64_t index, int64_t length, int64_t lowest, int64_t highest)
{
    return std::min(std::max(index < 0 ? index + length : index, lowest), highest);
}

Stride make_stride(int64_t start, int64_t end, int64_t step, int64_t length)
{
    require(step != 0, "a step is 0");
    if (step > 0) {
        start = clamp_index(start, length, 0, length);
        end = clamp_index(end, length, 0, length);
        return {start, step, std::max<int64_t>(divide_up(end - start, step), 0)};
    }
    start = clamp_index(start, length, 0, length - 1);
    // The specification takes nothing up to these ends. To ONNX Runtime they mean "all the way".
    end = end == INT32_MAX || end == INT64_MAX ? -1 : clamp_index(end, length, -1, length - 1);
    step = std::max(step, -INT64_MAX);
    return {start, step, std::max<int64_t>(divide_up(start - end, -step), 0)};
}

} // namespace

bool Call::has(size_t input) const
{
    return input < inputs.size() && inputs[input];
}

const Value &Call::value(size_t input) const
{
    if (!has(input))
        throw Misfit("input " + std::to_string(input) + " is missing");
    return *inputs[input];
}

const Dims &Call::shape(size_t input) const
{
    const std::optional<Dims> &dims = value(input).shape;
    if (!dims)
        throw Misfit("an input has no shape");
    return *dims;
}

const Dims &Call::shape(size_t input, size_t rank) const
{
    if (shape(input).size() != rank)
        throw Misfit("input " + std::to_string(input) + " needs " + std::to_string(rank) + " axes");
    return shape(input);
}

const Numbers &Call::contents(size_t input) const
{
    const std::optional<Numbers> &numbers = value(input).contents;
    if (!numbers)
        throw NeedsContents();
    return *numbers;
}

Dims Call::wholes(size_t input) const
{
    const Numbers &numbers = contents(input);
    Dims dims(numbers.size());
    std::transform(numbers.begin(), numbers.end(), dims.begin(), as_whole);
    return dims;
}

Number Call::scalar(size_t input) const
{
    require(contents(input).size() == 1, "an input that must be one number is not");
    return contents(input)[0];
}

Dims Call::list(std::string_view attribute, size_t input, const Dims &fallback) const
{
    return has(input) ? wholes(input) : node.wholes(attribute, fallback);
}

Values Call::result(const Dims &dims) const
{
    return {{value(0).type, dims}};
}

std::vector<Stride> slice_strides(const Call &call)
{
    const Dims &shape = call.shape(0);
    const Dims starts = call.list("starts", 1), ends = call.list("ends", 2);
    const Dims axes = call.list("axes", 3, first_axes(starts.size()));
    const Dims steps = call.list("steps", 4, Dims(starts.size(), 1));
    require(ends.size() == starts.size() && axes.size() == starts.size() &&
                steps.size() == starts.size(),
            "starts, ends, axes and steps differ in length");
    std::vector<Stride> strides;
    for (const int64_t length : shape)
        strides.push_back({0, 1, length});
    for (size_t i = 0; i < axes.size(); i++) {
        const size_t axis = to_axis(axes[i], shape.size());
        strides[axis] = make_stride(starts[i], ends[i], steps[i], shape[axis]);
    }
    return strides;
}

Dims shape_part(const Call &call)
{
    const Dims &shape = call.shape(0);
    const auto rank = static_cast<int64_t>(shape.size());
    const Stride part =
        make_stride(call.node.whole("start", 0), call.node.whole("end", rank), 1, rank);
    return {shape.begin() + part.start, shape.begin() + part.start + part.count};
}

Dims broadcast(const Dims &a, const Dims &b)
{
    if (a.size() < b.size())
        return broadcast(b, a);
    Dims both = a;
    for (size_t i = 0; i < b.size(); i++) {
        int64_t &dim = both[a.size() - b.size() + i];
        if (dim == 1)
            dim = b[i];
        else if (b[i] != 1 && b[i] != dim)
            throw Misfit(show(a) + " and " + show(b) + " do not broadcast");
    }
    return both;
}

int64_t positive(int64_t number)
{
    require(number > 0, "a size, stride or count that must be positive is not");
    return number;
}

Dims first_axes(size_t count)
{
    Dims axes(count);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
}

} // namespace importer
