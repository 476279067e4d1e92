// The names of TFLite's builtin operators.
#pragma once

#include <cstdint>
#include <string>

namespace importer::tflite
{

// Such as CONV_2D, or BUILTIN_300 for one that is newer than this memplan.
std::string builtin_name(int32_t code);

} // namespace importer::tflite
