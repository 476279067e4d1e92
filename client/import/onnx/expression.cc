#include "client/import/onnx/expression.h"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace importer
{
namespace
{

// It also limits the recursion.
constexpr size_t longest_expression = 512;

// Whatever cannot be worked out is NaN, which spreads to the result.
struct Parser {
    std::string_view rest;
    const std::function<int64_t(const std::string &)> &length_of;

    bool take(std::string_view token)
    {
        rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
        if (rest.substr(0, token.size()) != token)
            return false;
        rest.remove_prefix(token.size());
        return true;
    }

    double sum()
    {
        double value = product();
        for (bool adds = false; (adds = take("+")) || take("-");)
            value += adds ? product() : -product();
        return value;
    }

    double product()
    {
        for (double value = factor();;) {
            if (take("*"))
                value *= factor();
            else if (take("//"))
                value = std::floor(value / factor());
            else if (take("/"))
                value /= factor();
            else
                return value;
        }
    }

    double factor()
    {
        if (take("-"))
            return -factor();
        if (take("("))
            return call("");
        std::string word;
        for (; !rest.empty() && (isalnum(static_cast<unsigned char>(rest[0])) || rest[0] == '_');
             rest.remove_prefix(1))
            word += rest[0];
        if (word.empty())
            return NAN;
        if (word.find_first_not_of("0123456789") == std::string::npos)
            return strtod(word.c_str(), nullptr);
        if (take("("))
            return call(word);
        const int64_t length = length_of(word);
        return length < 0 ? NAN : static_cast<double>(length);
    }

    double call(const std::string &function)
    {
        const bool is_max = function == "Max" || function == "max";
        const bool is_min = function == "Min" || function == "min";
        double value = sum();
        while ((is_max || is_min) && take(",")) {
            const double next = sum();
            value = std::isnan(next) || (is_max ? next > value : next < value) ? next : value;
        }
        if (!take(")"))
            return NAN;
        if (function == "floor")
            return std::floor(value);
        if (function == "ceil" || function == "ceiling")
            return std::ceil(value);
        return function.empty() || is_max || is_min ? value : NAN;
    }
};

} // namespace

std::optional<int64_t> evaluate(const std::string &text,
                                const std::function<int64_t(const std::string &)> &length_of)
{
    if (text.size() > longest_expression)
        return std::nullopt;
    Parser parser = {text, length_of};
    const double value = parser.sum();
    if (!parser.rest.empty() || std::isnan(value) || value < 0 || value >= 0x1p53)
        return std::nullopt;
    return static_cast<int64_t>(std::ceil(value));
}

} // namespace importer
