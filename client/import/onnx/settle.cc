// A shape has three sources: the operator's rule, the file and --dim. This weighs them.
#include "client/import/onnx/sizer.h"

#include "client/import/program.h"

#include <algorithm>
#include <utility>

namespace importer
{
namespace
{

bool agree(const Dims &a, const Dims &b)
{
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](int64_t x, int64_t y) { return x < 0 || y < 0 || x == y; });
}

// Roughly, so that it cannot overflow.
double volume(const Dims &shape)
{
    double product = 1;
    for (const int64_t dim : shape)
        product *= static_cast<double>(dim);
    return product;
}

bool is_full(const Dims &shape)
{
    return Value{element::unknown, shape}.has_full_shape();
}

// The file is believed unless that could leave too little room, or it predates a --dim.
bool prefers_stored(const Finding &finding, const Dims &inferred, const Dims &stored)
{
    if (!is_full(stored) || finding.lineage.follows_dim || finding.lineage.follows_error)
        return false;
    return !is_full(inferred) || volume(stored) >= volume(inferred);
}

} // namespace

void Sizer::settle(TensorIndex tensor, const Value &inferred, Lineage lineage)
{
    const Declaration &declared = model.tensors[tensor];
    Finding &finding = findings[tensor] = {inferred, lineage};
    Value &value = finding.value;
    if (value.type == element::unknown ||
        (element_bits(value.type) && element_bits(declared.stored.type) > element_bits(value.type)))
        value.type = declared.stored.type;
    merge_stored(declared, finding);
    merge_given(declared, finding);
    if (value.type != inferred.type || value.shape != inferred.shape)
        value.contents.reset();
    finding.lineage.follows_choice |=
        inferred.has_full_shape() &&
        value.shape != inferred.other_shape.value_or(inferred.shape.value_or(Dims{}));
    value.other_shape.reset();
    if (value.shape)
        dims.learn(declared, *value.shape);
}

void Sizer::merge_stored(const Declaration &tensor, Finding &finding)
{
    if (!tensor.stored.shape || (tensor.is_stored_in_function && finding.value.has_full_shape()))
        return;
    const Dims &fixed = *tensor.stored.shape;
    Dims stored = fixed;
    for (size_t axis = 0; axis < stored.size(); axis++)
        if (stored[axis] < 0)
            stored[axis] = dims.of_symbol(tensor, axis);
    Lineage &lineage = finding.lineage;
    Dims shape = finding.value.shape.value_or(Dims(stored.size(), unknown_dim));

    const std::optional<Dims> &other = finding.value.other_shape;
    if (other && !agree(shape, stored) && agree(*other, stored))
        shape = *other;

    if (!agree(shape, stored)) {
        const bool keeps_stored = prefers_stored(finding, shape, stored);
        const bool is_harmless =
            is_full(shape) && is_full(stored) && volume(shape) == volume(stored);
        if (!is_harmless && !std::exchange(noted_conflict, true))
            note("tensor " + quote(tensor.name) + " is stored as " + show(stored) +
                 ", but its operator gives " + show(shape) + "; planning for " +
                 show(keeps_stored ? stored : shape) + ". Later tensors may differ too");
        if (keeps_stored)
            finding.value.shape = stored;
        else if (!is_harmless)
            lineage.follows_error = true;
        return;
    }

    if (!is_full(shape) && is_full(fixed) && lineage.follows_dim && !lineage.follows_error &&
        !std::exchange(noted_fixed_shape, true))
        note("tensor " + quote(tensor.name) + " keeps its stored shape " + show(fixed) +
             ", since no rule tells whether --dim changes it");
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (shape[axis] >= 0)
            continue;
        shape[axis] = dims.of_symbol(tensor, axis);
        lineage.follows_dim |= shape[axis] >= 0;
        if (shape[axis] < 0 && !lineage.follows_error)
            shape[axis] = fixed[axis] >= 0 ? fixed[axis] : dims.recall(tensor, axis);
    }
    finding.value.shape = shape;
}

void Sizer::merge_given(const Declaration &tensor, Finding &finding) const
{
    const std::map<size_t, int64_t> &given = dims.of_tensor(tensor);
    if (given.empty())
        return;
    Dims shape = finding.value.shape.value_or(Dims(given.rbegin()->first + 1, unknown_dim));
    for (const auto &[axis, length] : given) {
        if (axis >= shape.size() || (shape[axis] >= 0 && shape[axis] != length))
            throw Refusal("--dim sets axis " + std::to_string(axis) + " of " + quote(tensor.name) +
                          " to " + std::to_string(length) + ", but the model fixes its shape as " +
                          show(shape) + "; only an open axis can be set");
        finding.lineage.follows_dim |= shape[axis] < 0;
        shape[axis] = length;
    }
    finding.value.shape = shape;
}

} // namespace importer
