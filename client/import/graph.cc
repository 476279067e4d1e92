#include "client/import/graph.h"

#include "client/import/program.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <string_view>
#include <system_error>
#include <unordered_map>
#include <yajl/yajl_gen.h>

namespace importer
{
namespace
{

void print_aside(const std::string &text)
{
    constexpr int descriptor = 3;
    static FILE *const aside = fdopen(descriptor, "w");
    if (!aside || fwrite(text.data(), 1, text.size(), aside) < text.size() || fflush(aside) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot write the elements");
}

// One JSON object on stdout, from construction to destruction.
class Object
{
  public:
    Object() : generator(yajl_gen_alloc(nullptr))
    {
        if (!generator)
            throw std::bad_alloc();
        yajl_gen_config(generator, yajl_gen_print_callback, print, stdout);
        yajl_gen_map_open(generator);
    }
    Object(const Object &) = delete;
    Object &operator=(const Object &) = delete;
    ~Object()
    {
        yajl_gen_map_close(generator);
        yajl_gen_free(generator);
    }

    template <typename Value> void add(std::string_view key, const Value &value)
    {
        put(key);
        put(value);
    }

    template <typename Item> void add_unless_empty(const char *key, const std::vector<Item> &items)
    {
        if (!items.empty())
            add(key, items);
    }

  private:
    static void print(void *stream, const char *text, size_t length)
    {
        fwrite(text, 1, length, static_cast<FILE *>(stream));
    }

    void put(std::string_view text)
    {
        yajl_gen_string(generator, reinterpret_cast<const unsigned char *>(text.data()),
                        text.size());
    }

    void put(uint64_t number)
    {
        std::string digits = std::to_string(number);
        yajl_gen_number(generator, digits.data(), digits.size());
    }

    void put(const std::pair<std::string, std::string> &pair)
    {
        put(std::vector{pair.first, pair.second});
    }

    void put(const Overlap &overlap)
    {
        yajl_gen_array_open(generator);
        put(overlap.output);
        put(overlap.input);
        put(overlap.lead);
        yajl_gen_array_close(generator);
    }

    template <typename Item> void put(const std::vector<Item> &items)
    {
        yajl_gen_array_open(generator);
        for (const Item &item : items)
            put(item);
        yajl_gen_array_close(generator);
    }

    yajl_gen generator;
};

void print_record(const Tensor &tensor)
{
    static const char *const kinds[] = {"temporary", "input", "output", "persistent", "external"};
    Object object;
    object.add("id", tensor.id);
    object.add("size", tensor.size);
    if (tensor.element_size > 1)
        object.add("element_size", tensor.element_size);
    if (tensor.kind != Kind::temporary)
        object.add("kind", kinds[static_cast<int>(tensor.kind)]);
    if (tensor.view_of)
        object.add("view_of", *tensor.view_of);
    if (tensor.view_offset)
        object.add("view_offset", tensor.view_offset);
}

void print_record(const Op &op)
{
    Object object;
    object.add("id", op.id);
    if (can_be_id(op.type))
        object.add("type", op.type);
    object.add_unless_empty("inputs", op.inputs);
    object.add_unless_empty("outputs", op.outputs);
    object.add_unless_empty("shape_inputs", op.shape_inputs);
    object.add_unless_empty("after", op.after);
    object.add_unless_empty("workspaces", op.workspaces);
    if (op.element_size > 1)
        object.add("element_size", op.element_size);
    object.add_unless_empty("in_place", op.in_place);
    object.add_unless_empty("overlap", op.overlap);
}

template <typename Record> void print_records(const char *key, const std::vector<Record> &records)
{
    printf("  \"%s\": [", key);
    for (const Record &record : records) {
        fputs(&record == records.data() ? "\n    " : ",\n    ", stdout);
        print_record(record);
    }
    fputs("\n  ]", stdout);
}

} // namespace

void print_graph(const Graph &graph)
{
    puts("{");
    if (graph.alignment > 1)
        printf("  \"alignment\": %s,\n", std::to_string(graph.alignment).c_str());
    print_records("tensors", graph.tensors);
    puts(",");
    print_records("ops", graph.ops);
    puts("\n}");
}

void print_elements(const Graph &graph)
{
    std::string text;
    for (const Tensor &tensor : graph.tensors) {
        const Elements &elements = tensor.elements;
        if (!elements.type.empty())
            text += elements.type + (elements.shape ? ":" : "");
        for (const int64_t extent : elements.shape.value_or(std::vector<int64_t>()))
            text += ' ' + std::to_string(extent);
        text += '\n';
    }
    print_aside(text);
}

void print_kernels(const std::string &kernels)
{
    print_aside('!' + kernels + '\n');
}

void print_placed_ops(const Graph &graph, const std::vector<std::string> &ids)
{
    std::unordered_map<std::string_view, size_t> rows;
    for (size_t row = 0; row < ids.size(); row++)
        rows.emplace(ids[row], row);
    const auto list = [&](const std::vector<std::string> &tensors) {
        std::string text;
        for (const std::string &tensor : tensors)
            if (const auto found = rows.find(tensor); found != rows.end())
                text += ' ' + std::to_string(found->second);
        return text;
    };
    std::string text;
    for (const Op &op : graph.ops)
        text += "@\n" + op.id + '\0' + (can_be_id(op.type) ? op.type : "") + '\0' +
                list(op.outputs) + ';' + list(op.inputs) + '\n';
    print_aside(text);
}

} // namespace importer
