// The rule by which an operator's output may take bytes of its inputs.
#pragma once

#include "client/import/tflite/offline_plan.h"

namespace importer::tflite
{

enum class Sharing {
    none,
    in_place,
    overlap
};

// The metadata entry that names the rule of the offline plan. Without one, the rule is `none`.
constexpr std::string_view record_name = "memplan.sharing";

// The entry's bytes, or nothing for `none`.
std::string encode_record(Sharing sharing);
Sharing recorded_sharing(const Model &model);
// Tells the user, and memplanctl on descriptor 3, which kernels the plan is for.
void warn_of_kernels(Sharing sharing);

void add_permissions(const Model &model, const Schedule &schedule, Sharing sharing, Graph &graph);
// Where an output keeps to its permission, takes the bytes that it covers from its input's last
// step.
void release_inputs(const Model &model, const Schedule &schedule, Sharing sharing,
                    std::vector<Placed> &placement);

} // namespace importer::tflite
