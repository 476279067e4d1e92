#pragma once

#include "client/import/onnx/model.h"

namespace importer
{

Model read_model(std::string_view file);

} // namespace importer
