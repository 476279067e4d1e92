// Shape rules that libonnx 1.12 lacks, has in an older form, or applies without a check.
#pragma once

#include "client/import/onnx/call.h"

namespace importer
{

using Rule = Values (*)(const Call &);
// Operators, as is_among() takes them, and their rule. Each needs a case in tests/runtime.
using RuleTable = std::initializer_list<std::pair<const char *, Rule>>;

// In layers.cc. rules.cc has the rest, and the table of them all.
Values infer_pool(const Call &call);
Values infer_conv_transpose(const Call &call);
Values infer_resize(const Call &call);
Values infer_grid_sample(const Call &call);
Values infer_affine_grid(const Call &call);
Values infer_col2im(const Call &call);
Values infer_attention(const Call &call);
Values infer_einsum(const Call &call);
Values infer_dft(const Call &call);
Values infer_stft(const Call &call);

} // namespace importer
