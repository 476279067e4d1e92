// The shape rules of ONNX Runtime's operators on images, whose channels may be last or in blocks.
#include "client/import/onnx/rules.h"

#include <algorithm>

namespace importer
{
namespace
{

// Channels are padded to a block, whose size depends on the processor.
constexpr int64_t narrow_block = 8, wide_block = 16;

Value channels_first(const Value &image)
{
    Dims shape = image.shape.value_or(Dims{});
    require(shape.size() > 2, "an image needs at least 3 axes");
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
    return {image.type, shape};
}

Value channels_last(Value image)
{
    for (std::optional<Dims> *shape : {&image.shape, &image.other_shape})
        if (*shape && (*shape)->size() > 2)
            std::rotate((*shape)->begin() + 1, (*shape)->begin() + 2, (*shape)->end());
    return image;
}

// A standard operator on input 0, which may have its channels last.
Value on_image(const Call &call, const char *op, bool is_last, const Value *weights = nullptr)
{
    const Value image = is_last ? channels_first(call.value(0)) : call.value(0);
    const Value result = infer_as(call, op, {&image, weights}).at(0);
    return is_last ? channels_last(result) : result;
}

bool says_channels_last(const Call &call)
{
    return call.node.whole("channels_last", 0);
}

} // namespace

Values infer_conv(const Call &call)
{
    return {on_image(call, "Conv", call.node.op == "NhwcFusedConv", &call.value(1))};
}

Values infer_nhwc_conv(const Call &call)
{
    const Value weights = channels_first(call.value(1));
    return {on_image(call, "Conv", true, &weights)};
}

Values infer_quantized_conv(const Call &call)
{
    Value result = on_image(call, "Conv", says_channels_last(call), &call.value(3));
    result.type = call.value(7).type;
    return {result};
}

Values infer_any_pool(const Call &call)
{
    return {on_image(call, "MaxPool", call.node.op == "NhwcMaxPool" || says_channels_last(call))};
}

Values infer_global_pool(const Call &call)
{
    return {on_image(call, "GlobalMaxPool", says_channels_last(call))};
}

Values infer_reorder_input(const Call &call)
{
    Dims wide = (says_channels_last(call) ? channels_first(call.value(0)) : call.value(0))
                    .shape.value_or(Dims{});
    require(wide.size() > 2, "an image needs at least 3 axes");
    Dims narrow = wide;
    wide[1] = multiply(divide_up(wide[1], wide_block), wide_block);
    narrow[1] = multiply(divide_up(narrow[1], narrow_block), narrow_block);
    return {{call.value(0).type, wide, {}, narrow}};
}

Values infer_reorder_output(const Call &call)
{
    Dims shape = call.shape(0);
    require(shape.size() > 2, "an image needs at least 3 axes");
    shape[1] = positive(call.node.whole("channels", 0));
    const Value image = {call.value(0).type, shape};
    return {says_channels_last(call) ? channels_last(image) : image};
}

Values infer_crop_and_resize(const Call &call)
{
    const Dims size = call.wholes(3);
    require(size.size() == 2, "its crop_size needs 2 numbers");
    return call.result(
        {call.shape(1, 2)[0], call.shape(0, 4)[1], positive(size[0]), positive(size[1])});
}

} // namespace importer
