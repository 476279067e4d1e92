// What the sizer says of a size that is open: the cause, and the flags that would settle it.
#include "client/import/onnx/sizer.h"

#include "client/import/program.h"

#include <algorithm>

namespace importer
{
namespace
{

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

} // namespace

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

void Sizer::doubt_rank(const Node &node, size_t output, const Outcome &outcome)
{
    const auto shapes = outcome.mixed_ranks.find(output);
    if (shapes == outcome.mixed_ranks.end())
        return;
    const TensorIndex tensor = node.outputs[output];
    findings[tensor].rank_doubt = std::make_shared<std::string>(
        "what is made from tensor " + quote(model.tensors[tensor].name) + " of " + node.describe() +
        " has no known size: the branches give it different ranks, " + show(shapes->second.first) +
        " and " + show(shapes->second.second) +
        "; reshape it to one rank in both, or export the model with one branch");
}

// No one shape, stored or from --dim, can stand for both: they broadcast differently.
void Sizer::need_one_rank(TensorIndex tensor) const
{
    if (findings[tensor].rank_doubt)
        throw Refusal(*findings[tensor].rank_doubt);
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
    remark("tensor " + quote(model.tensors[output].name) + " of " + node.describe() + " holds " +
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

// Notes the flags that could lower the maximum that this node's rule found.
void Sizer::offer_flags(TensorIndex tensor, const Spans &found)
{
    const Declaration &declared = model.tensors[tensor];
    for (size_t axis = 0; axis < found.size(); axis++)
        if (found[axis].varies() && !found[axis].identity && !dims.sets(declared, axis))
            maxima.push_back(dim_flag(declared, axis, false, std::to_string(found[axis].most)));
}

// Lets the pass go on with made-up lengths, to find the other flags that are missing.
void Sizer::ask(TensorIndex tensor, const std::string &refusal)
{
    Finding &finding = findings[tensor];
    if (first_refusal.empty())
        first_refusal = refusal;
    else if (finding.asks_for_flags && finding.doubt)
        for (const std::string &flag : missing_flags(model.tensors[tensor], finding.value, &dims))
            if (first_refusal.find(flag) == std::string::npos)
                later_flags.push_back(flag);
    if (!finding.asks_for_flags || !finding.value.shape)
        return;
    Dims &shape = *finding.value.shape;
    std::replace(shape.begin(), shape.end(), unknown_dim, int64_t{1});
    dims.learn(model.tensors[tensor], shape);
    finding.variation.axes.clear();
    finding.size = 0;
}

void Sizer::refuse_if_asked() const
{
    if (first_refusal.empty())
        return;
    throw Refusal(
        first_refusal +
        (later_flags.empty() ? "" : "; later tensors need " + join(later_flags, " ") + " too"));
}

void Sizer::remark(const std::string &text) const
{
    if (first_refusal.empty() && reading == Reading::stored)
        note(text);
}

} // namespace importer
