#include "client/import/tflite/offline_plan.h"

#include "client/import/program.h"
#include "client/import/tflite/sizes.h"
#include "client/import/tflite/table.h"

#include <algorithm>
#include <charconv>
#include <cinttypes>
#include <cstring>

namespace importer::tflite
{
namespace
{

constexpr int32_t plan_version = 1;
constexpr int32_t at_run_time = -1;
// The version, the number of subgraphs and the number of offsets.
constexpr size_t header_words = 3;

// Of several, the runtime obeys the last.
const Metadata *find_entry(const Model &model)
{
    const auto entry = std::find_if(model.metadata.rbegin(), model.metadata.rend(),
                                    [](const Metadata &m) { return m.name == offline_plan_name; });
    return entry == model.metadata.rend() ? nullptr : &*entry;
}

[[noreturn]] void refuse_plan(const std::string &cause)
{
    throw Refusal("the model's offline plan " + cause + "; replace it with plan -o OUT.tflite");
}

std::vector<int32_t> decode(const Model &model, const Metadata &entry)
{
    const std::string_view bytes = model.buffers[entry.buffer].data;
    std::vector<int32_t> words;
    for (size_t at = 0; at + sizeof(int32_t) <= bytes.size(); at += sizeof(int32_t))
        words.push_back(flatbuffers::ReadScalar<int32_t>(bytes.data() + at));
    const size_t count = model.tensors.size();
    if (words.size() < header_words + count ||
        words[header_words - 1] != static_cast<int32_t>(count))
        refuse_plan("does not have one offset for each of its " + std::to_string(count) +
                    " tensors");
    words.erase(words.begin(), words.begin() + header_words);
    for (size_t i = 0; i < count; i++)
        if (words[i] < at_run_time)
            refuse_plan("puts " + describe(model.tensors[i]) + " at " + std::to_string(words[i]));
    return words;
}

// Always in quotes. The CSV reader takes an apostrophe off what looks like a formula.
std::string csv_cell(const std::string &id)
{
    const size_t start = id.find_first_not_of('\'');
    const bool is_like_formula = start != std::string::npos && strchr("=+-@\t\r", id[start]);
    std::string cell = is_like_formula ? "\"'" : "\"";
    for (char letter : id)
        cell.append(letter == '"' ? 2 : 1, letter);
    return cell + '"';
}

int32_t read_offset(FILE *offsets, const ModelTensor &tensor, uint64_t size)
{
    char line[32] = "";
    uint64_t offset = 0;
    if (!fgets(line, sizeof line, offsets))
        throw Refusal("the plan has no offset for " + describe(tensor));
    const auto [end, error] = std::from_chars(line, line + strlen(line), offset);
    if (error != std::errc() || *end != '\n' || offset % arena_alignment != 0)
        throw Refusal("the offset of " + describe(tensor) +
                      " is not a multiple of 16, which TFLite Micro needs");
    if (offset > INT32_MAX || size > INT32_MAX - offset)
        throw Refusal(describe(tensor) + " would end above 2^31 - 1 bytes, which an offline plan " +
                      "cannot express; write the plan as JSON or CSV");
    return static_cast<int32_t>(offset);
}

void leave_to_runtime(const Model &model, size_t tensor, std::vector<int32_t> &offsets,
                      const std::string &reason)
{
    if (offsets[tensor] != at_run_time)
        note(describe(model.tensors[tensor]) + " gets no offset, since " + reason +
             "; the arena may be larger than the peak");
    offsets[tensor] = at_run_time;
}

void withdraw_unsafe_offsets(const Model &model, std::vector<int32_t> &offsets)
{
    for (size_t i = 0; i < model.tensors.size(); i++) {
        const ModelTensor &tensor = model.tensors[i];
        if (tensor.resizing == Resizing::unknown)
            leave_to_runtime(model, i, offsets, "its kernel may resize it");
        // The runtime looks for a variable's -1 by its index within its subgraph, and without
        // that gives the variable no memory at all.
        if (tensor.is_variable)
            leave_to_runtime(model, tensor.index, offsets,
                             "TFLite Micro would take it for that of the variable " +
                                 describe(tensor));
    }
}

} // namespace

bool has_offline_plan(const Model &model)
{
    return find_entry(model);
}

std::vector<Placed> read_placement(const Model &model, const Schedule &schedule)
{
    const std::vector<int32_t> offsets = decode(model, *find_entry(model));
    const size_t end = schedule.steps.size();
    size_t unplaced = 0;
    std::vector<Placed> placement;
    for (size_t i = 0; i < model.tensors.size(); i++) {
        const ModelTensor &tensor = model.tensors[i];
        const Life &life = schedule.lives[i];
        if (offsets[i] == at_run_time) {
            if (tensor.is_variable && offsets[tensor.index] != at_run_time)
                refuse_plan("leaves the variable " + describe(tensor) + " without memory");
            unplaced += life.size != 0;
        } else if (life.size) {
            placement.push_back({life.id, i, life.first, life.to_the_end ? end : life.last,
                                 life.size, static_cast<uint64_t>(offsets[i])});
        } else if (tensor.is_variable && !is_empty(tensor)) {
            placement.push_back(
                {life.id, i, 0, end, arena_size(tensor), static_cast<uint64_t>(offsets[i])});
        }
    }
    if (unplaced)
        note("tensors that the offline plan leaves to the runtime are left out: " +
             std::to_string(unplaced));
    return placement;
}

void print_placement(const std::vector<Placed> &placement)
{
    const bool has_windows = std::any_of(placement.begin(), placement.end(),
                                         [](const Placed &placed) { return placed.given_up > 0; });
    printf("id,lower,upper,size,alignment,offset%s\n", has_windows ? ",gaps" : "");
    for (const Placed &placed : placement) {
        printf("%s,%zu,%zu,%" PRIu64 ",%" PRIu64 ",%" PRIu64 "%s", csv_cell(placed.id).c_str(),
               placed.first, placed.last + 1, placed.size, arena_alignment, placed.offset,
               has_windows ? "," : "");
        if (placed.given_up > 0)
            printf("%zu-%zu@%" PRIu64 ":%" PRIu64, placed.last, placed.last + 1, placed.given_up,
                   placed.size);
        putchar('\n');
    }
}

std::string encode_offline_plan(const Model &model, const Schedule &schedule, FILE *offsets)
{
    if (model.is_for_ethos_u)
        throw Refusal("the model was compiled for the Ethos-U, whose commands depend on the "
                      "offsets that it has; keep the plan that Vela wrote");
    if (schedule.entry != 0)
        throw Refusal("TFLite Micro runs only the first subgraph, and this signature is subgraph " +
                      std::to_string(schedule.entry) +
                      "; write the plan as JSON, CSV or a header, or convert the signature to a "
                      "model of its own");
    std::vector<int32_t> words(model.tensors.size(), at_run_time);
    for (size_t i = 0; i < words.size(); i++)
        if (schedule.lives[i].size)
            words[i] = read_offset(offsets, model.tensors[i], schedule.lives[i].size);
    if (fgetc(offsets) != EOF)
        throw Refusal("the plan has more offsets than the model has tensors to plan");
    withdraw_unsafe_offsets(model, words);
    words.insert(words.begin(), {plan_version, static_cast<int32_t>(model.subgraphs.size()),
                                 static_cast<int32_t>(model.tensors.size())});
    for (int32_t &word : words)
        word = flatbuffers::EndianScalar(word);
    return {reinterpret_cast<const char *>(words.data()), words.size() * sizeof(int32_t)};
}

} // namespace importer::tflite
