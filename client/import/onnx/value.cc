#include "client/import/onnx/value.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

namespace importer
{
namespace
{

constexpr const char *too_large = "a size or an index is above 2^63 - 1";

enum class Folding {
    never,
    as_signed,
    as_unsigned,
    as_real
};

struct ElementType {
    const char *name;
    int bits;
    Folding folding = Folding::never;
};

// By TensorProto.DataType, which has grown since libonnx 1.12.
constexpr ElementType element_types[] = {
    {"undefined", 0},
    {"float32", 32, Folding::as_real},
    {"uint8", 8, Folding::as_unsigned},
    {"int8", 8, Folding::as_signed},
    {"uint16", 16, Folding::as_unsigned},
    {"int16", 16, Folding::as_signed},
    {"int32", 32, Folding::as_signed},
    {"int64", 64, Folding::as_signed},
    {"string", 0},
    {"bool", 8, Folding::as_unsigned},
    {"float16", 16},
    {"float64", 64, Folding::as_real},
    {"uint32", 32, Folding::as_unsigned},
    {"uint64", 64, Folding::as_unsigned},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16},
    {"float8_e4m3fn", 8},
    {"float8_e4m3fnuz", 8},
    {"float8_e5m2", 8},
    {"float8_e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4_e2m1", 4},
    {"float8_e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
};

ElementType describe(int type)
{
    const bool is_listed = type >= 0 && static_cast<size_t>(type) < std::size(element_types);
    return element_types[is_listed ? type : element::unknown];
}

} // namespace

bool Value::has_full_shape() const
{
    return shape && std::all_of(shape->begin(), shape->end(), [](int64_t dim) { return dim >= 0; });
}

std::optional<int64_t> Value::bytes() const
{
    const int bits = element_bits(type);
    if (!bits || !shape || !has_full_shape())
        return std::nullopt;
    const int64_t count = count_elements(*shape);
    return bits < 8 ? divide_up(count, 8 / bits) : multiply(count, bits / 8);
}

int64_t add(int64_t a, int64_t b)
{
    require(!__builtin_add_overflow(a, b, &a), too_large);
    return a;
}

int64_t subtract(int64_t a, int64_t b)
{
    require(!__builtin_sub_overflow(a, b, &a), too_large);
    return a;
}

int64_t multiply(int64_t a, int64_t b)
{
    require(!__builtin_mul_overflow(a, b, &a), too_large);
    return a;
}

int64_t count_elements(const Dims &shape)
{
    if (std::find(shape.begin(), shape.end(), 0) != shape.end())
        return 0;
    int64_t count = 1;
    for (const int64_t dim : shape)
        count = multiply(count, dim);
    return count;
}

int64_t as_whole(const Number &number)
{
    if (const auto *whole = std::get_if<int64_t>(&number))
        return *whole;
    require(std::abs(std::get<double>(number)) < 0x1p63, too_large);
    return static_cast<int64_t>(std::get<double>(number));
}

double as_real(const Number &number)
{
    return std::visit([](auto held) { return static_cast<double>(held); }, number);
}

int64_t divide_up(int64_t dividend, int64_t positive_divisor)
{
    return dividend / positive_divisor + (dividend % positive_divisor > 0);
}

size_t to_axis(int64_t axis, size_t rank)
{
    const auto count = static_cast<int64_t>(rank);
    require(axis >= -count && axis < count, "an axis is out of range");
    return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

bool is_small(const Dims &shape)
{
    int64_t count = 1;
    for (const int64_t dim : shape) {
        if (dim < 0 || dim > most_folded_elements)
            return false;
        count *= std::max<int64_t>(dim, 1);
        if (count > most_folded_elements)
            return false;
    }
    return true;
}

int element_bits(int type)
{
    return describe(type).bits;
}

const char *element_name(int type)
{
    return describe(type).name;
}

bool is_real(int type)
{
    return describe(type).folding == Folding::as_real;
}

Number convert(const Number &number, int type)
{
    const auto [name, bits, folding] = describe(type);
    require(folding != Folding::never, "such elements are not folded");
    const double real = as_real(number);
    if (type == element::boolean)
        return int64_t{real != 0};
    if (type == element::float64)
        return real;
    if (type == element::float32) {
        require(std::abs(real) <= std::numeric_limits<float>::max(), too_large);
        return double{static_cast<float>(real)};
    }
    const int64_t whole = as_whole(number);
    const bool is_signed = folding == Folding::as_signed;
    require(is_signed || whole >= 0, too_large);
    if (bits < 64) {
        const int64_t limit = int64_t{1} << (bits - is_signed);
        require(whole >= -limit && whole < limit, too_large);
    }
    return whole;
}

std::string show(const Dims &shape)
{
    std::string text;
    for (const int64_t dim : shape)
        text += (text.empty() ? "" : ", ") + (dim < 0 ? "?" : std::to_string(dim));
    return '[' + text + ']';
}

} // namespace importer
