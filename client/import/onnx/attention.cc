// The shape rules of ONNX Runtime's attention operators, and of other layers that carry a state.
#include "client/import/onnx/rules.h"

#include <algorithm>

namespace importer
{
namespace
{

int64_t count_heads(const Call &call, std::string_view attribute = "num_heads")
{
    return positive(call.node.whole(attribute, 0));
}

// Keys or values: how many there are, and the size of one head.
struct Sequence {
    int64_t length, head_size;
};

// The layouts are [batch, length, hidden], [batch, heads, length, head size] and, where several
// are packed, [batch, length, heads, 2 or 3, head size].
Sequence read_sequence(const Dims &shape, int64_t heads)
{
    require(shape.size() >= 3 && shape.size() <= 5, "its inputs need 3 to 5 axes");
    return {shape[shape.size() == 4 ? 2 : 1], shape.size() == 3 ? shape[2] / heads : shape.back()};
}

// Without an input for keys, the queries' hidden axis holds keys and values too.
int64_t grouped_head_size(const Call &call, int64_t hidden)
{
    const int64_t packed = call.has(1) ? 0 : multiply(count_heads(call, "kv_num_heads"), 2);
    return hidden / add(count_heads(call), packed);
}

} // namespace

Values infer_projected_attention(const Call &call)
{
    const bool is_quantized = call.node.op == "QAttention";
    const size_t past = is_quantized ? 8 : 4;
    const int type = call.value(is_quantized ? 2 : 0).type;
    const Dims &input = call.shape(0, 3);
    const Dims hidden = call.node.wholes("qkv_hidden_sizes", Dims(3, call.shape(1, 2)[1] / 3));
    require(hidden.size() == 3, "its qkv_hidden_sizes needs 3 numbers");
    const int64_t heads = count_heads(call);
    Dims present = {2, input[0], heads, input[1], positive(std::max(hidden[1], hidden[2])) / heads};
    if (call.has(past)) {
        // QAttention's kernel appends whatever the attribute says.
        const bool shares = !is_quantized && call.node.whole("past_present_share_buffer", 0);
        present[3] = add(call.shape(past, 5)[3], shares ? 0 : input[1]);
    }
    return {{type, Dims{input[0], input[1], positive(hidden[2])}}, {type, present}};
}

Values infer_multi_head_attention(const Call &call)
{
    const bool is_masked = call.node.op == "DecoderMaskedMultiHeadAttention";
    const size_t past = is_masked ? 5 : 6;
    const int64_t heads = count_heads(call);
    const Dims &query = call.shape(0);
    const int64_t queries = read_sequence(query, heads).length, batch = query[0];
    Sequence keys = read_sequence(call.has(1) ? call.shape(1) : query, heads);
    if (!call.has(1) && query.size() == 3)
        keys.head_size /= 3;
    const Sequence values = call.has(2) ? read_sequence(call.shape(2), heads) : keys;
    int64_t total = keys.length;
    if (call.has(past)) {
        // A cache that is shared with the outputs has its full length from the start.
        const bool shares =
            is_masked ? call.node.whole("past_present_share_buffer", 0) != 0 : call.has(8);
        const int64_t cached = call.shape(past, 4)[2];
        total = shares ? std::max(cached, total) : add(cached, total);
    }
    const int type = call.value(0).type;
    return {{type, Dims{batch, queries, multiply(heads, values.head_size)}},
            {type, Dims{batch, heads, total, keys.head_size}},
            {type, Dims{batch, heads, total, values.head_size}},
            {type, Dims{batch, heads, queries, total}}};
}

Values infer_group_query_attention(const Call &call)
{
    const Dims &query = call.shape(0, 3);
    const int64_t heads = count_heads(call), head_size = grouped_head_size(call, query[2]);
    const int type = call.value(0).type;
    // A cache can be quantised, so it has a type and a head size of its own.
    Dims cache = call.has(3) ? call.shape(3, 4)
                             : Dims{query[0], count_heads(call, "kv_num_heads"), 0, head_size};
    // A shared cache has room for the total, and any other grows to it: by the new tokens at most.
    const int64_t total =
        call.value(6).contents ? positive(as_whole(call.scalar(6))) : add(cache[2], query[1]);
    cache[2] = std::max(cache[2], total);
    return {{type, Dims{query[0], query[1], multiply(heads, head_size)}},
            {call.has(3) ? call.value(3).type : type, cache},
            {call.has(4) ? call.value(4).type : type, cache},
            {type, Dims{query[0], heads, query[1], total}}};
}

Values infer_paged_attention(const Call &call)
{
    const Dims &query = call.shape(0, 2);
    const int64_t hidden = multiply(count_heads(call), grouped_head_size(call, query[1]));
    return {{call.value(0).type, Dims{query[0], hidden}},
            {call.value(3).type, call.shape(3)},
            {call.value(4).type, call.shape(4)}};
}

Values infer_linear_attention(const Call &call)
{
    const Dims &query = call.shape(0, 3);
    const int64_t heads = count_heads(call, "q_num_heads");
    const int64_t state_heads = count_heads(call, "kv_num_heads");
    const int64_t value_size = call.shape(2, 3)[2] / state_heads;
    const int64_t hidden = multiply(std::max(heads, state_heads), value_size);
    // The state may be more precise than the inputs.
    return {{call.value(0).type, Dims{query[0], query[1], hidden}},
            {call.has(3) ? call.value(3).type : element::float32,
             Dims{query[0], state_heads, query[2] / heads, value_size}}};
}

Values infer_causal_conv(const Call &call)
{
    Dims state = call.shape(0);
    require(state.size() > 2, "its input needs at least 3 axes");
    state.back() = positive(call.shape(1, state.size()).back()) - 1;
    return {{call.value(0).type, call.shape(0)}, {call.value(0).type, state}};
}

} // namespace importer
