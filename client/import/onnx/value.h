// What is known of a tensor before the model runs.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace importer
{

// TensorProto.DataType's numbers, where a rule needs one by name.
namespace element
{
constexpr int unknown = 0, float32 = 1, uint8 = 2, int32 = 6, int64 = 7, string = 8, boolean = 9,
              float64 = 11, uint32 = 12;
// Not of ONNX's: a sequence, map, optional or sparse tensor.
constexpr int container = -1;
} // namespace element

using Dims = std::vector<int64_t>;
constexpr int64_t unknown_dim = -1;
constexpr size_t most_axes = 64;

using Number = std::variant<int64_t, double>;
using Numbers = std::vector<Number>;
// Shape arithmetic is done on short lists. Larger tensors' contents are never looked at.
constexpr int64_t most_folded_elements = 1024;

struct Value {
    int type = element::unknown;
    std::optional<Dims> shape;
    std::optional<Numbers> contents;
    // Where runtimes differ, the shape that some give. It counts if the file stores it, and it
    // always gets room.
    std::optional<Dims> other_shape;

    bool has_full_shape() const;
    // Empty unless the type and the shape are known. Throws Misfit on overflow.
    std::optional<int64_t> bytes() const;
};

// An operator's inputs or attributes break its rule.
struct Misfit : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char *otherwise)
{
    if (!holds)
        throw Misfit(otherwise);
}

// These throw Misfit on overflow.
int64_t add(int64_t a, int64_t b);
int64_t subtract(int64_t a, int64_t b);
int64_t multiply(int64_t a, int64_t b);
int64_t count_elements(const Dims &shape);
int64_t as_whole(const Number &number);

double as_real(const Number &number);
int64_t divide_up(int64_t dividend, int64_t positive_divisor);
// A negative axis counts from the end.
size_t to_axis(int64_t axis, size_t rank);
bool is_small(const Dims &shape);
// Zero for a type without a fixed width.
int element_bits(int type);
const char *element_name(int type);
bool is_real(int type);
// The number as an element of that type. Throws Misfit if it is out of range or never folded.
Number convert(const Number &number, int type);
std::string show(const Dims &shape);

} // namespace importer
