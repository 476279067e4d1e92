#include "client/import/program.h"

#include <algorithm>
#include <cstdio>
#include <unistr.h>

namespace importer
{
namespace
{

constexpr size_t longest_quote = 100;
// Leaves room in a graph's 4,096 bytes for a repeat's number and a workspace's suffix.
constexpr size_t longest_name = 4000;

} // namespace

void note(const std::string &text)
{
    fprintf(stderr, "note: %s\n", text.c_str());
}

void warn(const std::string &text)
{
    fprintf(stderr, "warning: %s\n", text.c_str());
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

} // namespace importer
