// Where the sizer meets lengths that depend on data: which do, and what it says about them.
#include "client/import/onnx/sizer.h"

#include "client/import/program.h"

#include <algorithm>

namespace importer
{
namespace
{

// Whether the contents of this input go into the shape of an output.
bool shapes_output(const Node &node, size_t input)
{
    const std::string &op = node.op;
    if (!node.domain.empty())
        return false;
    if (is_among(op, " BlackmanWindow ConstantOfShape HammingWindow HannWindow If ImageDecoder "
                     "Loop MelWeightMatrix NonMaxSuppression NonZero Range Unique "))
        return true;
    if (is_among(op, " OneHot Pad STFT "))
        return input % 2 == 1;
    if (op == "MaxUnpool")
        return input == 2;
    return input > 0 &&
           (op.rfind("Reduce", 0) == 0 ||
            is_among(op, " AffineGrid CenterCropPad Col2Im Compress DFT Expand Reshape Resize "
                         "Slice Split Squeeze Tile TopK Unsqueeze Upsample "));
}

} // namespace

bool Sizer::shape_follows_data(const Node &node) const
{
    for (size_t i = 0; i < node.inputs.size(); i++) {
        if (node.inputs[i] == omitted || !shapes_output(node, i))
            continue;
        const Finding &input = findings[node.inputs[i]];
        if (input.lineage.follows_data && (!input.value.contents || input.variation.contents))
            return true;
    }
    // Its body may end it.
    return node.is("Loop") && node.inputs.size() > 1 && node.inputs[1] != omitted;
}

// Whether the numbers that the file stores for this output can stand in for a rule.
bool Sizer::trusts_stored(const Node &node, const Declaration &output) const
{
    if (!output.stored.shape)
        return false;
    if (shape_follows_data(node)) {
        // These at least cannot change the number of elements.
        return is_among(node.op, " Reshape Squeeze Unsqueeze ") && node.inputs[0] != omitted &&
               findings[node.inputs[0]].variation.axes.empty() && output.stored.has_full_shape() &&
               volume(output.stored.shape.value_or(Dims{})) ==
                   volume(findings[node.inputs[0]].value.shape.value_or(Dims{unknown_dim}));
    }
    // A shape that leaves an axis open was not just copied from one run.
    bool allows_dim = dims.are_all_one(), allows_count = false;
    const Dims stored = output.stored.shape.value_or(Dims{});
    for (size_t axis = 0; axis < stored.size(); axis++) {
        allows_dim |= stored[axis] < 0;
        allows_count |= stored[axis] < 0 && !dims.follows_inputs(output, axis);
    }
    return std::all_of(node.reads.begin(), node.reads.end(), [&](TensorIndex read) {
        const Finding &input = findings[read];
        if (!input.variation.axes.empty() || input.variation.contents)
            return allows_count;
        if (looks_stale(output, read))
            return false;
        return allows_dim || !input.lineage.follows_dim ||
               model.tensors[read].stored.shape == input.value.shape;
    });
}

// Whether the output stores a smaller number just where --dim has set the length of this input.
bool Sizer::looks_stale(const Declaration &output, TensorIndex read) const
{
    const Declaration &input = model.tensors[read];
    const Dims stored = output.stored.shape.value_or(Dims{});
    const Dims now = findings[read].value.shape.value_or(Dims{});
    const Dims before = input.stored.shape.value_or(Dims{});
    if (!findings[read].lineage.follows_dim || stored.empty() || now.empty())
        return false;
    // Between different ranks, only the batch can be matched.
    for (size_t axis = 0; axis < (stored.size() == now.size() ? now.size() : 1); axis++) {
        const bool is_set =
            before.size() == now.size() ? before[axis] != now[axis] : dims.gives(now[axis]);
        const bool has_moved =
            axis < input.symbols.size() && !input.symbols[axis].empty() &&
            std::count(output.symbols.begin(), output.symbols.end(), input.symbols[axis]);
        if (is_set && !has_moved && stored[axis] >= 0 && stored[axis] < now[axis])
            return true;
    }
    return false;
}

// Whether the output stores a shorter leading axis than the first input that is no weight has, as
// when only the batch size of the model's inputs was edited.
bool Sizer::loses_batch(const Node &node, const Declaration &output) const
{
    const Dims stored = output.stored.shape.value_or(Dims{});
    const auto input = std::find_if(node.reads.begin(), node.reads.end(), [&](TensorIndex read) {
        return !findings[read].lineage.is_weight;
    });
    if (input == node.reads.end() || stored.empty() || stored[0] < 0 || dims.sets(output, 0))
        return false;
    // With a --dim, looks_stale can tell which axes have changed.
    const Finding &read = findings[*input];
    const Dims now = read.value.shape.value_or(Dims{});
    return !read.lineage.follows_dim && !now.empty() && stored[0] < now[0];
}

// What holds in every run, where the rule alone gives only one run's shapes, or open ones.
std::optional<Outcome> Sizer::apply_bounds(const VaryingCall &call)
{
    std::optional<Bounds> bounds;
    try {
        bounds = infer_bounds(call);
    } catch (const Misfit &misfit) {
        if (!call.varies())
            throw;
        throw Refusal(call.node.describe() +
                      " cannot run with the lengths that depend on data at their most: " +
                      misfit.what() + "; give lengths that fit each other" +
                      (maxima.empty() ? "" : ", with " + join(maxima, " ")));
    }
    if (!bounds)
        return std::nullopt;
    Outcome outcome;
    for (const Bound &bound : *bounds) {
        outcome.outputs.push_back({bound.type});
        outcome.variations.push_back({bound.axes.value_or(Spans{})});
        if (bound.axes)
            outcome.outputs.back().shape = longest(*bound.axes);
    }
    return outcome;
}

// An If's outputs vary as those of the branches that may run.
void Sizer::join_branches(const VaryingCall &call, Outcome &outcome) const
{
    const bool is_decided = call.has_fixed_contents(0) && call.contents(0).size() == 1;
    outcome.variations.resize(outcome.outputs.size());
    for (const bool branch : {true, false}) {
        const Attribute *body = call.node.find(branch ? "then_branch" : "else_branch");
        if (!body || !body->body || (is_decided && branch != (as_real(call.scalar(0)) != 0)))
            continue;
        for (size_t i = 0; i < std::min(outcome.outputs.size(), body->body->outputs.size()); i++) {
            const Finding &result = findings[body->body->outputs[i]];
            Value &output = outcome.outputs[i];
            Spans &axes = outcome.variations[i].axes;
            if (is_decided) {
                outcome.variations[i] = result.variation;
                continue;
            }
            output.contents.reset();
            if (!output.shape || !result.value.shape)
                continue;
            const Spans next = result.variation.axes.empty() ? fixed_spans(*result.value.shape)
                                                             : result.variation.axes;
            if (axes.empty())
                axes = fixed_spans(*output.shape);
            for (size_t axis = 0; axis < axes.size(); axis++)
                axes[axis] = axes[axis].most < 0 || next.size() != axes.size()
                                 ? Span{0, unknown_dim}
                                 : Span{std::min(axes[axis].least, next[axis].least),
                                        std::max(axes[axis].most, next[axis].most)};
            output.shape = longest(axes);
        }
    }
}

// A Loop or Scan, whose limit counts at its most.
Outcome Sizer::size_iterations(const VaryingCall &call, Lineage &lineage)
{
    Call bounded = call;
    Values controls(2);
    for (size_t i = 0; i < controls.size() && call.node.is("Loop"); i++) {
        if (!call.has(i) || !call.variations[i]->contents)
            continue;
        controls[i] = {call.value(i).type, call.shape(i)};
        if (i == 0)
            controls[i].contents = call.variations[i]->contents.value_or(Extremes{}).most;
        bounded.inputs[i] = &controls[i];
    }
    const auto size = [&] {
        return call.node.is("Loop") ? size_loop(bounded, lineage) : size_scan(bounded, lineage);
    };
    const bool varied = lineage.follows_most;
    Outcome outcome = size();
    // What one iteration lets vary, the next one starts with.
    if (!varied && lineage.follows_most)
        outcome = size();
    for (Value &output : outcome.outputs)
        output.contents.reset();
    return outcome;
}

} // namespace importer
