#include "client/import/onnx/defaults.h"

#include "client/import/onnx/sizer.h"
#include "client/import/program.h"

#include <algorithm>
#include <utility>

namespace importer
{
namespace
{

// Only the first few inputs of an operator give shapes, and a Concat may have thousands.
constexpr size_t most_shaping_inputs = 16;

using Names = std::unordered_set<std::string>;

std::string numbered_axis(const Declaration &tensor, size_t axis)
{
    return tensor.name + ':' + std::to_string(axis);
}

// As a whole, or as a word of an expression such as "past + 1".
bool is_named(const std::string &symbol, const Names &names)
{
    for (size_t start = 0, end = 0; start < symbol.size(); start = end + 1) {
        end = std::min(symbol.find_first_of(" +-*/(),", start), symbol.size());
        if (end > start && names.count(symbol.substr(start, end - start)))
            return true;
    }
    return !symbol.empty() && names.count(symbol);
}

// What the settings name. Setting an input's axis by number also sets its name.
Names list_names(const Model &model, const std::vector<std::string_view> &settings)
{
    Names names;
    for (const std::string_view setting : settings)
        names.emplace(setting.substr(0, setting.rfind('=')));
    const auto add_symbols = [&](const Declaration &tensor) {
        for (size_t axis = 0; axis < tensor.symbols.size(); axis++)
            if (names.count(numbered_axis(tensor, axis)))
                names.insert(tensor.symbols[axis]);
    };
    for (const TensorIndex input : model.graph.inputs)
        add_symbols(model.tensors[input]);
    for (const Declaration &tensor : model.tensors)
        if (tensor.as_input)
            add_symbols(tensor);
    return names;
}

bool have_same_shapes(const Values &a, const Values &b)
{
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](const Value &x, const Value &y) { return x.shape == y.shape; });
}

} // namespace

void plan_overridden_defaults(Model &model, const std::vector<std::string_view> &settings)
{
    const Names names = list_names(model, settings);
    bool noted = false;
    for (TensorIndex index = 0; index < model.tensors.size(); index++) {
        Declaration &tensor = model.tensors[index];
        if (!tensor.as_input)
            continue;
        Value input = *tensor.as_input;
        const Dims own = tensor.stored.shape.value_or(Dims{});
        const Dims shape = input.shape.value_or(Dims(own.size(), unknown_dim));
        bool is_overridden = false;
        for (size_t axis = 0; axis < shape.size(); axis++)
            is_overridden |=
                names.count(numbered_axis(tensor, axis)) ||
                (axis < tensor.symbols.size() && is_named(tensor.symbols[axis], names));
        if (is_overridden) {
            tensor.stored = {input.type, shape};
            tensor.is_initializer = false;
            tensor.as_input.reset();
            model.graph.inputs.push_back(index);
        } else if (input.shape && !input.has_full_shape() && !std::exchange(noted, true)) {
            note("input " + quote(tensor.name) + " counts as a weight with its default's shape, " +
                 show(own) + "; if the caller passes it, give " +
                 join(missing_flags(tensor, input), " "));
        }
    }
}

TensorIndex Sizer::find_default(const std::vector<TensorIndex> &tensors) const
{
    for (const TensorIndex tensor : tensors)
        if (tensor != omitted && findings[tensor].default_behind != omitted)
            return findings[tensor].default_behind;
    return omitted;
}

void Sizer::note_default(const Node &node, TensorIndex input)
{
    if (input != omitted && noted_defaults.insert(input).second)
        remark("the default value of input " + quote(model.tensors[input].name) +
               " decides the shape that " + node.describe() +
               " gives; the plan may be too small if the caller passes another");
}

// A default decides a shape if the rule does not come to the same without its value.
void Sizer::check_defaults(const VaryingCall &call, const Values &outputs, Lineage &lineage)
{
    for (size_t i = 0; i < std::min(call.inputs.size(), most_shaping_inputs); i++) {
        const TensorIndex input = find_default({call.node.inputs[i]});
        if (input == omitted)
            continue;
        const Value hidden = {call.value(i).type, call.value(i).shape};
        const Variation none;
        VaryingCall blind = call;
        blind.variations[i] = &none;
        blind.inputs[i] = &hidden;
        if (!have_same_shapes(apply_plain_rule(blind, lineage).outputs, outputs)) {
            note_default(call.node, input);
            lineage.follows_choice = true;
        }
    }
}

} // namespace importer
