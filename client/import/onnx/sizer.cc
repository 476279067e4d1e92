#include "client/import/onnx/sizer.h"

#include "client/import/program.h"

#include <algorithm>
#include <list>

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

// Whether a smaller number in this input can give a larger result, as in padding to a fixed length.
bool works_against(const Node &node, size_t input)
{
    return node.is("Mod") || (node.is("Range") && input != 1) ||
           (input == 1 && (node.is("Sub") || node.is("Div") || node.is("Slice")));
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

std::string explain_open_size(const Declaration &tensor, const Value &value, const std::string &gap)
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
    return gap + "; give " + join(missing_flags(tensor, value), " ");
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
    size_inputs();
    size_nodes(model.graph);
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
        const Value &value = findings[input].value;
        if (element_bits(value.type) && !value.has_full_shape()) {
            open.push_back(quote(model.tensors[input].name));
            for (const std::string &flag : missing_flags(model.tensors[input], value))
                flags.push_back(flag);
        }
    }
    if (!open.empty())
        throw Refusal((open.size() == 1 ? "the size of input " : "the size of inputs ") +
                      join(open, ", ") + " is left open; give " + join(flags, " "));
    for (const TensorIndex input : model.graph.inputs) {
        measure(input, "input " + quote(model.tensors[input].name), "the file gives it no type");
        if (!findings[input].size)
            throw Refusal(*findings[input].doubt);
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
        Outcome outcome;
        try {
            outcome = apply_rule(node, lineage);
        } catch (const Misfit &misfit) {
            lineage.follows_choice |= find_default(node.reads) != omitted;
            // Training graphs bend the rules and store the shapes. With a --dim, though, this
            // means that the model was not made for that length.
            if (lineage.follows_dim)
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
        for (size_t i = 0; i < node.outputs.size(); i++)
            if (node.outputs[i] != omitted)
                size_output(node, i, outcome, lineage);
    }
}

Outcome Sizer::apply_rule(const Node &node, Lineage &lineage)
{
    Call call = {node};
    const bool has_bodies = node.is("If") || node.is("Loop") || node.is("Scan");
    std::list<Value> without_contents;
    for (const TensorIndex input : node.inputs) {
        const Value *value = input == omitted ? nullptr : &findings[input].value;
        if (value && findings[input].lineage.follows_most &&
            works_against(node, call.inputs.size()))
            value = &without_contents.emplace_back(Value{value->type, value->shape});
        call.inputs.push_back(value);
        if (input == omitted || is_complete(findings[input].value))
            continue;
        if (has_bodies)
            throw Refusal(*findings[input].doubt);
        return {};
    }
    if (has_bodies) {
        // Stored shapes are no way out here, since the bodies need room as well.
        try {
            if (node.is("If"))
                return size_if(call, lineage);
            return node.is("Loop") ? size_loop(call, lineage) : size_scan(call, lineage);
        } catch (const Misfit &misfit) {
            throw Refusal(node.describe() + " is malformed: " + misfit.what());
        }
    }
    std::optional<Values> outputs = infer(call);
    if (!outputs)
        return {{}, explain_no_rule(node)};
    for (const Value &output : *outputs)
        require(!output.shape || output.shape->size() <= most_axes, "it has over 64 axes");
    check_defaults(call, *outputs, lineage);
    if (folded_elements < most_kept_elements)
        fold(call, *outputs);
    for (const Value &output : *outputs)
        folded_elements += output.contents ? output.contents->size() : 0;
    Outcome outcome = {std::move(*outputs)};
    for (size_t i = 0; i < outcome.outputs.size(); i++) {
        const Value &output = outcome.outputs[i];
        if (const auto bytes = Value{output.type, output.other_shape}.bytes())
            outcome.room[i] = *bytes;
    }
    return outcome;
}

void Sizer::size_output(const Node &node, size_t output, const Outcome &outcome, Lineage lineage)
{
    const TensorIndex index = node.outputs[output];
    const Declaration &tensor = model.tensors[index];
    Finding &finding = findings[index];
    if (tensor.is_stored_in_function && !outcome.outputs[output].has_full_shape())
        check_function_shape(node, tensor);
    settle(index, outcome.outputs[output], lineage);
    if (finding.value.contents && !node.is("Shape") && !node.is("Size"))
        finding.default_behind = find_default(node.reads);
    finding.lineage.follows_most |=
        finding.lineage.follows_dim && !outcome.outputs[output].has_full_shape();
    const std::string subject = "tensor " + quote(tensor.name) + " of " + node.describe();
    measure(index, subject, outcome.gap);
    if (finding.doubt && outcome.is_misfit)
        finding.doubt = std::make_shared<std::string>(
            subject + " has no known size: " + outcome.gap +
            "; repair the node, or store the tensor's shape in the model's value_info");
    for (const TensorIndex input : node.inputs) {
        if (finding.doubt && input != omitted && !is_complete(findings[input].value)) {
            finding.doubt = findings[input].doubt;
            break;
        }
    }
    if (lineage.is_weight)
        return;
    if (const auto room = outcome.room.find(output); room != outcome.room.end())
        finding.size = std::max(finding.size.value_or(0), room->second);
    if (!finding.size && leaves_out(node, index))
        return;
    if (!finding.size && tensor.is_needed && outcome.is_misfit)
        refuse_misfit(lineage, *finding.doubt);
    if (!finding.size && tensor.is_needed)
        throw Refusal(*finding.doubt);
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
    if (!bytes)
        finding.doubt = std::make_shared<std::string>(
            subject +
            " has no known size: " + explain_open_size(model.tensors[tensor], finding.value, gap));
    else if (!finding.lineage.is_weight)
        finding.size = bytes;
}

} // namespace importer
