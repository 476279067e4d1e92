// Works out the small tensors with which a model computes its shapes.
#include "client/import/onnx/fold.h"

#include <algorithm>
#include <cmath>

namespace importer
{
namespace
{

[[noreturn]] void give_up()
{
    throw NeedsContents();
}

Number divide(const Node &node, int64_t a, int64_t b)
{
    require(b != 0 && (a != INT64_MIN || b != -1), "it divides by zero, or overflows");
    if (node.op == "Div")
        return a / b;
    const int64_t rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) && !node.whole("fmod", 0) ? rest + b : rest;
}

Number divide(const Node &node, double a, double b)
{
    require(b != 0, "it divides by zero");
    return node.op == "Div" ? a / b : std::fmod(a, b);
}

template <typename T> Number calculate(const Node &node, const std::string &op, T a, T b)
{
    if constexpr (std::is_integral_v<T>) {
        if (op == "Add" || op == "Sub" || op == "Mul")
            return op == "Mul" ? multiply(a, b) : (op == "Add" ? add : subtract)(a, b);
    } else if (op == "Add" || op == "Sub" || op == "Mul") {
        return op == "Mul" ? a * b : a + (op == "Add" ? b : -b);
    }
    if (op == "Div" || op == "Mod")
        return divide(node, a, b);
    if (op == "Max" || op == "Min")
        return op == "Max" ? std::max(a, b) : std::min(a, b);
    if (op == "Pow") {
        const double power = std::pow(as_real(a), as_real(b));
        require(std::abs(power) < 0x1p53, "the power is not exact");
        return power;
    }
    const std::pair<const char *, bool> tests[] = {
        {"Equal", a == b},          {"Less", a < b}, {"LessOrEqual", a <= b}, {"Greater", a > b},
        {"GreaterOrEqual", a >= b}, {"And", a && b}, {"Or", a || b},          {"Xor", !a != !b},
    };
    for (const auto &[name, holds] : tests)
        if (op == name)
            return int64_t{holds};
    give_up();
}

Number fold_binary(const Call &call, const Dims &position)
{
    Number result = element_at(call, 0, position);
    for (size_t i = 1; i < call.inputs.size(); i++)
        result = combine(call.node, call.node.op == "Sum" ? "Add" : call.node.op, result,
                         element_at(call, i, position));
    return result;
}

Number fold_unary(const Call &call, const Dims &position)
{
    const std::string &op = call.node.op;
    const Number number = element_at(call, 0, position);
    const double real = as_real(number);
    if (op == "Neg" || (op == "Abs" && real < 0))
        return combine(call.node, "Sub", int64_t{0}, number);
    if (op == "Sign")
        return int64_t{(real > 0) - (real < 0)};
    if (op == "Relu")
        return real < 0 ? int64_t{0} : number;
    if (op == "Not")
        return int64_t{real == 0};
    if (op == "Floor")
        return std::floor(real);
    if (op == "Ceil")
        return std::ceil(real);
    if (op == "Round")
        return std::nearbyint(real);
    if (op == "Sqrt")
        return std::sqrt(real);
    if (op == "Reciprocal" && real == 0)
        give_up();
    return op == "Reciprocal" ? 1 / real : number;
}

Number fold_clip(const Call &call, const Dims &position)
{
    if (!call.node.attributes.empty())
        give_up();
    Number number = element_at(call, 0, position);
    if (call.has(1))
        number = combine(call.node, "Max", number, call.scalar(1));
    return call.has(2) ? combine(call.node, "Min", number, call.scalar(2)) : number;
}

Number fold_where(const Call &call, const Dims &position)
{
    return element_at(call, as_real(element_at(call, 0, position)) != 0 ? 1 : 2, position);
}

Number fold_constant_of_shape(const Call &call, const Dims & /*position*/)
{
    const Attribute *value = call.node.find("value");
    const Numbers fill = value ? value->literal.contents.value_or(Numbers{}) : Numbers{0.0};
    if (fill.size() != 1)
        give_up();
    return fill[0];
}

Number fold_range(const Call &call, const Dims &position)
{
    return combine(call.node, "Add", call.scalar(0),
                   combine(call.node, "Mul", position.at(0), call.scalar(2)));
}

Number fold_running_sum(const Call &call, const Dims &position)
{
    const size_t axis = to_axis(as_whole(call.scalar(1)), position.size());
    const int64_t step = call.node.whole("reverse", 0) ? 1 : -1;
    Dims from = position;
    Number sum = int64_t{0};
    if (call.node.whole("exclusive", 0))
        from[axis] += step;
    require(call.shape(0)[axis] <= longest_searched_list, "it is too long to work out");
    for (; from[axis] >= 0 && from[axis] < call.shape(0)[axis]; from[axis] += step)
        sum = combine(call.node, "Add", sum, element_at(call, 0, from));
    return sum;
}

Number fold_reduction(const Call &call, const Dims &position)
{
    const std::string kind = call.node.op.substr(std::string_view("Reduce").size());
    const std::string op = kind == "Sum" ? "Add" : kind == "Prod" ? "Mul" : kind;
    const Dims &shape = call.shape(0);
    if (call.contents(0).empty() && kind == "Prod")
        return int64_t{1};
    const Dims axes = call.list("axes", 1);
    const bool takes_all = axes.empty() && !call.node.whole("noop_with_empty_axes", 0);
    // The elements that go into this one are a box, with these lengths and this corner.
    Dims box = takes_all ? shape : Dims(shape.size(), 1), corner(shape.size());
    std::vector<bool> reduced(shape.size(), takes_all);
    for (const int64_t axis : axes)
        reduced[to_axis(axis, shape.size())] = true;
    for (size_t axis = 0, kept = 0; axis < shape.size(); axis++) {
        (reduced[axis] ? box : corner)[axis] = reduced[axis] ? shape[axis] : position.at(kept);
        kept += !reduced[axis] || call.node.whole("keepdims", 1);
    }
    Number result = element_at(call, 0, corner);
    for (int64_t i = 1; i < count_elements(box); i++) {
        Dims from = position_of(i, box);
        std::transform(from.begin(), from.end(), corner.begin(), from.begin(), add);
        result = combine(call.node, op, result, element_at(call, 0, from));
    }
    return result;
}

ElementRule find_element_rule(const std::string &op)
{
    static const std::pair<std::string_view, ElementRule> groups[] = {
        {" Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mod Mul Or Pow Sub "
         "Sum Xor ",
         fold_binary},
        {" Abs Cast CastLike Ceil Expand Floor Neg Not Reciprocal Relu Round Sign Sqrt ",
         fold_unary},
        {" Clip ", fold_clip},
        {" Where ", fold_where},
        {" ConstantOfShape ", fold_constant_of_shape},
        {" Range ", fold_range},
        {" CumSum ", fold_running_sum},
        {" ReduceMax ReduceMin ReduceProd ReduceSum ", fold_reduction},
    };
    for (const auto &[ops, rule] : groups)
        if (is_among(op, ops))
            return rule;
    if (const ElementRule rule = find_moving_rule(op))
        return rule;
    give_up();
}

Numbers fold_contents(const Call &call, const Values &outputs, size_t output, const Dims &shape)
{
    const std::string &op = call.node.op;
    if (op == "Shape") {
        const Dims dims = shape_part(call);
        return {dims.begin(), dims.end()};
    }
    if (op == "Size")
        return {count_elements(call.shape(0))};
    if (is_among(op, " Flatten Identity Reshape Squeeze Unsqueeze "))
        return call.contents(0);
    if (op == "Split" && shape.size() == 1) {
        auto first = call.contents(0).begin();
        for (size_t i = 0; i < output; i++)
            first += outputs[i].shape.value_or(Dims{0})[0];
        return {first, first + shape[0]};
    }
    const ElementRule rule = find_element_rule(op);
    Numbers numbers;
    for (int64_t i = 0; i < count_elements(shape); i++)
        numbers.push_back(rule(call, position_of(i, shape)));
    return numbers;
}

} // namespace

Dims position_of(int64_t index, const Dims &shape)
{
    Dims position(shape.size());
    for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
        position[axis] = index % shape[axis];
    return position;
}

Number element_at(const Call &call, size_t input, const Dims &position)
{
    const Numbers &contents = call.contents(input);
    const Dims &shape = call.shape(input);
    require(shape.size() <= position.size(), "an input has too many axes");
    int64_t index = 0;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        const int64_t at = shape[axis] == 1 ? 0 : position[position.size() - shape.size() + axis];
        require(at >= 0 && at < shape[axis], "an index is out of range");
        index = index * shape[axis] + at;
    }
    return contents[static_cast<size_t>(index)];
}

Number combine(const Node &node, const std::string &op, const Number &a, const Number &b)
{
    if (std::holds_alternative<double>(a) || std::holds_alternative<double>(b))
        return calculate(node, op, as_real(a), as_real(b));
    return calculate(node, op, as_whole(a), as_whole(b));
}

void fold(const Call &call, Values &outputs)
{
    // Before opset 7, this attribute chose another way to line up the axes.
    if (!call.node.domain.empty() || call.node.find("broadcast"))
        return;
    try {
        for (size_t i = 0; i < outputs.size(); i++) {
            const Dims shape = outputs[i].shape.value_or(Dims{unknown_dim});
            if (!is_small(shape))
                continue;
            Numbers numbers = fold_contents(call, outputs, i, shape);
            for (Number &number : numbers)
                number = convert(number, outputs[i].type);
            if (static_cast<int64_t>(numbers.size()) == count_elements(shape))
                outputs[i].contents = std::move(numbers);
        }
    } catch (const NeedsContents &) {
        // In all three cases the contents stay unknown, which matters only if a shape needs them.
    } catch (const Misfit &) {
    } catch (const std::out_of_range &) {
    }
}

} // namespace importer
