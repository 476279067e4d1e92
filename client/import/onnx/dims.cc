#include "client/import/onnx/dims.h"

#include "client/import/onnx/expression.h"
#include "client/import/program.h"

#include <algorithm>
#include <charconv>

namespace importer
{
namespace
{

constexpr size_t most_listed = 32;

// Negative if the text is not a number from 0 to 2^63 - 1.
int64_t parse_number(std::string_view text)
{
    int64_t number = -1;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
    return parsed.ptr == text.data() + text.size() ? number : -1;
}

const std::string &symbol_of(const Declaration &tensor, size_t axis)
{
    static const std::string none;
    return axis < tensor.symbols.size() ? tensor.symbols[axis] : none;
}

// The names in an expression, or the text itself if it is none.
std::vector<std::string> names_in(const std::string &symbol)
{
    std::vector<std::string> names;
    const auto collect = [&](const std::string &name) {
        names.push_back(name);
        return int64_t{1} << 12;
    };
    return evaluate(symbol, collect) && !names.empty() ? names : std::vector{symbol};
}

template <typename Map, typename Key>
void set_once(Map &lengths, const Key &key, int64_t length, const std::string &name)
{
    const int64_t earlier = lengths.emplace(key, length).first->second;
    if (earlier != length)
        throw Refusal("--dim gives " + quote(name) + " both " + std::to_string(earlier) + " and " +
                      std::to_string(length) + "; keep one");
}

[[noreturn]] void refuse_unmatched(const std::string &name, const Model &model)
{
    std::vector<std::string> symbols, inputs;
    for (const Declaration &tensor : model.tensors)
        for (const std::string &symbol : tensor.symbols)
            if (!symbol.empty())
                symbols.push_back(quote(symbol));
    for (const TensorIndex input : model.graph.inputs)
        inputs.push_back(quote(model.tensors[input].name));
    throw Refusal(
        "--dim " + quote(name) + " matches nothing: the model " +
        (symbols.empty() ? "names no dimensions" : "names the dimensions " + join(symbols, ", ")) +
        (inputs.empty() ? "" : "; for TENSOR:AXIS, its inputs are " + join(inputs, ", ")));
}

std::string for_shell(const std::string &word)
{
    const auto is_plain = [](unsigned char c) {
        return isalnum(c) || std::string_view("_-./:=").find(static_cast<char>(c)) != SIZE_MAX;
    };
    if (std::all_of(word.begin(), word.end(), is_plain))
        return word;
    std::string quoted = "'";
    for (const char c : word)
        quoted += c == '\'' ? "'\\''" : std::string(1, c == '\n' || c == '\0' ? ' ' : c);
    return quoted + '\'';
}

} // namespace

GivenDims::GivenDims(const std::vector<std::string_view> &settings, const Model &model)
{
    std::unordered_set<std::string_view> all_symbols, all_tensors;
    for (const Declaration &tensor : model.tensors) {
        all_symbols.insert(tensor.symbols.begin(), tensor.symbols.end());
        if (!tensor.is_initializer)
            all_tensors.insert(tensor.name);
    }
    all_symbols.erase("");
    for (const TensorIndex input : model.graph.inputs) {
        for (const std::string &symbol : model.tensors[input].symbols) {
            if (symbol.empty())
                continue;
            plain_input_names.insert(symbol);
            input_names.insert(symbol);
            for (const std::string &name : names_in(symbol))
                input_names.insert(name);
        }
    }
    all_symbols.insert(input_names.begin(), input_names.end());
    for (const std::string_view setting : settings) {
        const size_t equals = setting.rfind('=');
        const int64_t length = parse_number(setting.substr(equals + 1));
        if (equals == std::string_view::npos || length < 0)
            throw Refusal("--dim " + quote(setting) + " must be NAME=N, with N below 2^63");
        all_one &= length == 1;
        const std::string name(setting.substr(0, equals));
        if (all_symbols.count(name)) {
            set_once(symbols, name, length, name);
            continue;
        }
        const size_t colon = name.rfind(':');
        const std::string tensor = name.substr(0, colon);
        const int64_t axis = colon == std::string::npos ? -1 : parse_number(name.substr(colon + 1));
        if (axis < 0 || axis >= static_cast<int64_t>(most_axes) || !all_tensors.count(tensor))
            refuse_unmatched(name, model);
        set_once(axes[tensor], static_cast<size_t>(axis), length, name);
    }
    bind_input_symbols(model);
}

// Setting an input's axis by number also sets its name.
void GivenDims::bind_input_symbols(const Model &model)
{
    for (const TensorIndex input : model.graph.inputs)
        for (const auto &[axis, length] : of_tensor(model.tensors[input]))
            if (const std::string &symbol = symbol_of(model.tensors[input], axis); !symbol.empty())
                set_once(symbols, symbol, length, symbol);
}

const std::map<size_t, int64_t> &GivenDims::of_tensor(const Declaration &tensor) const
{
    static const std::map<size_t, int64_t> none;
    const auto found = axes.find(tensor.name);
    return found == axes.end() ? none : found->second;
}

int64_t GivenDims::of_symbol(const Declaration &tensor, size_t axis) const
{
    const std::string &symbol = symbol_of(tensor, axis);
    if (const auto found = symbols.find(symbol); found != symbols.end())
        return found->second;
    // Other names stand for the most that a length can be, which a difference would turn around.
    const auto length_of = [&](const std::string &name) {
        const auto found = symbols.find(name);
        return found == symbols.end() || !input_names.count(name) ? unknown_dim : found->second;
    };
    return evaluate(symbol, length_of).value_or(unknown_dim);
}

bool GivenDims::sets(const Declaration &tensor, size_t axis) const
{
    return of_tensor(tensor).count(axis) || of_symbol(tensor, axis) >= 0;
}

bool GivenDims::follows_inputs(const Declaration &tensor, size_t axis) const
{
    const std::vector<std::string> names = names_in(symbol_of(tensor, axis));
    return std::all_of(names.begin(), names.end(),
                       [&](const std::string &name) { return input_names.count(name); });
}

bool GivenDims::are_all_one() const
{
    return all_one;
}

bool GivenDims::gives(int64_t length) const
{
    const auto has_it = [&](const auto &lengths) {
        return std::any_of(lengths.begin(), lengths.end(),
                           [&](const auto &each) { return each.second == length; });
    };
    return has_it(symbols) || std::any_of(axes.begin(), axes.end(), [&](const auto &tensor) {
               return has_it(tensor.second);
           });
}

std::vector<std::string> GivenDims::parts_to_give(const std::string &symbol) const
{
    std::vector<std::string> parts;
    for (const std::string &name : names_in(symbol)) {
        if (symbols.count(name))
            continue;
        if (!plain_input_names.count(name))
            return {symbol};
        parts.push_back(name);
    }
    return parts.empty() ? std::vector{symbol} : parts;
}

int64_t GivenDims::recall(const Declaration &tensor, size_t axis) const
{
    const int64_t given = of_symbol(tensor, axis);
    const auto found = learnt.find(symbol_of(tensor, axis));
    return given >= 0 || found == learnt.end() ? given : found->second;
}

void GivenDims::learn(const Declaration &tensor, const Dims &shape)
{
    if (shape.size() != tensor.symbols.size())
        return;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (tensor.symbols[axis].empty() || shape[axis] < 0)
            continue;
        int64_t &length = learnt.emplace(tensor.symbols[axis], shape[axis]).first->second;
        if (length != shape[axis])
            length = unknown_dim;
    }
}

std::string dim_flag(const Declaration &tensor, size_t axis, bool by_symbol,
                     const std::string &length)
{
    const std::string &symbol = symbol_of(tensor, axis);
    const bool is_named = by_symbol && !symbol.empty();
    return "--dim " +
           for_shell((is_named ? symbol : tensor.name + ':' + std::to_string(axis)) + '=' + length);
}

std::vector<std::string> missing_flags(const Declaration &tensor, const Value &value,
                                       const GivenDims *dims)
{
    if (!value.shape)
        return {dim_flag(tensor, 0, false), dim_flag(tensor, 1, false) + " (one for each axis)"};
    std::vector<std::string> flags;
    for (size_t axis = 0; axis < value.shape->size(); axis++) {
        if ((*value.shape)[axis] >= 0)
            continue;
        if (tensor.symbols.size() != value.shape->size() || tensor.symbols[axis].empty())
            flags.push_back(dim_flag(tensor, axis, false));
        else if (!dims)
            flags.push_back(dim_flag(tensor, axis));
        else
            for (const std::string &name : dims->parts_to_give(tensor.symbols[axis]))
                flags.push_back("--dim " + for_shell(name + "=N"));
    }
    return flags;
}

std::string join(const std::vector<std::string> &words, const std::string &separator)
{
    std::unordered_set<std::string_view> seen;
    std::string text;
    for (const std::string &word : words)
        if (seen.insert(word).second && seen.size() <= most_listed)
            text += (text.empty() ? "" : separator) + word;
    if (seen.size() > most_listed)
        text += " and " + std::to_string(seen.size() - most_listed) + " more";
    return text;
}

} // namespace importer
