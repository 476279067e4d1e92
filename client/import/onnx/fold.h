// What the rules that work out a small tensor's elements share.
#pragma once

#include "client/import/onnx/call.h"

namespace importer
{

// For rules that go through a list once for each element: enough for two numbers for each axis.
constexpr int64_t longest_searched_list = 2 * most_axes;

// Gives the first output's element at this position. Throws NeedsContents or Misfit if it cannot.
using ElementRule = Number (*)(const Call &, const Dims &position);

Dims position_of(int64_t index, const Dims &shape);
// The input's element at this position, with broadcasting.
Number element_at(const Call &call, size_t input, const Dims &position);
// What the elementwise operator `op` makes of two numbers.
Number combine(const Node &node, const std::string &op, const Number &a, const Number &b);

// In fold_moves.cc: the rule of an operator that picks or places elements, or null.
ElementRule find_moving_rule(const std::string &op);

} // namespace importer
