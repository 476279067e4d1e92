// memplan-import-tflite prints the graph of the model on stdin.
//   --elements   also writes what its tensors hold to descriptor 3
//   --signature NAME  takes that signature in place of the first subgraph
//   --placement  prints its offline plan as CSV instead, if it has one; its ops go to descriptor 3
//   --embed      prints the model with the offsets on descriptor 3 as its offline plan
//   --in-place, --overlap=reference  give ops those permissions; --embed records the rule
//   --recorded   prints the graph under the rule that the model records
//   --external GLOB, --persistent GLOB  come first, and give tensors that kind
#include "client/import/kinds.h"
#include "client/import/program.h"
#include "client/import/tflite/offline_plan.h"
#include "client/import/tflite/resize.h"
#include "client/import/tflite/rewrite.h"
#include "client/import/tflite/sharing.h"
#include "client/import/tflite/vela.h"

#include <memory>

namespace importer::tflite
{
namespace
{

constexpr int offsets_descriptor = 3;

struct Request {
    bool wants_embedding = false, wants_placement = false, wants_elements = false;
    bool wants_recorded = false;
    std::optional<std::string_view> signature;
    Sharing sharing = Sharing::none;
};

Request parse(const Arguments &arguments)
{
    Request request;
    for (size_t i = 0; i < arguments.size(); i++) {
        if (arguments[i] == "--embed")
            request.wants_embedding = true;
        else if (arguments[i] == "--placement")
            request.wants_placement = true;
        else if (arguments[i] == "--elements")
            request.wants_elements = true;
        else if (arguments[i] == "--recorded")
            request.wants_recorded = true;
        else if (arguments[i] == "--in-place")
            request.sharing = std::max(request.sharing, Sharing::in_place);
        else if (arguments[i] == "--overlap=reference")
            request.sharing = Sharing::overlap;
        else if (arguments[i] == "--signature" && i + 1 < arguments.size())
            request.signature = arguments[++i];
        else
            throw Refusal(quote(arguments[i]) + " does not apply to a TFLite model; leave it out");
    }
    return request;
}

void embed(const Model &model, const Schedule &schedule, Sharing sharing)
{
    const std::unique_ptr<FILE, int (*)(FILE *)> offsets(fdopen(offsets_descriptor, "r"), fclose);
    if (!offsets)
        throw Refusal("--embed needs the offsets on descriptor 3; use memplanctl plan -o");
    print_with_plan(model, encode_offline_plan(model, schedule, offsets.get()),
                    encode_record(sharing));
}

void print_offline_plan(const Model &model, const Schedule &schedule, Sharing asked)
{
    const Sharing sharing = recorded_sharing(model);
    if (asked != Sharing::none && asked != sharing)
        throw Refusal("the model has an offline plan, which is judged by the rule that it was made "
                      "with; leave --overlap and --in-place out, or add --ignore-offsets to plan "
                      "it afresh");
    std::vector<Placed> placement = read_placement(model, schedule);
    release_inputs(model, schedule, sharing, placement);
    if (model.is_for_ethos_u)
        carve_scratch(model, schedule, placement);
    warn_of_kernels(sharing);
    print_placement(placement);
    std::vector<std::string> ids;
    ids.reserve(placement.size());
    for (const Placed &placed : placement)
        ids.push_back(placed.id);
    print_placed_ops(make_graph(model, schedule), ids);
}

Graph graph_under(const Model &model, const Schedule &schedule, Sharing sharing)
{
    Graph graph = make_graph(model, schedule);
    add_permissions(model, schedule, sharing, graph);
    if (model.is_for_ethos_u)
        keep_vela_layout(model, schedule, graph);
    return graph;
}

void import(std::string_view file, const Arguments &given)
{
    Arguments arguments = given;
    const GivenKinds kinds(arguments);
    const Request request = parse(arguments);
    Model model = read_model(file);
    resize_outputs(model);
    const Schedule schedule = make_schedule(model, request.signature);
    // These two are second runs, and the user has seen the notes.
    if (request.wants_embedding) {
        embed(model, schedule, request.sharing);
        return;
    }
    if (request.wants_recorded) {
        print_graph(graph_under(model, schedule, recorded_sharing(model)));
        return;
    }
    for (const std::string &text : schedule.notes)
        note(text);
    if (request.wants_placement && has_offline_plan(model)) {
        print_offline_plan(model, schedule, request.sharing);
        return;
    }
    Graph graph = graph_under(model, schedule, request.sharing);
    kinds.apply(graph);
    warn_of_kernels(request.sharing);
    print_graph(graph);
    if (request.wants_elements)
        print_elements(graph);
}

} // namespace
} // namespace importer::tflite

int main(int argc, char **argv)
{
    return importer::run(argc, argv, importer::tflite::import);
}
