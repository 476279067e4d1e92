// Apart from program.cc, so that a fuzzer can link a run() of its own.
#include "client/import/program.h"

#include <cerrno>
#include <cstdio>
#include <sys/mman.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace importer
{
namespace
{

std::string_view map_stdin()
{
    struct stat status = {};
    if (fstat(STDIN_FILENO, &status) < 0 || !S_ISREG(status.st_mode))
        throw Refusal("this program is for memplanctl to run; use memplanctl convert");
    if (status.st_size == 0)
        throw Refusal("the file is empty");
    auto size = static_cast<size_t>(status.st_size);
    void *bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    if (bytes == MAP_FAILED)
        throw std::system_error(errno, std::generic_category(), "cannot read it");
    return {static_cast<const char *>(bytes), size};
}

} // namespace

int run(int argc, char **argv, void (*work)(std::string_view model, const Arguments &arguments))
{
    try {
        work(map_stdin(), Arguments(argv + 1, argv + argc));
        if (fflush(stdout) != 0 || ferror(stdout))
            throw std::system_error(errno, std::generic_category(), "cannot write the result");
        return 0;
    } catch (const std::bad_alloc &) {
        fputs("out of memory\n", stderr);
    } catch (const std::exception &failure) {
        fprintf(stderr, "%s\n", failure.what());
    }
    return 1;
}

} // namespace importer
