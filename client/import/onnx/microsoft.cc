// The shape rules of ONNX Runtime's own operators. attention.cc and images.cc have more.
#include "client/import/onnx/rules.h"

#include <algorithm>

namespace importer
{
namespace
{

Values typed(int type, const Dims &shape)
{
    return {{type, shape}};
}

// For operators that differ from a standard one only by their domain.
Values infer_namesake(const Call &call)
{
    return infer_as(call, call.node.op, call.inputs);
}

Value matrix_operand(const Call &call, size_t input, const std::string &letter)
{
    Dims shape = call.shape(input);
    if (shape.size() > 2 && call.node.whole("transBatch" + letter, 0))
        std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
    if (shape.size() > 1 && call.node.whole("trans" + letter, 0))
        std::iter_swap(shape.end() - 2, shape.end() - 1);
    return {call.value(input).type, shape};
}

// Input 0 times input `right`.
Values product(const Call &call, size_t right, int type)
{
    const Value a = matrix_operand(call, 0, "A"), b = matrix_operand(call, right, "B");
    return {{type, infer_as(call, "MatMul", {&a, &b}).at(0).shape}};
}

Values infer_product(const Call &call)
{
    return product(call, 1, call.value(0).type);
}

Values infer_scaled_product(const Call &call)
{
    return product(call, 1, call.value(2).type);
}

Values infer_whole_product(const Call &call)
{
    return product(call, 1, element::int32);
}

Values infer_quantized_gemm(const Call &call)
{
    return product(call, 3, call.has(8) ? call.value(8).type : element::float32);
}

// The weights are packed, so attributes give their shape.
Values infer_packed_product(const Call &call)
{
    const bool is_transposed = call.node.whole("transB", 1);
    Dims shape = call.shape(0);
    require(!shape.empty() && shape.back() == call.node.whole(is_transposed ? "K" : "N", 0),
            "its input does not fit its weights");
    shape.back() = positive(call.node.whole(is_transposed ? "N" : "K", 0));
    return call.result(shape);
}

Values infer_distances(const Call &call)
{
    return call.result({call.shape(0, 2)[0], call.shape(1, 2)[0]});
}

Values infer_quantized_gather(const Call &call)
{
    Dims table = call.shape(0);
    const size_t axis = to_axis(call.node.whole("gather_axis", 0), table.size());
    Dims shape = call.shape(1);
    shape.insert(shape.begin(), table.begin(), table.begin() + static_cast<ptrdiff_t>(axis));
    shape.insert(shape.end(), table.begin() + static_cast<ptrdiff_t>(axis) + 1, table.end());
    if (call.value(0).type == element::uint8 && !shape.empty())
        shape.back() = multiply(shape.back(), divide_up(8, positive(call.node.whole("bits", 4))));
    return typed(call.value(2).type, shape);
}

Values infer_quantized_pair(const Call &call)
{
    return call.result(broadcast(call.shape(0), call.shape(3)));
}

Values infer_quantized_where(const Call &call)
{
    return typed(call.value(1).type,
                 broadcast(call.shape(0), broadcast(call.shape(1), call.shape(4))));
}

// The result's scale and zero point come first, and each part is followed by its own.
Values infer_quantized_concat(const Call &call)
{
    std::vector<const Value *> parts;
    for (size_t i = 2; i < call.inputs.size(); i += 3)
        parts.push_back(&call.value(i));
    return infer_as(call, "Concat", parts);
}

Values infer_lstm(const Call &call)
{
    const Dims &input = call.shape(0, 3);
    const int64_t directions = call.shape(1, 3)[0];
    const int64_t hidden = positive(call.node.whole("hidden_size", 0));
    const Value state = {call.value(0).type, Dims{directions, input[1], hidden}};
    return {{state.type, Dims{input[0], directions, input[1], hidden}}, state, state};
}

Values infer_skip_normalization(const Call &call)
{
    const Value sum = {call.value(0).type, broadcast(call.shape(0), call.shape(1))};
    const Value statistic = infer_layer_normalization(call).at(1);
    return {sum, statistic, statistic, sum};
}

Values infer_same_twice(const Call &call)
{
    return Values(2, {call.value(0).type, call.shape(0)});
}

Values infer_embedding(const Call &call)
{
    const Dims &ids = call.shape(0, 2);
    const int type = call.node.op[0] == 'Q' ? element::float32 : call.value(2).type;
    const Value embedded = {type, Dims{ids[0], ids[1], call.shape(2, 2)[1]}};
    return {embedded, {element::int32, Dims{ids[0]}}, embedded};
}

Values infer_split_gelu(const Call &call)
{
    Dims shape = call.shape(0, 3);
    shape[2] /= 2;
    return call.result(shape);
}

Values infer_dropout(const Call &call)
{
    return {{call.value(0).type, call.shape(0)}, {element::boolean, call.shape(0)}};
}

Values infer_hash(const Call &call)
{
    return typed(call.node.whole("positive", 1) ? element::uint32 : element::int32, call.shape(0));
}

Values infer_like_second(const Call &call)
{
    return typed(call.value(1).type, call.shape(1));
}

Values infer_unfold(const Call &call)
{
    Dims shape = call.shape(0);
    const int64_t size = positive(call.node.whole("size", 0));
    int64_t &length = shape[to_axis(call.node.whole("dim", -1), shape.size())];
    require(size <= length, "its size is longer than its input");
    length = (length - size) / positive(call.node.whole("step", 1)) + 1;
    shape.push_back(size);
    return call.result(shape);
}

Values infer_rms_normalization(const Call &call)
{
    const Values outputs = infer_layer_normalization(call);
    return {outputs[0], outputs[2]};
}

Values infer_dynamic_slice(const Call &call)
{
    return infer_as(call, "Slice", call.inputs);
}

Values infer_efficient_nms(const Call &call)
{
    const int64_t batch = call.shape(1, 3)[0];
    const int64_t boxes = positive(call.node.whole("max_output_boxes", 0));
    const int type = call.value(0).type;
    return {{element::int32, Dims{batch, 1}},
            {type, Dims{batch, boxes, 4}},
            {type, Dims{batch, boxes}},
            {element::int32, Dims{batch, boxes}}};
}

} // namespace

const RuleTable microsoft_rules = {
    {" BiasAdd BiasGelu BiasSoftmax FastGelu Gelu GroupNorm Inverse MoE QLinearLeakyRelu "
     "QLinearSigmoid QLinearSoftmax QMoE QuickGelu RotaryEmbedding Trilu ",
     infer_same},
    {" DequantizeLinear GatherND GridSample Pad QuantizeLinear ", infer_namesake},
    {" FusedConv NhwcFusedConv ", infer_conv},
    {" NhwcConv ", infer_nhwc_conv},
    {" QLinearConv ", infer_quantized_conv},
    {" MaxpoolWithMask NhwcMaxPool QLinearAveragePool ", infer_any_pool},
    {" QLinearGlobalAveragePool ", infer_global_pool},
    {" CropAndResize ", infer_crop_and_resize},
    {" FusedGemm FusedMatMul FusedMatMulActivation GemmFastGelu TransposeMatMul ", infer_product},
    {" DynamicQuantizeMatMul MatMulIntegerToFloat ", infer_scaled_product},
    {" MatMulInteger16 ", infer_whole_product},
    {" QGemm ", infer_quantized_gemm},
    {" MatMulBnb4 MatMulNBits ", infer_packed_product},
    {" CDist ", infer_distances},
    {" GatherBlockQuantized ", infer_quantized_gather},
    {" QLinearAdd QLinearMul ", infer_quantized_pair},
    {" QLinearWhere ", infer_quantized_where},
    {" QLinearConcat ", infer_quantized_concat},
    {" DynamicQuantizeLSTM ", infer_lstm},
    {" SkipLayerNormalization SkipSimplifiedLayerNormalization ", infer_skip_normalization},
    {" SkipGroupNorm ", infer_same_twice},
    {" EmbedLayerNormalization QEmbedLayerNormalization ", infer_embedding},
    {" BiasSplitGelu ", infer_split_gelu},
    {" BiasDropout ", infer_dropout},
    {" MurmurHash3 ", infer_hash},
    {" NGramRepeatBlock ", infer_like_second},
    {" UnfoldTensor ", infer_unfold},
    {" Attention DecoderMaskedSelfAttention QAttention ", infer_projected_attention},
    {" DecoderMaskedMultiHeadAttention MultiHeadAttention ", infer_multi_head_attention},
    {" GroupQueryAttention ", infer_group_query_attention},
    {" PagedAttention ", infer_paged_attention},
    {" LinearAttention ", infer_linear_attention},
    {" CausalConvWithState ", infer_causal_conv},
};

const RuleTable blocked_rules = {
    {" Conv ", infer_conv},
    {" AveragePool MaxPool ", infer_any_pool},
    {" GlobalAveragePool GlobalMaxPool ", infer_global_pool},
    {" ReorderInput ", infer_reorder_input},
    {" ReorderOutput ", infer_reorder_output},
    {" Upsample ", infer_resize},
};

const RuleTable unlisted_rules = {
    {" Affine ImageScaler MemcpyFromHost MemcpyToHost ParametricSoftplus Scale ScaledTanh "
     "ThresholdedRelu ",
     infer_same},
    {" SimplifiedLayerNormalization ", infer_rms_normalization},
    {" DynamicSlice ", infer_dynamic_slice},
    {" EfficientNMS_TRT ", infer_efficient_nms},
};

} // namespace importer
