#include "client/import/tflite/sizes.h"

#include "client/import/program.h"

#include <algorithm>
#include <iterator>

namespace importer::tflite
{
namespace
{

struct ElementType {
    const char *name;
    uint64_t size; // 0 if TFLite Micro has none for it
};

// By their number in the schema. The runtime gives an int4 a whole byte.
constexpr ElementType element_types[] = {
    {"float32", 4}, {"float16", 2},       {"int32", 4},       {"uint8", 1},     {"int64", 8},
    {"string", 0},  {"bool", 1},          {"int16", 2},       {"complex64", 8}, {"int8", 1},
    {"float64", 8}, {"complex128", 16},   {"uint64", 8},      {"resource", 4},  {"variant", 0},
    {"uint32", 4},  {"uint16", 2},        {"int4", 1},        {"bfloat16", 2},  {"int2", 0},
    {"uint4", 0},   {"float8_e4m3fn", 0}, {"float8_e5m2", 0},
};

constexpr uint64_t largest_size = INT64_MAX - arena_alignment;

} // namespace

uint64_t element_size(const ModelTensor &tensor)
{
    const bool is_known = tensor.type < std::size(element_types);
    if (is_known && element_types[tensor.type].size)
        return element_types[tensor.type].size;
    throw Refusal(describe(tensor) + " has the type " +
                  (is_known ? element_types[tensor.type].name : std::to_string(tensor.type)) +
                  ", to which TFLite Micro gives no size; convert the model without that type");
}

bool is_empty(const ModelTensor &tensor)
{
    return std::count(tensor.shape.begin(), tensor.shape.end(), 0);
}

const char *element_name(const ModelTensor &tensor)
{
    return element_types[tensor.type].name;
}

uint64_t arena_size(const ModelTensor &tensor)
{
    uint64_t size = element_size(tensor);
    for (int32_t dimension : tensor.shape) {
        if (dimension < 0)
            throw Refusal(describe(tensor) + " has the dimension " + std::to_string(dimension) +
                          ", so its size is unknown; convert the model with fixed shapes");
        if (__builtin_mul_overflow(size, dimension, &size) || size > largest_size)
            throw Refusal(describe(tensor) + " has 2^63 bytes or more; check its shape");
    }
    return (size + arena_alignment - 1) / arena_alignment * arena_alignment;
}

} // namespace importer::tflite
