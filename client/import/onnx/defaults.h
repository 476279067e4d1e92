// An initializer that is also an input is a default, which the caller may override. Many exporters
// list all weights so, and so it stays a weight unless the user shows that it is more.
#pragma once

#include "client/import/onnx/model.h"

namespace importer
{

// Makes an input of each default that has an axis which a --dim names.
void plan_overridden_defaults(Model &model, const std::vector<std::string_view> &settings);

} // namespace importer
