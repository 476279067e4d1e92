// A model as the importer works on it: names resolved, functions inlined and nodes sorted.
// ONNX's headers are slow to compile, so only reader.cc, literal.cc and library.cc see them.
#pragma once

#include "client/import/onnx/value.h"

#include <map>
#include <memory>
#include <string_view>

namespace onnx
{
class AttributeProto;
} // namespace onnx

namespace importer
{

// A place in Model::tensors.
using TensorIndex = size_t;
// An optional input or output that a node does without.
constexpr TensorIndex omitted = SIZE_MAX;
// Of bodies in bodies and functions in functions, together.
constexpr int deepest_nesting = 24;

struct Declaration {
    std::string name;
    Value stored;
    // For each axis of the stored shape, its name or "".
    std::vector<std::string> symbols;
    bool is_initializer = false;
    // A node reads it, or a graph returns it.
    bool is_needed = false;
    // Of an initializer that is only a default: the input as the graph declares it.
    std::optional<Value> as_input;
    // The stored shape is a function's, which does not tell for which of its calls it holds.
    bool is_stored_in_function = false;
};

struct Body;

struct Attribute {
    int64_t whole = 0;
    Dims wholes;
    std::string text;
    // The attribute as the tensor that Constant would make of it.
    Value literal;
    std::shared_ptr<const Body> body;
    const onnx::AttributeProto *source = nullptr;
};

struct Node {
    std::string name, domain, op;
    int64_t opset = 0;
    std::vector<TensorIndex> inputs, outputs;
    // The inputs that are not omitted, and the outer tensors that its bodies read.
    std::vector<TensorIndex> reads;
    std::map<std::string, Attribute, std::less<>> attributes;
    // The same for the copies of a function's node in all its calls.
    const void *origin = nullptr;

    // Whether it is this operator of ONNX's own domain.
    bool is(std::string_view standard_op) const;
    const Attribute *find(std::string_view attribute) const;
    int64_t whole(std::string_view attribute, int64_t fallback) const;
    Dims wholes(std::string_view attribute, const Dims &fallback = {}) const;
    std::string text(std::string_view attribute, const std::string &fallback) const;
    // For a message: Conv "stem/conv".
    std::string describe() const;
};

// The main graph, or one that an attribute holds.
struct Body {
    std::vector<TensorIndex> inputs, outputs;
    std::vector<Node> nodes;
    // The outer tensors that it reads or returns, at any depth.
    std::vector<TensorIndex> captures;
};

struct Model {
    std::vector<Declaration> tensors;
    Body graph;
    // What Attribute::source points into.
    std::vector<std::shared_ptr<const void>> sources;
};

// Fills in reads and captures, and sorts the nodes. Tensors below `first_own` are outer ones.
void link_body(Body &body, TensorIndex first_own, std::vector<Declaration> &tensors);
// Whether the word is in this list of words, which starts and ends with a space.
bool is_among(const std::string &word, std::string_view list);

} // namespace importer
