// TFLite Micro's offline plan: an offset for every tensor, in a metadata entry.
#pragma once

#include "client/import/tflite/schedule.h"

#include <cstdio>

namespace importer::tflite
{

constexpr std::string_view offline_plan_name = "OfflineMemoryAllocation";

// A tensor with an offset. Its steps are as in Life.
struct Placed {
    std::string id;
    size_t tensor = 0, first = 0, last = 0;
    uint64_t size = 0, offset = 0;
    uint64_t given_up = 0; // so many of its first bytes are an output's at its last step

    uint64_t end() const
    {
        return offset + size;
    }
};

bool has_offline_plan(const Model &model);
// Of a model that has an offline plan.
std::vector<Placed> read_placement(const Model &model, const Schedule &schedule);
// As CSV.
void print_placement(const std::vector<Placed> &placement);
// The entry's bytes. `offsets` has a line for each planned tensor.
std::string encode_offline_plan(const Model &model, const Schedule &schedule, FILE *offsets);

} // namespace importer::tflite
