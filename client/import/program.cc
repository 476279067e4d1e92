#include "client/import/program.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <sys/mman.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>
#include <unistr.h>

namespace importer
{
namespace
{

constexpr size_t longest_quote = 100;
// Leaves room in a graph's 4,096 bytes for a repeat's number and a workspace's suffix.
constexpr size_t longest_name = 4000;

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

void note(const std::string &text)
{
    fprintf(stderr, "note: %s\n", text.c_str());
}

std::string quote(std::string_view text)
{
    std::string shown(text.substr(0, longest_quote));
    std::replace(shown.begin(), shown.end(), '\n', ' ');
    std::replace(shown.begin(), shown.end(), '\0', ' ');
    return '"' + shown + (text.size() > longest_quote ? "...\"" : "\"");
}

bool can_be_id(std::string_view name)
{
    return !name.empty() && name.size() <= longest_name &&
           name.find('\0') == std::string_view::npos &&
           !u8_check(reinterpret_cast<const uint8_t *>(name.data()), name.size());
}

std::string Ids::take(std::string_view name, const std::string &fallback)
{
    const std::string stem = can_be_id(name) ? std::string(name) : fallback;
    std::string id = stem;
    while (!taken.insert(id).second)
        id = stem + '#' + std::to_string(++repeats[stem] + 1);
    return id;
}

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
