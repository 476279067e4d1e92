// Finds the rule for an operator, in the table of its domain or else in libonnx.
#include "client/import/onnx/rules.h"

namespace importer
{
namespace
{

struct DomainRules {
    const char *domain;
    // The last one whose changes to shape rules the table covers.
    int64_t last_reviewed_opset;
    const RuleTable &table;
};

const DomainRules domains[] = {
    {"", last_reviewed_opset, standard_rules},
    {"", last_reviewed_opset, unlisted_rules},
    {"ai.onnx.ml", 5, ml_rules},
    {"com.microsoft", 1, microsoft_rules},
    {"com.microsoft.nchwc", 1, blocked_rules},
};

Rule find_rule(const Node &node)
{
    for (const DomainRules &rules : domains)
        if (rules.domain == node.domain && node.opset <= rules.last_reviewed_opset)
            for (const auto &[ops, rule] : rules.table)
                if (is_among(node.op, ops))
                    return rule;
    return nullptr;
}

} // namespace

Values infer_same(const Call &call)
{
    return call.result(call.shape(0));
}

Values infer_as(const Call &call, const std::string &op, const std::vector<const Value *> &inputs)
{
    Node standard = call.node;
    standard.domain.clear();
    standard.op = op;
    standard.opset = 17;
    const std::optional<Values> outputs = infer({standard, inputs});
    if (!outputs || outputs->empty())
        throw Misfit("it has no output");
    return *outputs;
}

std::optional<Values> infer(const Call &call)
{
    const Node &node = call.node;
    // Up to the reviewed opset, the standard operators without a rule here gained only types.
    const bool is_reviewed = node.domain.empty() && node.opset <= last_reviewed_opset;
    if (is_reviewed && node.op == "DeformConv")
        return infer_with_library(call, "Conv", node.opset);
    if (is_reviewed && node.op == "MaxUnpool" && call.has(2))
        return call.result(listed_shape(call, 2));
    try {
        if (const Rule rule = find_rule(node))
            return rule(call);
        if (is_reviewed || node.opset <= last_library_opset(node.domain))
            return infer_with_library(call, node.op, node.opset);
    } catch (const NeedsContents &) {
        return Values(node.outputs.size(), {call.value(0).type});
    }
    return std::nullopt;
}

} // namespace importer
