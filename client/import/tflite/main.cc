// memplan-import-tflite prints the graph of the model on stdin.
//   --elements   also writes what its tensors hold to descriptor 3
//   --signature NAME  takes that signature in place of the first subgraph
//   --placement  prints its offline plan as CSV instead, if it has one
//   --embed      prints the model with the offsets on descriptor 3 as its offline plan
//   --external GLOB, --persistent GLOB  come first, and give tensors that kind
#include "client/import/kinds.h"
#include "client/import/program.h"
#include "client/import/tflite/offline_plan.h"
#include "client/import/tflite/resize.h"
#include "client/import/tflite/rewrite.h"
#include "client/import/tflite/vela.h"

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

void import(std::string_view file, const Arguments &given)
{
    Arguments arguments = given;
    const GivenKinds kinds(arguments);
    bool wants_embedding = false, wants_placement = false, wants_elements = false;
    std::optional<std::string_view> signature;
    for (size_t i = 0; i < arguments.size(); i++) {
        if (arguments[i] == "--embed")
            wants_embedding = true;
        else if (arguments[i] == "--placement")
            wants_placement = true;
        else if (arguments[i] == "--elements")
            wants_elements = true;
        else if (arguments[i] == "--signature" && i + 1 < arguments.size())
            signature = arguments[++i];
        else
            throw Refusal(quote(arguments[i]) + " does not apply to a TFLite model; leave it out");
    }
    Model model = read_model(file);
    resize_outputs(model);
    const Schedule schedule = make_schedule(model, signature);
    // The user has seen the notes by the time there is a plan to embed.
    if (wants_embedding) {
        embed(model, schedule);
        return;
    }
    for (const std::string &text : schedule.notes)
        note(text);
    if (wants_placement && has_offline_plan(model)) {
        std::vector<Placed> placement = read_placement(model, schedule);
        if (model.is_for_ethos_u)
            carve_scratch(model, schedule, placement);
        print_placement(placement);
        return;
    }
    Graph graph = make_graph(model, schedule);
    if (model.is_for_ethos_u)
        keep_vela_layout(model, schedule, graph);
    kinds.apply(graph);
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
