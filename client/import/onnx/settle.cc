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

bool is_full(const Dims &shape)
{
    return Value{element::unknown, shape}.has_full_shape();
}

// The file is believed unless that could leave too little room, or it predates a --dim.
bool prefers_stored(const Finding &finding, const Dims &inferred, const Dims &stored)
{
    if (!is_full(stored) || finding.lineage.follows_dim || finding.lineage.follows_error ||
        finding.lineage.follows_most)
        return false;
    return !is_full(inferred) || volume(stored) >= volume(inferred);
}

bool has_larger_batch(const Dims &a, const Dims &b)
{
    return !a.empty() && !b.empty() && a[0] > b[0] &&
           std::equal(a.begin() + 1, a.end(), b.begin() + 1, b.end());
}

bool varies_at(const Finding &finding, size_t axis)
{
    const Spans &axes = finding.variation.axes;
    return axis < axes.size() && axes[axis].most >= 0 && axes[axis].varies();
}

} // namespace

double volume(const Dims &shape)
{
    double product = 1;
    for (const int64_t dim : shape)
        product *= static_cast<double>(dim);
    return product;
}

void Sizer::settle(TensorIndex tensor, const Value &inferred, Lineage lineage,
                   const Evidence &evidence)
{
    const Declaration &declared = model.tensors[tensor];
    Finding &finding = findings[tensor] = {inferred, lineage};
    if (evidence.variation)
        finding.variation = *evidence.variation;
    else if (lineage.follows_most)
        for (const int64_t length : inferred.shape.value_or(Dims{}))
            finding.variation.axes.push_back({0, length});
    Value &value = finding.value;
    if (value.type == element::unknown ||
        (element_bits(value.type) && element_bits(declared.stored.type) > element_bits(value.type)))
        value.type = declared.stored.type;
    merge_stored(tensor, finding, evidence);
    merge_given(declared, finding);
    if (value.type != inferred.type || value.shape != inferred.shape)
        value.contents.reset();
    finding.lineage.follows_choice |=
        inferred.has_full_shape() &&
        value.shape != inferred.other_shape.value_or(inferred.shape.value_or(Dims{}));
    value.other_shape.reset();
    settle_variation(declared, inferred, finding, evidence);
    if (value.shape)
        dims.learn(declared, *value.shape);
}

void Sizer::merge_stored(TensorIndex index, Finding &finding, const Evidence &evidence)
{
    const Declaration &tensor = model.tensors[index];
    if (!tensor.stored.shape || (tensor.is_stored_in_function && finding.value.has_full_shape()))
        return;
    Dims fixed = *tensor.stored.shape, stored = fixed;
    for (size_t axis = 0; axis < stored.size(); axis++) {
        // For such an axis, the file can only hold what one run happened to give.
        if (varies_at(finding, axis) || (!evidence.has_rule && dims.of_tensor(tensor).count(axis)))
            fixed[axis] = stored[axis] = unknown_dim;
        else if (stored[axis] < 0)
            stored[axis] = dims.of_symbol(tensor, axis);
    }
    Lineage &lineage = finding.lineage;
    Dims shape = finding.value.shape.value_or(Dims(stored.size(), unknown_dim));

    const std::optional<Dims> &other = finding.value.other_shape;
    if (other && !agree(shape, stored) && agree(*other, stored))
        shape = *other;

    if (!agree(shape, stored)) {
        resolve_conflict(tensor, finding, shape, stored);
        return;
    }
    if (is_full(stored) && is_full(shape))
        lineage.unconfirmed = omitted;

    const bool trusts_numbers = evidence.trusts_stored && !lineage.follows_error;
    if (!is_full(shape) && is_full(fixed) && trusts_numbers) {
        if (!evidence.has_rule)
            lineage.unconfirmed = index;
        if ((lineage.follows_dim || evidence.follows_data) &&
            !std::exchange(noted_fixed_shape, true))
            remark("tensor " + quote(tensor.name) + " keeps its stored shape " + show(fixed) +
                   ", since no rule tells whether " +
                   (evidence.follows_data ? "the data" : "--dim") + " changes it");
    }
    const auto is_number = [](int64_t length) { return length >= 0; };
    if (!evidence.has_rule && trusts_numbers && lineage.follows_dim && !dims.are_all_one() &&
        std::any_of(fixed.begin(), fixed.end(), is_number) &&
        !std::exchange(noted_fixed_shape, true))
        remark("tensor " + quote(tensor.name) + " keeps the numbers of its stored shape " +
               show(fixed) + ", since no rule tells whether --dim changes them");
    if (!evidence.has_rule && trusts_numbers && !lineage.follows_dim && !lineage.is_weight &&
        dims.of_tensor(tensor).empty() && std::any_of(fixed.begin(), fixed.end(), is_number) &&
        !std::exchange(noted_unchecked, true))
        remark("tensor " + quote(tensor.name) + " keeps its stored shape " + show(fixed) +
               ", which no rule checks; if the inputs' shapes were edited since, it may be too "
               "small. The same goes for later operators without a rule");
    for (size_t axis = 0; axis < shape.size(); axis++) {
        const int64_t named = dims.of_symbol(tensor, axis);
        if (varies_at(finding, axis) && named >= 0 && !dims.follows_inputs(tensor, axis))
            shape[axis] = std::min(shape[axis], named);
        if (shape[axis] >= 0)
            continue;
        shape[axis] = named;
        lineage.follows_dim |= named >= 0;
        if (named < 0 && fixed[axis] >= 0 && trusts_numbers)
            shape[axis] = fixed[axis];
        else if (named < 0 && !lineage.follows_error)
            shape[axis] = dims.recall(tensor, axis);
    }
    finding.value.shape = shape;
}

void Sizer::resolve_conflict(const Declaration &tensor, Finding &finding, const Dims &shape,
                             const Dims &stored)
{
    const bool are_full = is_full(shape) && is_full(stored);
    const std::string conflict = "tensor " + quote(tensor.name) + " is stored as " + show(stored) +
                                 ", but its operator gives " + show(shape);
    if (finding.lineage.unconfirmed != omitted && are_full && has_larger_batch(stored, shape)) {
        const Declaration &source = model.tensors[finding.lineage.unconfirmed];
        const Dims open(source.stored.shape.value_or(Dims{}).size(), unknown_dim);
        throw Refusal(conflict + ", so the shape stored for " + quote(source.name) +
                      ", which no rule checks, may be out of date; give " +
                      join(missing_flags(source, {element::unknown, open}, &dims), " "));
    }
    const bool keeps_stored = prefers_stored(finding, shape, stored);
    const bool is_harmless = are_full && volume(shape) == volume(stored);
    if (!is_harmless && !std::exchange(noted_conflict, true))
        remark(conflict + "; planning for " + show(keeps_stored ? stored : shape) +
               ". Later tensors may differ too");
    if (keeps_stored)
        finding.value.shape = stored;
    else if (!is_harmless)
        finding.lineage.follows_error = true;
}

void Sizer::merge_given(const Declaration &tensor, Finding &finding) const
{
    const std::map<size_t, int64_t> &given = dims.of_tensor(tensor);
    if (given.empty())
        return;
    Dims shape = finding.value.shape.value_or(Dims(given.rbegin()->first + 1, unknown_dim));
    for (const auto &[axis, length] : given) {
        if (axis < shape.size() && varies_at(finding, axis)) {
            shape[axis] = std::min(shape[axis], length);
            continue;
        }
        if (axis >= shape.size() || (shape[axis] >= 0 && shape[axis] != length))
            throw Refusal("--dim sets axis " + std::to_string(axis) + " of " + quote(tensor.name) +
                          " to " + std::to_string(length) + ", but the model fixes its shape as " +
                          show(shape) + "; only an open axis can be set");
        finding.lineage.follows_dim |= shape[axis] < 0;
        shape[axis] = length;
    }
    finding.value.shape = shape;
}

// Brings the spans into line with the shape that was settled on, and tells new ones apart.
void Sizer::settle_variation(const Declaration &tensor, const Value &inferred, Finding &finding,
                             const Evidence &evidence)
{
    const Dims shape = finding.value.shape.value_or(Dims{});
    const Dims ruled = inferred.shape.value_or(Dims{});
    const bool is_input = !evidence.variation && !evidence.follows_data && !inferred.type;
    Spans axes = fixed_spans(shape);
    for (size_t axis = 0; axis < shape.size(); axis++) {
        Span &span = axes[axis];
        if (span.most < 0)
            continue;
        if (varies_at(finding, axis)) {
            const Span &found = finding.variation.axes[axis];
            span = {std::min(found.least, span.most), span.most, found.identity};
        } else if (!is_input && (axis >= ruled.size() || ruled[axis] < 0)) {
            // What --dim or a name says of an axis that a rule left open is only its most.
            const Dims stored = tensor.stored.shape.value_or(Dims{});
            const bool is_number =
                evidence.trusts_stored && axis < stored.size() && stored[axis] >= 0;
            const bool is_named = !evidence.follows_data && dims.follows_inputs(tensor, axis);
            if (dims.sets(tensor, axis)
                    ? !is_named
                    : !is_number && !is_named &&
                          (evidence.follows_data || finding.lineage.follows_most))
                span.least = 0;
        }
        if (span.varies() && !span.identity)
            span.identity = ++identities;
    }
    finding.variation.axes = any_varies(axes) ? axes : Spans{};
    finding.lineage.follows_most |= any_varies(axes);

    std::optional<Extremes> &contents = finding.variation.contents;
    if (!finding.value.contents)
        contents.reset();
    for (size_t i = 0; contents && i < contents->identities.size(); i++)
        if (contents->least[i] != contents->most[i] && !as_whole(contents->identities[i]))
            contents->identities[i] = ++identities;
}

} // namespace importer
