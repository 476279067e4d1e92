// When each tensor is live, in the steps that TFLite Micro counts.
#pragma once

#include "client/import/graph.h"
#include "client/import/tflite/model.h"

namespace importer::tflite
{

// An operator, or the copying of a called subgraph's inputs. Its lists hold planned tensors.
struct Step {
    std::string id;
    TensorList produced, used;
    // It touches state that those lists do not show, so it cannot pass another step that does.
    bool keeps_order = false;
    const Operator *op = nullptr;
};

struct Life {
    std::string id;
    uint64_t size = 0; // 0 if it is not planned
    // Step 0 is the start, and Schedule::steps[i] is step i + 1. Both ends are inclusive.
    size_t first = 0, last = 0;
    bool to_the_end = false;
    bool is_written = false;
    bool is_rewritten = false;
};

struct Schedule {
    size_t entry = 0; // the subgraph that is run
    std::vector<Step> steps;
    std::vector<Life> lives; // one for each of Model::tensors
    std::vector<std::string> notes;
};

// Without a signature, it runs the first subgraph, which must lead to all the others.
Schedule make_schedule(const Model &model, std::optional<std::string_view> signature);
// Its tensors are the planned ones, in the model's order.
Graph make_graph(const Model &model, const Schedule &schedule);

} // namespace importer::tflite
