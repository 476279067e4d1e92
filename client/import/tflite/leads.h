// The order in which TFLite Micro's reference kernels read and write, at `checked_commit`.
#pragma once

#include "client/import/tflite/model.h"

namespace importer::tflite
{

constexpr std::string_view checked_commit = "90b983c";

enum class Access {
    copy,        // safe only at the input's own address
    elementwise, // each element comes from the one in the same place
    spatial
};

// No byte of `input` is overwritten before its last read, if the operator's only output starts at
// least `bytes` below it.
struct Lead {
    size_t input = 0;
    uint64_t bytes = 0;
    Access access = Access::spatial;
};

// None for any other operator, or for operands that its kernel does not expect.
std::vector<Lead> find_leads(const Model &model, const Operator &op);

} // namespace importer::tflite
