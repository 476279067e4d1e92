// memplan-import-tflite prints the graph of the model on stdin.
//   --elements   also writes what its tensors hold to descriptor 3
//   --placement  prints its offline plan as CSV instead, if it has one
//   --embed      prints the model with the offsets on descriptor 3 as its offline plan
#include "client/import/program.h"
#include "client/import/tflite/offline_plan.h"
#include "client/import/tflite/rewrite.h"

#include <memory>

namespace importer::tflite
{
namespace
{

constexpr int offsets_descriptor = 3;

void embed(const Model &model, const Schedule &schedule)
{
    const std::unique_ptr<FILE, int (*)(FILE *)> offsets(fdopen(offsets_descriptor, "r"), fclose);
    if (!offsets)
        throw Refusal("--embed needs the offsets on descriptor 3; use memplanctl plan -o");
    print_with_plan(model, encode_offline_plan(model, schedule, offsets.get()));
}

void import(std::string_view file, const Arguments &arguments)
{
    const bool wants_embedding = arguments == Arguments{"--embed"};
    const bool wants_placement = arguments == Arguments{"--placement"};
    const bool wants_elements = arguments == Arguments{"--elements"};
    if (!arguments.empty() && !wants_embedding && !wants_placement && !wants_elements)
        throw Refusal(quote(arguments.back()) + " does not apply to a TFLite model; leave it out");
    const Model model = read_model(file);
    const Schedule schedule = make_schedule(model);
    // The user has seen the notes by the time there is a plan to embed.
    if (wants_embedding) {
        embed(model, schedule);
        return;
    }
    for (const std::string &text : schedule.notes)
        note(text);
    if (wants_placement && has_offline_plan(model)) {
        print_placement(model, schedule);
        return;
    }
    const Graph graph = make_graph(model, schedule);
    print_graph(graph);
    if (wants_elements)
        print_elements(graph);
}

} // namespace
} // namespace importer::tflite

int main(int argc, char **argv)
{
    return importer::run(argc, argv, importer::tflite::import);
}
