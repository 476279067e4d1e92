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
                custom_options = 5, large_options_offset = 9, large_options_size = 10;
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

namespace builtin
{
constexpr int32_t depth_to_space = 5, l2_pool_2d = 12, space_to_depth = 26, gather = 36,
                  gather_nd = 107, if_else = 118, while_loop = 119, call_once = 129,
                  var_handle = 142;
}

// The fields of these three are the subgraphs that the operator calls.
namespace options_type
{
constexpr uint8_t if_else = 92, while_loop = 93, call_once = 103;
}

constexpr uint8_t resource_type = 13;

} // namespace importer::tflite
