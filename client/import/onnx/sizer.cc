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

// At a length that a run need not have, the misfit does not show that the node cannot run.
[[noreturn]] void refuse_misfit(const Lineage &lineage, const std::string &text)
{
    if (lineage.follows_most || lineage.follows_choice)
        throw Refusal(text);
    throw CannotRun(text);
}

} // namespace

bool is_complete(const Value &value)
{
    return value.type > element::unknown && value.has_full_shape();
}

Sizer::Sizer(const Model &source, GivenDims given, Reading chosen)
    : model(source), dims(std::move(given)), reading(chosen), findings(source.tensors.size())
{
}

Sizer::Sizer(const Model &source, const GivenDims &given) : Sizer(source, given, Reading::stored)
{
    size_model();
    if (!runtimes_differ)
        return;
    bool has_grown = false;
    for (const Reading chosen : {Reading::first, Reading::other}) {
        Sizer other(source, given, chosen);
        try {
            other.size_model();
        } catch (const Refusal &) {
            // Such a runtime still writes the tensors before the node that it fails at.
            has_grown |= cover(other);
            continue;
        }
        has_grown |= cover(other);
    }
    if (has_grown)
        note("ONNX's specification and ONNX Runtime give some tensors different shapes; each has "
             "room for the larger");
}

// Makes room for what the other has found, and tells whether that took more.
bool Sizer::cover(const Sizer &other)
{
    bool has_grown = false;
    for (TensorIndex i = 0; i < findings.size(); i++) {
        if (findings[i].size && other.findings[i].size > findings[i].size) {
            findings[i].size = other.findings[i].size;
            has_grown = true;
        }
    }
    for (const auto &[node, needed] : other.body_room)
        widen_room(*node, needed);
    return has_grown;
}

void Sizer::size_model()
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
        remark("lengths that depend on data are planned at the most that the model allows; if your "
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
            need_one_rank(tensor);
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
    for (Value &output : outputs) {
        // A model with ONNX Runtime's own operators runs nowhere else.
        if (!node.domain.empty() || !output.other_shape || output.other_shape == output.shape)
            continue;
        runtimes_differ = true;
        if (reading == Reading::other)
            output.shape = output.other_shape;
        if (reading != Reading::stored)
            output.other_shape.reset();
    }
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
    evidence.trusts_stored &= outcome.has_rule || !loses_batch(node, tensor);
    if (output < outcome.variations.size())
        evidence.variation = outcome.variations[output];
    if (node.is("Shape") || node.is("Size"))
        lineage.follows_data = evidence.variation && evidence.variation->contents;
    if (tensor.is_stored_in_function && !outcome.outputs[output].has_full_shape())
        check_function_shape(node, tensor);
    settle(index, outcome.outputs[output], lineage, evidence);
    doubt_rank(node, output, outcome);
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

} // namespace importer
