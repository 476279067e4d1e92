// TFLite Micro's offline plan: an offset for every tensor, in a metadata entry.
#pragma once

#include "client/import/tflite/schedule.h"

#include <cstdio>

namespace importer::tflite
{

constexpr std::string_view offline_plan_name = "OfflineMemoryAllocation";

bool has_offline_plan(const Model &model);
// Prints the model's offline plan as a CSV placement.
void print_placement(const Model &model, const Schedule &schedule);
// The entry's bytes. `offsets` has a line for each planned tensor.
std::string encode_offline_plan(const Model &model, const Schedule &schedule, FILE *offsets);

} // namespace importer::tflite
