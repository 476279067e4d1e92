// Vela, the Ethos-U's compiler, plans the arena itself. The NPU's commands hold those offsets, and
// its scratch tensors span the other tensors.
#pragma once

#include "client/import/tflite/offline_plan.h"

namespace importer::tflite
{

// Makes the tensors that Vela placed views of one block, which is planned as a whole.
void keep_vela_layout(const Model &model, const Schedule &schedule, Graph &graph);
// Replaces the scratch tensors by those parts of them that no other tensor holds.
void carve_scratch(const Model &model, const Schedule &schedule, std::vector<Placed> &placement);

} // namespace importer::tflite
