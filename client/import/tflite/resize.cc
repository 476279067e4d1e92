// BATCH_MATMUL and EMBEDDING_LOOKUP also set a shape, but fail if it outgrows the stored one.
#include "client/import/tflite/resize.h"

#include "client/import/program.h"
#include "client/import/tflite/builtins.h"
#include "client/import/tflite/schema.h"

#include <algorithm>
#include <optional>

namespace importer::tflite
{
namespace
{

using Shape = std::vector<int32_t>;
// Nothing if the operands are not ones that the kernel takes.
using Outcome = std::optional<Shape>;

// Beyond any kernel's, and a chain of GATHERs could double it at each step.
constexpr size_t highest_rank = 16;

bool is_usable(const Shape &shape)
{
    return shape.size() <= highest_rank &&
           std::all_of(shape.begin(), shape.end(), [](int32_t length) { return length >= 0; });
}

// Saturates, and is 0 for a shape that is not settled.
uint64_t count(const Shape &shape)
{
    uint64_t product = 1;
    for (int32_t length : shape)
        if (__builtin_mul_overflow(product, std::max(length, 0), &product))
            product = UINT64_MAX;
    return product;
}

int32_t narrow(uint64_t length)
{
    if (length > INT32_MAX)
        throw Refusal("an operator's output would have a dimension of 2^31 or more; check the "
                      "shapes of the model's inputs");
    return static_cast<int32_t>(length);
}

Outcome gather(const Shape &data, const Shape &indices, int64_t axis, int64_t batch_axes)
{
    const auto rank = static_cast<int64_t>(data.size());
    const auto index_rank = static_cast<int64_t>(indices.size());
    axis += axis < 0 ? rank : 0;
    batch_axes += batch_axes < 0 ? index_rank : 0;
    if (axis >= rank || batch_axes < 0 || batch_axes > std::min(axis, index_rank))
        return std::nullopt;
    Shape shape(data.begin(), data.begin() + axis);
    shape.insert(shape.end(), indices.begin() + batch_axes, indices.end());
    shape.insert(shape.end(), data.begin() + axis + 1, data.end());
    return shape;
}

Outcome gather_nd(const Shape &data, const Shape &indices)
{
    if (indices.empty() || static_cast<size_t>(indices.back()) > data.size())
        return std::nullopt;
    Shape shape(indices.begin(), indices.end() - 1);
    shape.insert(shape.end(), data.begin() + indices.back(), data.end());
    return shape;
}

Outcome move_blocks(const Shape &image, int32_t block, bool to_space)
{
    if (image.size() != 4 || block <= 0)
        return std::nullopt;
    if (to_space)
        return Shape{image[0], narrow(count({image[1], block})), narrow(count({image[2], block})),
                     image[3] / block / block};
    return Shape{image[0], image[1] / block, image[2] / block,
                 narrow(count({image[3], block, block}))};
}

Outcome pool(const Shape &image, const Options &options)
{
    const auto [is_unpadded, stride_x, stride_y, width, height, unused] = options;
    if (image.size() != 4 || std::min({stride_x, stride_y, width, height}) <= 0)
        return std::nullopt;
    const auto windows = [](int64_t length, int64_t window, int64_t stride) {
        return static_cast<int32_t>(std::max<int64_t>(length - window + stride, 0) / stride);
    };
    return Shape{image[0], windows(image[1], is_unpadded ? height : 1, stride_y),
                 windows(image[2], is_unpadded ? width : 1, stride_x), image[3]};
}

Outcome stretch(const Shape &data, Shape shape)
{
    int32_t &open = *std::find(shape.begin(), shape.end(), -1);
    open = 1;
    if (!count(shape))
        return std::nullopt;
    open = narrow(count(data) / count(shape));
    return shape;
}

bool is_among(const Operator &op, std::string_view names)
{
    return names.find(' ' + builtin_name(op.builtin) + ' ') != std::string_view::npos;
}

bool may_add_rows(const Operator &op)
{
    return is_among(op,
                    " BATCH_MATMUL BATCH_TO_SPACE_ND BROADCAST_TO CONCATENATION MIRROR_PAD PACK "
                    "PAD PADV2 SPACE_TO_BATCH_ND TILE TRANSPOSE ");
}

bool works_row_by_row(const Operator &op)
{
    return is_among(op, " AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D EXPAND_DIMS FULLY_CONNECTED "
                        "MAX_POOL_2D MEAN REDUCE_MAX REDUCE_MIN SQUEEZE SUM ");
}

class Resizer
{
  public:
    explicit Resizer(Model &source) : model(source)
    {
        for (const ModelTensor &tensor : model.tensors)
            stored.push_back(tensor.shape);
        current = stored;
    }

    void visit(const Operator &op)
    {
        if (!op.outputs.empty() && sets_its_shape(op))
            resize(op.outputs[0], work_out(op));
        else
            follow_inputs(op);
        if (op.builtin == builtin::batch_matmul || op.builtin == builtin::embedding_lookup)
            for (size_t output : op.outputs)
                model.tensors[output].may_change_shape = true;
        // What a kernel works out from an unsure shape is unsure too.
        if (!op.outputs.empty() && sets_its_shape(op))
            for (size_t input : op.inputs)
                model.tensors[op.outputs[0]].may_change_shape |=
                    model.tensors[input].may_change_shape;
    }

  private:
    bool sets_its_shape(const Operator &op) const
    {
        const Shape &shape = stored[op.outputs[0]];
        if (op.builtin == builtin::reshape)
            return shape.size() <= highest_rank && std::count(shape.begin(), shape.end(), -1);
        return op.builtin == builtin::gather || op.builtin == builtin::gather_nd ||
               op.builtin == builtin::depth_to_space || op.builtin == builtin::space_to_depth ||
               op.builtin == builtin::l2_pool_2d;
    }

    Outcome work_out(const Operator &op) const
    {
        if (op.inputs.empty() || !is_usable(current[op.inputs[0]]))
            return std::nullopt;
        const Shape &data = current[op.inputs[0]];
        if (op.builtin == builtin::reshape)
            return stretch(data, stored[op.outputs[0]]);
        if (op.builtin == builtin::l2_pool_2d)
            return pool(data, op.options);
        if (op.builtin == builtin::depth_to_space || op.builtin == builtin::space_to_depth)
            return move_blocks(data, op.options[0], op.builtin == builtin::depth_to_space);
        if (op.inputs.size() < 2 || !is_usable(current[op.inputs[1]]))
            return std::nullopt;
        const Shape &indices = current[op.inputs[1]];
        return op.builtin == builtin::gather ? gather(data, indices, op.options[0], op.options[1])
                                             : gather_nd(data, indices);
    }

    void resize(size_t index, const Outcome &shape)
    {
        ModelTensor &tensor = model.tensors[index];
        tensor.may_change_shape |= shape != stored[index];
        if (!shape || !is_usable(*shape) || tensor.shape.size() > highest_rank) {
            if (tensor.may_vary)
                tensor.resizing = Resizing::unknown;
            return;
        }
        current[index] = *shape;
        if (count(*shape) <= count(tensor.shape))
            return;
        tensor.shape = *shape;
        tensor.resizing = Resizing::grown;
    }

    // An element-wise kernel writes as much as it reads, whatever its output's shape says.
    void follow_inputs(const Operator &op)
    {
        std::optional<size_t> largest;
        for (size_t input : op.inputs)
            if (model.tensors[input].resizing == Resizing::grown &&
                (!largest || count(current[input]) > count(current[*largest])))
                largest = input;
        if (!largest)
            return;
        for (size_t output : op.outputs) {
            if (!model.tensors[output].may_vary)
                continue;
            const Outcome shape = follow(op, *largest, output);
            if (!shape)
                throw Refusal(describe(model.tensors[output]) + " has no known size: it is made " +
                              "from " + describe(model.tensors[*largest]) +
                              ", which outgrows its stored shape; convert the model with fixed "
                              "shapes");
            resize(output, shape);
        }
    }

    Outcome follow(const Operator &op, size_t input, size_t output) const
    {
        const Shape &before = stored[input], &now = current[input];
        if (stored[output] == before && !may_add_rows(op))
            return now;
        if (!works_row_by_row(op) || input != op.inputs[0] || model.tensors[output].is_dynamic ||
            before.empty() || before.size() != now.size() || stored[output].empty() ||
            stored[output][0] != before[0] ||
            !std::equal(before.begin() + 1, before.end(), now.begin() + 1))
            return std::nullopt;
        Shape shape = stored[output];
        shape[0] = now[0];
        return shape;
    }

    Model &model;
    std::vector<Shape> stored, current;
};

} // namespace

void resize_outputs(Model &model)
{
    Resizer resizer(model);
    for (const Subgraph &subgraph : model.subgraphs)
        for (const Operator &op : subgraph.operators)
            resizer.visit(op);
}

} // namespace importer::tflite
