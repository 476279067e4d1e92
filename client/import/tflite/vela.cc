#include "client/import/tflite/vela.h"

#include "client/import/program.h"

#include <algorithm>

namespace importer::tflite
{
namespace
{

// Each step on the NPU is held against each tensor.
constexpr size_t most_pairs = 24'000'000;

Ids ids_in_use(const Model &model, const Schedule &schedule)
{
    Ids ids;
    for (size_t i = 0; i < model.tensors.size(); i++)
        if (!model.tensors[i].is_npu_scratch)
            ids.take(schedule.lives[i].id, schedule.lives[i].id);
    return ids;
}

// Adds the parts of `scratch` that are free at its one step. `others` is sorted by offset.
void add_free_parts(const Placed &scratch, const std::vector<Placed> &others, Ids &ids,
                    std::vector<Placed> &parts)
{
    uint64_t start = scratch.offset;
    const auto add_up_to = [&](uint64_t limit) {
        limit = std::min(limit, scratch.end());
        if (start < limit)
            parts.push_back({ids.take(scratch.id, "scratch"), scratch.tensor, scratch.first,
                             scratch.last, limit - start, start});
    };
    for (const Placed &other : others) {
        if (other.first > scratch.first || other.last < scratch.first)
            continue;
        add_up_to(other.offset);
        start = std::max(start, other.end());
    }
    add_up_to(scratch.end());
}

} // namespace

void keep_vela_layout(const Model &model, const Schedule &schedule, Graph &graph)
{
    if (!has_offline_plan(model)) {
        note("the model is for the Ethos-U but has lost Vela's plan, which its commands depend "
             "on; compile it again");
        return;
    }
    std::unordered_map<std::string, uint64_t> offsets;
    Tensor block;
    block.kind = Kind::persistent;
    const std::vector<Placed> placement = read_placement(model, schedule);
    for (const Placed &placed : placement) {
        offsets[placed.id] = placed.offset;
        block.size = std::max(block.size, placed.end());
    }
    if (placement.empty())
        return;
    Ids ids;
    for (const Tensor &tensor : graph.tensors)
        ids.take(tensor.id, tensor.id);
    block.id = ids.take("vela_arena", "");
    for (Tensor &tensor : graph.tensors) {
        if (!offsets.count(tensor.id))
            continue;
        tensor.view_of = block.id;
        tensor.view_offset = offsets[tensor.id];
    }
    graph.tensors.push_back(block);
    note("the Ethos-U's commands depend on Vela's offsets, so its tensors keep them, inside " +
         quote(block.id));
}

void carve_scratch(const Model &model, const Schedule &schedule, std::vector<Placed> &placement)
{
    const auto is_scratch = [&](const Placed &p) { return model.tensors[p.tensor].is_npu_scratch; };
    std::stable_sort(placement.begin(), placement.end(),
                     [](const Placed &a, const Placed &b) { return a.offset < b.offset; });
    std::unordered_map<size_t, Placed> scratches;
    for (const Placed &placed : placement)
        if (is_scratch(placed))
            scratches.emplace(placed.tensor, placed);
    placement.erase(std::remove_if(placement.begin(), placement.end(), is_scratch),
                    placement.end());
    Ids ids = ids_in_use(model, schedule);
    std::vector<Placed> parts;
    size_t pairs = 0;
    for (size_t step = 1; step <= schedule.steps.size(); step++) {
        // The fast scratch is the same memory as the other, or stands for memory elsewhere.
        std::optional<Placed> span;
        for (size_t tensor : schedule.steps[step - 1].used) {
            const auto found = scratches.find(tensor);
            if (found == scratches.end())
                continue;
            span = span.value_or(found->second);
            const uint64_t end = std::max(span->end(), found->second.end());
            span->offset = std::min(span->offset, found->second.offset);
            span->size = end - span->offset;
        }
        if (!span)
            continue;
        if ((pairs += placement.size()) > most_pairs)
            throw Refusal("the model has too many Ethos-U operators and tensors; split it");
        // One step is many layers, so an output may take the bytes of an input that is done with.
        for (Placed &placed : placement)
            if (placed.last == step && placed.first < step && placed.offset >= span->offset &&
                placed.end() <= span->end() && !schedule.lives[placed.tensor].to_the_end &&
                !model.tensors[placed.tensor].is_variable)
                placed.last--;
        span->first = span->last = step;
        add_free_parts(*span, placement, ids, parts);
    }
    placement.insert(placement.end(), parts.begin(), parts.end());
    note("tensors lie inside the Ethos-U's scratch, which stands here for the bytes between them");
}

} // namespace importer::tflite
