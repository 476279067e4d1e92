// What an importer makes of a model. docs/graphs.md describes the JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace importer
{

enum class Kind {
    temporary,
    input,
    output,
    persistent
};

struct Tensor {
    std::string id;
    uint64_t size = 0;
    Kind kind = Kind::temporary;
    std::optional<std::string> view_of;
};

struct Op {
    std::string id;
    std::vector<std::string> inputs, outputs, shape_inputs, after;
    std::vector<uint64_t> workspaces;
    std::vector<std::pair<std::string, std::string>> in_place; // output, input
};

struct Graph {
    std::vector<Tensor> tensors;
    std::vector<Op> ops;
    uint64_t alignment = 1;
};

// Writes it to stdout, a tensor or an op to a line.
void print_graph(const Graph &graph);

} // namespace importer
