// The numbers that TFLite's schema gives to the fields and values that memplan uses.
#pragma once

#include "client/import/tflite/table.h"

namespace importer::tflite
{

constexpr const char *file_identifier = "TFL3";
constexpr uint32_t schema_version = 3;

namespace model_field
{
// All but the version point to something.
constexpr Field version = 0, operator_codes = 1, subgraphs = 2, description = 3, buffers = 4,
                metadata = 6, signature_defs = 7, known_count = 10;
} // namespace model_field

namespace subgraph_field
{
constexpr Field tensors = 0, inputs = 1, outputs = 2, operators = 3, name = 4;
}

namespace tensor_field
{
constexpr Field shape = 0, type = 1, buffer = 2, name = 3, quantization = 4, is_variable = 5,
                shape_signature = 7, external_buffer = 10;
}

namespace quantization_field
{
constexpr Field min = 0, max = 1, scale = 2, zero_point = 3;
}

namespace operator_field
{
constexpr Field opcode_index = 0, inputs = 1, outputs = 2, options_type = 3, options = 4,
                custom_options = 5, large_options_offset = 9, large_options_size = 10,
                second_options_type = 11;
}

namespace code_field
{
constexpr Field old_builtin = 0, custom = 1, builtin = 3;
}

namespace buffer_field
{
constexpr Field data = 0, offset = 1, size = 2;
}

namespace metadata_field
{
constexpr Field name = 0, buffer = 1;
}

namespace signature_field
{
constexpr Field key = 2, subgraph = 4;
}

namespace builtin
{
constexpr int32_t average_pool_2d = 1, conv_2d = 3, depthwise_conv_2d = 4, depth_to_space = 5,
                  embedding_lookup = 7, l2_pool_2d = 12, max_pool_2d = 17, reshape = 22,
                  space_to_depth = 26, custom = 32, pad = 34, gather = 36, pad_v2 = 60,
                  gather_nd = 107, batch_matmul = 126, var_handle = 142, stablehlo_case = 209;
}

namespace options_type
{
constexpr uint8_t conv_2d = 1, depthwise_conv_2d = 2, pool_2d = 5;
}

constexpr int32_t same_padding = 0, valid_padding = 1;

// An operator whose options name subgraphs, in `count` fields from `first`.
struct Caller {
    int32_t builtin;
    Field type_field; // which of an operator's two unions has them; their table is the next field
    uint8_t options_type;
    Field first, count;
};

constexpr Caller callers[] = {
    {118, operator_field::options_type, 92, 0, 2},        // IF
    {119, operator_field::options_type, 93, 0, 2},        // WHILE
    {129, operator_field::options_type, 103, 0, 1},       // CALL_ONCE
    {174, operator_field::second_options_type, 6, 1, 1},  // STABLEHLO_REDUCE
    {190, operator_field::second_options_type, 7, 6, 1},  // STABLEHLO_SCATTER
    {198, operator_field::second_options_type, 13, 5, 1}, // STABLEHLO_REDUCE_WINDOW
    {199, operator_field::second_options_type, 14, 2, 1}, // STABLEHLO_SORT
    {200, operator_field::second_options_type, 15, 0, 2}, // STABLEHLO_WHILE
    {206, operator_field::second_options_type, 21, 1, 1}, // STABLEHLO_COMPOSITE
    {builtin::stablehlo_case, operator_field::second_options_type, 23, 0, 1}, // a list of them
};

constexpr uint8_t int32_type = 2, bool_type = 6, resource_type = 13;
// float32, int32, uint8, bool, int16 and int8.
constexpr uint8_t plain_types[] = {0, int32_type, 3, bool_type, 7, 9};

} // namespace importer::tflite
