// Shape rules that libonnx 1.12 lacks, has in an older form, or applies without a check.
#pragma once

#include "client/import/onnx/call.h"

namespace importer
{

using Rule = Values (*)(const Call &);
struct RuleRow {
    // As is_among() takes them. Each needs a case in tests/runtime.
    const char *ops;
    Rule rule;
};
using RuleTable = std::initializer_list<RuleRow>;

// In microsoft.cc, ONNX Runtime's: com.microsoft, com.microsoft.nchwc, and what it adds to ONNX's
// own domain. In ml.cc, ai.onnx.ml. In standard.cc, ONNX's. rules.cc lists the domains.
extern const RuleTable standard_rules, microsoft_rules, blocked_rules, unlisted_rules, ml_rules;

// The shape that an input lists. Its rank is known even if its contents are not.
Dims listed_shape(const Call &call, size_t input);
Values infer_same(const Call &call);
// What a standard operator makes of these inputs, with the call's attributes.
Values infer_as(const Call &call, const std::string &op, const std::vector<const Value *> &inputs);

// In images.cc.
Values infer_conv(const Call &call);
Values infer_nhwc_conv(const Call &call);
Values infer_quantized_conv(const Call &call);
Values infer_any_pool(const Call &call);
Values infer_global_pool(const Call &call);
Values infer_reorder_input(const Call &call);
Values infer_reorder_output(const Call &call);
Values infer_crop_and_resize(const Call &call);

// In attention.cc.
Values infer_projected_attention(const Call &call);
Values infer_multi_head_attention(const Call &call);
Values infer_group_query_attention(const Call &call);
Values infer_paged_attention(const Call &call);
Values infer_linear_attention(const Call &call);
Values infer_causal_conv(const Call &call);

// In layers.cc.
Values infer_layer_normalization(const Call &call);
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
