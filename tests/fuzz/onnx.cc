// Runs the whole ONNX importer. Its main is renamed, and calls the run() below.
#include "client/import/program.h"

#include <cstdint>

int importer_main(int argc, char **argv);

namespace
{

std::string_view input;

} // namespace

// Any exception but a refusal is a finding, since its text would mean nothing to a user.
int importer::run(int /*argc*/, char ** /*argv*/,
                  void (*work)(std::string_view model, const Arguments &arguments))
{
    // Several seeds have an axis of this name.
    for (Arguments arguments : {Arguments{"--in-place"}, Arguments{"--dim", "n=3"}}) {
        // Without the flag the fusions are found too, but no graph is built from them.
        if (input.size() % 2)
            arguments.emplace_back("--fuse-qdq");
        try {
            work(input, arguments);
            return 0;
        } catch (const Refusal &) {
            continue;
        }
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = {reinterpret_cast<const char *>(data), size};
    return size ? importer_main(0, nullptr) : 0;
}
