#include "client/import/onnx/sizer.h"

#include "client/import/program.h"

#include <algorithm>

namespace importer
{
namespace
{

// In the whole model. It keeps folding to 64 MiB.
constexpr size_t most_kept_elements = 4 << 20;

bool is_random(const Node &node)
{
    return node.domain.empty() &&
           is_among(node.op, " Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform "
                             "RandomUniformLike ");
}

bool is_complete(const Value &value)
{
    return value.type > element::unknown && value.has_full_shape();
}

std::string explain_no_rule(const Node &node)
{
    return "no shape rule is known for this operator in opset " + std::to_string(node.opset) +
           ", and the file stores no full shape that holds";
}

std::string explain_gap(bool follows_data, bool varies)
{
    if (follows_data && varies)
        return "its shape depends on values that are known only when the model runs, and need not "
               "be largest when the lengths before it are";
    if (follows_data)
        return "its shape depends on values that are known only when the model runs";
    if (varies)
        return "its shape need not be largest when the lengths before it are";
    return "its shape cannot be worked out from the file";
}

std::string explain_open_size(const Declaration &tensor, const Value &value, const std::string &gap,
                              const GivenDims &dims)
{
    if (value.type == element::container)
        return "it is a sequence, map, optional or sparse tensor, which has no fixed size; export "
               "the model with plain tensors";
    if (value.type == element::string)
        return "it holds strings, which have no fixed size; export the numeric part of the model";
    if (value.type == element::unknown)
        return gap + "; store its type and shape in the model's value_info";
    if (!element_bits(value.type))
        return "its element type, " + std::to_string(value.type) +
               ", is not known; export the model with an older type";
    return gap + "; give " + join(missing_flags(tensor, value, &dims), " ");
}

// At a length that a run need not have, the misfit does not show that the node cannot run.
[[noreturn]] void refuse_misfit(const Lineage &lineage, const std::string &text)
{
    if (lineage.follows_most || lineage.follows_choice)
        throw Refusal(text);
    throw CannotRun(text);
}

} // namespace

Sizer::Sizer(const Model &source, GivenDims given)
    : model(source), dims(std::move(given)), findings(source.tensors.size())
{
    for (TensorIndex i = 0; i < findings.size(); i++) {
        if (model.tensors[i].is_initializer) {
            findings[i].value = model.tensors[i].stored;
            if (model.tensors[i].as_input && findings[i].value.contents)
                findings[i].default_behind = i;
            if (!is_complete(findings[i].value))
                throw Refusal("initializer " + quote(model.tensors[i].name) +
                              " has no type, or a negative length; the file is damaged");
        }
    }
    try {
        size_inputs();
        size_nodes(model.graph);
    } catch (const Refusal &) {
        refuse_if_asked();
        throw;
    }
    refuse_if_asked();
    if (!maxima.empty())
        note("lengths that depend on data are planned at the most that the model allows; if your "
             "data gives less, lower " +
             join(maxima, " "));
}

const Finding &Sizer::operator[](TensorIndex tensor) const
{
    return findings[tensor];
}

Dims Sizer::workspaces(const Node &node) const
{
    const auto found = body_room.find(&node);
    return found == body_room.end() ? Dims{} : found->second;
}

void Sizer::size_inputs()
{
    std::vector<std::string> open, flags;
    for (const TensorIndex input : model.graph.inputs) {
        settle(input, {}, {false});
        findings[input].lineage.follows_data = true;
        const Value &value = findings[input].value;
        if (element_bits(value.type) && !value.has_full_shape()) {
            open.push_back(quote(model.tensors[input].name));
            for (const std::string &flag : missing_flags(model.tensors[input], value, &dims))
                flags.push_back(flag);
        }
    }
    if (!open.empty())
        first_refusal = (open.size() == 1 ? "the size of input " : "the size of inputs ") +
                        join(open, ", ") + " is left open; give " + join(flags, " ");
    for (const TensorIndex input : model.graph.inputs) {
        measure(input, "input " + quote(model.tensors[input].name), "the file gives it no type");
        if (!findings[input].size)
            ask(input, *findings[input].doubt);
    }
}

void Sizer::size_nodes(const Body &body)
{
    for (const Node &node : body.nodes) {
        const size_t random_before = random_nodes;
        random_nodes += is_random(node);
        Lineage lineage;
        for (const TensorIndex tensor : node.reads) {
            lineage.is_weight &= findings[tensor].lineage.is_weight;
            lineage.inherit_doubts(findings[tensor].lineage);
        }
        lineage.follows_data |= is_random(node);
        Outcome outcome;
        try {
            outcome = apply_rule(node, lineage);
        } catch (const Misfit &misfit) {
            lineage.follows_choice |= find_default(node.reads) != omitted;
            // Training graphs bend the rules and store the shapes. With a --dim, though, this
            // means that the model was not made for that length.
            if (lineage.follows_dim && first_refusal.empty())
                refuse_misfit(lineage,
                              node.describe() + " cannot run with the lengths that --dim gives: " +
                                  misfit.what() + "; give lengths that the model was exported for");
            outcome.gap = misfit.what();
            outcome.is_misfit = true;
        }
        // The count covers the node's bodies too.
        lineage.is_weight &= random_nodes == random_before;
        if (lineage.is_weight)
            body_room.erase(&node);
        outcome.outputs.resize(node.outputs.size());
        for (size_t i = 0; i < node.outputs.size(); i++) {
            const TensorIndex output = node.outputs[i];
            if (output == omitted)
                continue;
            size_output(node, i, outcome, lineage);
            if (lineage.is_weight || findings[output].size || !model.tensors[output].is_needed ||
                leaves_out(node, output))
                continue;
            if (&body != &model.graph && outcome.is_misfit)
                refuse_misfit(lineage, *findings[output].doubt);
            if (&body != &model.graph)
                throw Refusal(*findings[output].doubt);
            ask(output, *findings[output].doubt);
        }
    }
}

Outcome Sizer::apply_rule(const Node &node, Lineage &lineage)
{
    static const Variation none;
    VaryingCall call = {{node}};
    const bool has_bodies = node.is("If") || node.is("Loop") || node.is("Scan");
    for (const TensorIndex input : node.inputs) {
        call.inputs.push_back(input == omitted ? nullptr : &findings[input].value);
        call.variations.push_back(input == omitted ? &none : &findings[input].variation);
        if (input == omitted || is_complete(findings[input].value))
            continue;
        if (has_bodies)
            throw Refusal(*findings[input].doubt);
        return {};
    }
    if (has_bodies) {
        // Stored shapes are no way out here, since the bodies need room as well.
        try {
            if (!node.is("If"))
                return size_iterations(call, lineage);
            Outcome outcome = size_if(call, lineage);
            if (find_default({node.inputs[0]}) == omitted)
                join_branches(call, outcome);
            return outcome;
        } catch (const Misfit &misfit) {
            throw Refusal(node.describe() + " is malformed: " + misfit.what());
        }
    }
    Outcome outcome = apply_plain_rule(call, lineage);
    Values &outputs = outcome.outputs;
    for (const Value &output : outputs)
        require(!output.shape || output.shape->size() <= most_axes, "it has over 64 axes");
    check_defaults(call, outputs, lineage);
    if (folded_elements < most_kept_elements)
        fold(call, outputs);
    outcome.variations.resize(node.outputs.size() + outputs.size());
    for (size_t i = 0; i < outputs.size(); i++) {
        if (any_varies(outcome.variations[i].axes))
            outputs[i].contents.reset();
        else if (call.varies())
            outcome.variations[i].contents = find_extremes(call, outputs, i);
        if (const auto bytes = Value{outputs[i].type, outputs[i].other_shape}.bytes())
            outcome.room[i] = *bytes;
        folded_elements += outputs[i].contents.value_or(Numbers{}).size() *
                           (outcome.variations[i].contents ? 4 : 1);
    }
    return outcome;
}

Outcome Sizer::apply_plain_rule(const VaryingCall &call, const Lineage &lineage)
{
    const Node &node = call.node;
    const bool follows_data = shape_follows_data(node);
    std::optional<Outcome> outcome;
    if (call.varies()) {
        outcome = apply_bounds(call);
    } else if (std::optional<Values> outputs = infer(call)) {
        outcome = Outcome{std::move(*outputs)};
        const bool is_stored = std::all_of(node.outputs.begin(), node.outputs.end(), [&](auto i) {
            return i == omitted || (model.tensors[i].stored.has_full_shape() &&
                                    trusts_stored(node, model.tensors[i]));
        });
        const Values &found = outcome->outputs;
        if (has_maximum(call) && !is_stored &&
            (found.empty() || !std::all_of(found.begin(), found.end(), is_complete)))
            outcome = apply_bounds(call);
    }
    if (!outcome) {
        Outcome unknown = {{}, explain_no_rule(node)};
        unknown.has_rule = false;
        return unknown;
    }
    // Slices, parts and top elements of a length that varies only pass it on.
    outcome->found_maxima = has_maximum(call) && !outcome->variations.empty() &&
                            (!call.varies() || !is_among(node.op, " Slice Split TopK "));
    outcome->gap =
        explain_gap(follows_data, call.varies() || (follows_data && lineage.follows_most));
    return *outcome;
}

void Sizer::size_output(const Node &node, size_t output, const Outcome &outcome, Lineage lineage)
{
    const TensorIndex index = node.outputs[output];
    const Declaration &tensor = model.tensors[index];
    Finding &finding = findings[index];
    Evidence evidence = {
        {}, trusts_stored(node, tensor), outcome.has_rule, shape_follows_data(node)};
    if (output < outcome.variations.size())
        evidence.variation = outcome.variations[output];
    if (node.is("Shape") || node.is("Size"))
        lineage.follows_data = evidence.variation && evidence.variation->contents;
    if (tensor.is_stored_in_function && !outcome.outputs[output].has_full_shape())
        check_function_shape(node, tensor);
    settle(index, outcome.outputs[output], lineage, evidence);
    if (finding.value.contents && !node.is("Shape") && !node.is("Size"))
        finding.default_behind = find_default(node.reads);
    if (outcome.found_maxima && evidence.variation && !lineage.is_weight)
        offer_flags(index, evidence.variation->axes);
    const std::string subject = "tensor " + quote(tensor.name) + " of " + node.describe();
    measure(index, subject, outcome.gap);
    finding.asks_for_flags &= !outcome.is_misfit;
    if (finding.doubt && outcome.is_misfit)
        finding.doubt = std::make_shared<std::string>(
            subject + " has no known size: " + outcome.gap +
            "; repair the node, or store the tensor's shape in the model's value_info");
    for (const TensorIndex input : node.inputs) {
        if (finding.doubt && input != omitted && !is_complete(findings[input].value)) {
            finding.doubt = findings[input].doubt;
            finding.asks_for_flags = false;
            break;
        }
    }
    if (lineage.is_weight)
        return;
    if (const auto room = outcome.room.find(output); room != outcome.room.end())
        finding.size = std::max(finding.size.value_or(0), room->second);
}

void Sizer::check_function_shape(const Node &node, const Declaration &tensor)
{
    if (!tensor.stored.has_full_shape())
        return;
    std::vector<std::optional<Dims>> shapes;
    for (const TensorIndex input : node.reads)
        shapes.push_back(findings[input].value.shape);
    if (first_calls.emplace(node.origin, shapes).first->second != shapes)
        throw Refusal("tensor " + quote(tensor.name) + " of " + node.describe() +
                      " has no known size: its function stores one shape for calls whose inputs "
                      "differ; inline the functions, and store each tensor's shape");
}

// A classifier's named labels and maps live on the runtime's heap, as do copies of them.
bool Sizer::leaves_out(const Node &node, TensorIndex output) const
{
    const int type = findings[output].value.type;
    if (type != element::string && type != element::container)
        return false;
    const auto is_left_out = [&](TensorIndex read) {
        return !findings[read].size && !findings[read].lineage.is_weight;
    };
    if (node.domain != "ai.onnx.ml")
        return std::any_of(node.reads.begin(), node.reads.end(), is_left_out);
    note("tensor " + quote(model.tensors[output].name) + " of " + node.describe() + " holds " +
         (type == element::string ? "strings" : "maps") +
         ", which have no fixed size; it is left out of the plan");
    return true;
}

// Sets the doubt or, unless it is a weight, the size.
void Sizer::measure(TensorIndex tensor, const std::string &subject, const std::string &gap)
{
    Finding &finding = findings[tensor];
    std::optional<int64_t> bytes;
    try {
        bytes = finding.value.bytes();
    } catch (const Misfit &) {
        throw Refusal(subject + " is too large: " + show(finding.value.shape.value_or(Dims{})) +
                      " takes more than 2^63 - 1 bytes");
    }
    finding.asks_for_flags = !bytes && element_bits(finding.value.type);
    if (!bytes)
        finding.doubt = std::make_shared<std::string>(
            subject + " has no known size: " +
            explain_open_size(model.tensors[tensor], finding.value, gap, dims));
    else if (!finding.lineage.is_weight)
        finding.size = bytes;
}

} // namespace importer
