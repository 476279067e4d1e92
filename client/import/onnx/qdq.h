// Finds where ONNX Runtime runs DequantizeLinear, an operator and QuantizeLinear as one kernel.
#pragma once

#include "client/import/onnx/sizer.h"

namespace importer
{

// Nodes of the main graph as they run, in place of those in the file. A fused operator reads and
// writes the integers, and a node that went into it reads and writes nothing.
using Replacements = std::unordered_map<const Node *, Node>;

Replacements fuse_qdq(const Model &model, const Sizer &sizer);

} // namespace importer
