#include "client/import/tflite/sharing.h"

#include "client/import/program.h"
#include "client/import/tflite/leads.h"

#include <algorithm>

namespace importer::tflite
{
namespace
{

struct Permission {
    size_t step, output, input; // the step as in Life
    uint64_t lead;
    bool is_in_place;
};

std::vector<Permission> find_permissions(const Model &model, const Schedule &schedule,
                                         Sharing sharing)
{
    std::vector<Permission> permissions;
    if (sharing == Sharing::none)
        return permissions;
    if (model.is_for_ethos_u)
        throw Refusal("the model was compiled for the Ethos-U, and keeps the offsets that Vela "
                      "chose; leave --overlap and --in-place out");
    const auto is_written_once = [&](size_t tensor) {
        const Life &life = schedule.lives[tensor];
        return life.size && life.is_written && !life.is_rewritten;
    };
    for (size_t i = 0; i < schedule.steps.size(); i++) {
        const Step &step = schedule.steps[i];
        if (!step.op || step.produced.size() != 1)
            continue;
        // The caller of a subgraph still copies its tensors after the step of its last operator.
        const size_t output = step.produced[0];
        if (model.tensors[output].subgraph != schedule.entry || !is_written_once(output))
            continue;
        for (const Lead &lead : find_leads(model, *step.op)) {
            if (!is_written_once(lead.input) ||
                (sharing == Sharing::in_place && (lead.access == Access::spatial || lead.bytes)))
                continue;
            permissions.push_back({i + 1, output, lead.input, lead.bytes,
                                   sharing == Sharing::in_place || lead.access == Access::copy});
        }
    }
    return permissions;
}

} // namespace

std::string encode_record(Sharing sharing)
{
    if (sharing == Sharing::none)
        return "";
    return (sharing == Sharing::overlap ? "overlap" : "in-place") + std::string(" reference ") +
           std::string(checked_commit);
}

Sharing recorded_sharing(const Model &model)
{
    const auto entry = std::find_if(model.metadata.rbegin(), model.metadata.rend(),
                                    [](const Metadata &m) { return m.name == record_name; });
    if (entry == model.metadata.rend())
        return Sharing::none;
    const std::string_view record = model.buffers[entry->buffer].data;
    for (Sharing sharing : {Sharing::in_place, Sharing::overlap})
        if (record == encode_record(sharing))
            return sharing;
    throw Refusal("the model's offline plan was made by the rule " + quote(record) +
                  ", which this memplan does not know; update memplan, or replace the plan with "
                  "plan -o OUT.tflite");
}

void warn_of_kernels(Sharing sharing)
{
    if (sharing == Sharing::none)
        return;
    const std::string kernels =
        "TFLite Micro's reference kernels at commit " + std::string(checked_commit);
    warn("outputs may overwrite their inputs, which is safe only with " + kernels +
         "; with others, such as CMSIS-NN, results can be wrong without any error");
    print_kernels(kernels);
}

void add_permissions(const Model &model, const Schedule &schedule, Sharing sharing, Graph &graph)
{
    for (const Permission &permission : find_permissions(model, schedule, sharing)) {
        Op &op = graph.ops[permission.step - 1];
        const std::string &output = schedule.lives[permission.output].id;
        const std::string &input = schedule.lives[permission.input].id;
        if (permission.is_in_place)
            op.in_place.emplace_back(output, input);
        else
            op.overlap.push_back({output, input, permission.lead});
    }
}

void release_inputs(const Model &model, const Schedule &schedule, Sharing sharing,
                    std::vector<Placed> &placement)
{
    std::vector<Placed *> places(model.tensors.size());
    for (Placed &placed : placement)
        places[placed.tensor] = &placed;
    for (const Permission &permission : find_permissions(model, schedule, sharing)) {
        Placed *input = places[permission.input];
        const Placed *output = places[permission.output];
        if (!input || !output || input->last != permission.step ||
            schedule.lives[permission.input].to_the_end)
            continue;
        const bool is_kept = permission.is_in_place
                                 ? output->offset == input->offset
                                 : output->offset + permission.lead <= input->offset;
        if (!is_kept || output->end() <= input->offset)
            continue;
        if (output->end() < input->end())
            input->given_up = output->end() - input->offset;
        else
            input->last--;
    }
}

} // namespace importer::tflite
