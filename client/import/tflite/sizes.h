// The bytes that TFLite Micro gives a tensor.
#pragma once

#include "client/import/tflite/model.h"

namespace importer::tflite
{

constexpr uint64_t arena_alignment = 16;

// Refuses a type that has none.
uint64_t element_size(const ModelTensor &tensor);
bool is_empty(const ModelTensor &tensor);
// Rounded up to the alignment. Refuses a tensor whose size the file does not settle.
uint64_t arena_size(const ModelTensor &tensor);
// Of a tensor that has a size.
const char *element_name(const ModelTensor &tensor);

} // namespace importer::tflite
