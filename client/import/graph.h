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
    persistent,
    external
};

// What a tensor holds. The graph has no place for it, since a plan does not depend on it.
struct Elements {
    // Only for the model's inputs and outputs. The shape is left out if it varies.
    std::string type;
    std::optional<std::vector<int64_t>> shape;
};

struct Tensor {
    std::string id;
    uint64_t size = 0;
    Kind kind = Kind::temporary;
    std::optional<std::string> view_of;
    Elements elements;
    // Its offset is a multiple of this, besides the alignment that it would have anyway.
    uint64_t element_size = 1;
    uint64_t view_offset = 0;
};

// The output may share the input's bytes if it starts at least `lead` bytes below it.
struct Overlap {
    std::string output, input;
    uint64_t lead = 0;
};

struct Op {
    std::string id;
    std::vector<std::string> inputs, outputs, shape_inputs, after;
    std::vector<uint64_t> workspaces;
    std::vector<std::pair<std::string, std::string>> in_place; // output, input
    std::string type;          // the operator, such as Conv, or empty. Any bytes will do.
    uint64_t element_size = 1; // of its workspaces
    std::vector<Overlap> overlap = {};
};

struct Graph {
    std::vector<Tensor> tensors;
    std::vector<Op> ops;
    uint64_t alignment = 1;
};

// Writes it to stdout, a tensor or an op to a line.
void print_graph(const Graph &graph);
// For --elements: writes a line for each tensor to descriptor 3. It is the type and the shape,
// if there are any: "", "float32" or "float32: 1 3 224 224".
void print_elements(const Graph &graph);
// Writes "!" and the only kernels that the plan is safe with, as a line there too.
void print_kernels(const std::string &kernels);
// For a placement with these ids, writes each op there too: the line "@", the id and the type with
// a NUL after each, and a line with the rows of its outputs and inputs, such as " 2; 0 1".
void print_placed_ops(const Graph &graph, const std::vector<std::string> &ids);

} // namespace importer
