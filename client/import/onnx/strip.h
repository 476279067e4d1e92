#pragma once

#include <string>
#include <string_view>

namespace importer
{

// The serialised ModelProto without the contents of its large tensors. Parsing would copy them;
// this way their pages are not even read.
std::string strip_weights(std::string_view model);

} // namespace importer
