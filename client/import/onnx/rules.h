// Shape rules that libonnx 1.12 lacks, has in an older form, or applies without a check.
#pragma once

#include "client/import/onnx/call.h"

namespace importer
{

// In layers.cc. rules.cc has the rest, and the table of them all.
Values infer_pool(const Call &call);
Values infer_resize(const Call &call);
Values infer_grid_sample(const Call &call);
Values infer_affine_grid(const Call &call);
Values infer_col2im(const Call &call);
Values infer_attention(const Call &call);
Values infer_einsum(const Call &call);
Values infer_dft(const Call &call);
Values infer_stft(const Call &call);

} // namespace importer
