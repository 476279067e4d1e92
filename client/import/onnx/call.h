// A node with what is known of its inputs, and the three ways to learn its outputs from that.
#pragma once

#include "client/import/onnx/model.h"

namespace importer
{

using Values = std::vector<Value>;

// The last opset whose changes to shape rules standard.cc covers.
constexpr int64_t last_reviewed_opset = 27;

// A rule needs the contents of an input, and only a run would tell them.
struct NeedsContents : std::exception {
};

// Every input that is given has a type and a full shape. The accessors throw Misfit for one that
// is not given.
struct Call {
    const Node &node;
    std::vector<const Value *> inputs;

    bool has(size_t input) const;
    const Value &value(size_t input) const;
    const Dims &shape(size_t input) const;
    // Throws Misfit unless it has that many axes.
    const Dims &shape(size_t input, size_t rank) const;
    const Numbers &contents(size_t input) const;
    Dims wholes(size_t input) const;
    Number scalar(size_t input) const;
    // A list that was an attribute in early opsets and is an input now.
    Dims list(std::string_view attribute, size_t input, const Dims &fallback = {}) const;
    // The first input's type, with this shape.
    Values result(const Dims &dims) const;
};

// The types and shapes of the first outputs, or nothing if there is no rule to trust.
// These throw Misfit.
std::optional<Values> infer(const Call &call);
std::optional<Values> infer_with_library(const Call &call, const std::string &op, int64_t opset);
// The last opset of the domain that the linked libonnx knows, or 0.
int64_t last_library_opset(const std::string &domain);
// Adds the contents of small outputs, where those of the inputs decide them.
void fold(const Call &call, Values &outputs);

// What Slice takes from one axis.
struct Stride {
    int64_t start, step, count;
};
std::vector<Stride> slice_strides(const Call &call);
// What Shape returns.
Dims shape_part(const Call &call);
Dims broadcast(const Dims &a, const Dims &b);
Dims first_axes(size_t count);
// The number, or Misfit.
int64_t positive(int64_t number);

} // namespace importer
