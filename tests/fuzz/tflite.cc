// Reads a TFLite model, and takes it as far as a written plan, with and without a signature.
#include "client/import/program.h"
#include "client/import/tflite/resize.h"
#include "client/import/tflite/rewrite.h"
#include "client/import/tflite/sharing.h"
#include "client/import/tflite/vela.h"

#include <memory>

namespace importer::tflite
{
namespace
{

// Any exception but a refusal is a finding, since its text would mean nothing to a user.
template <typename Work> void unless_refused(Work work)
{
    try {
        work();
    } catch (const Refusal &) {
        return;
    }
}

void exercise(const Model &model, const Schedule &schedule)
{
    Graph graph = make_graph(model, schedule);
    if (model.is_for_ethos_u)
        keep_vela_layout(model, schedule, graph);
    else
        add_permissions(model, schedule, Sharing::overlap, graph);
    print_graph(graph);
    if (has_offline_plan(model))
        unless_refused([&] {
            std::vector<Placed> placement = read_placement(model, schedule);
            release_inputs(model, schedule, recorded_sharing(model), placement);
            carve_scratch(model, schedule, placement);
            print_placement(placement);
        });
    std::string lines;
    for (size_t i = 0; i < graph.tensors.size(); i++)
        lines += "16\n";
    const std::unique_ptr<FILE, int (*)(FILE *)> offsets(fmemopen(lines.data(), lines.size(), "r"),
                                                         fclose);
    if (offsets)
        print_with_plan(model, encode_offline_plan(model, schedule, offsets.get()),
                        encode_record(Sharing::overlap));
}

void fuzz(std::string_view file)
{
    Model model = read_model(file);
    resize_outputs(model);
    unless_refused([&] { exercise(model, make_schedule(model, std::nullopt)); });
    if (!model.signatures.empty())
        exercise(model, make_schedule(model, model.signatures.back().name));
}

} // namespace
} // namespace importer::tflite

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    importer::tflite::unless_refused([&] {
        importer::tflite::fuzz({reinterpret_cast<const char *>(data), size});
    });
    return 0;
}
