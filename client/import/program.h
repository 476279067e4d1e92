// How memplanctl and an importer talk. The model is stdin, which is a regular file, and the result
// goes to stdout. Each line of stderr is shown to the user, escaped and after the file's name.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace importer
{

// The model cannot be imported. The text names the thing, the cause and the way out.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Tells the user something that does not stop the import.
void note(const std::string &text);
// The same, for what can go wrong later without any error.
void warn(const std::string &text);
// A model's text as it goes into a message: in double quotes, shortened and on one line.
std::string quote(std::string_view text);

// Whether a graph can hold the text.
bool can_be_id(std::string_view name);

// Makes ids of a model's names, which may be empty, repeated, endless or not text at all.
class Ids
{
  public:
    // The name itself if it will do; otherwise `fallback`. A repeat gets "#2", "#3" and so on.
    std::string take(std::string_view name, const std::string &fallback);

  private:
    std::unordered_set<std::string> taken;
    std::unordered_map<std::string, size_t> repeats;
};

using Arguments = std::vector<std::string_view>;
// The whole of main: maps the model, calls `work`, and turns what that throws into a message.
int run(int argc, char **argv, void (*work)(std::string_view model, const Arguments &arguments));

} // namespace importer
