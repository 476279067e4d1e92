// Puts an offline plan into a model, and keeps all else.
#pragma once

#include "client/import/tflite/model.h"

namespace importer::tflite
{

// Writes the new file to stdout. `record` names the plan's rule, or is empty.
void print_with_plan(const Model &model, std::string_view plan, std::string_view record);

} // namespace importer::tflite
