// TFLite's metadata tools append a zip archive of labels and vocabularies to the model.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace importer::tflite
{

// The positions of the archive's 32-bit fields that count from the start of the file, if any.
std::vector<size_t> find_zip_offsets(std::string_view file);

} // namespace importer::tflite
