#include "client/import/onnx/model.h"

#include "client/import/program.h"

#include <algorithm>
#include <queue>

namespace importer
{
namespace
{

using Producers = std::unordered_map<TensorIndex, size_t>;

void remove_repeats(std::vector<TensorIndex> &tensors)
{
    std::unordered_set<TensorIndex> seen = {omitted};
    const auto is_repeat = [&](TensorIndex tensor) { return !seen.insert(tensor).second; };
    tensors.erase(std::remove_if(tensors.begin(), tensors.end(), is_repeat), tensors.end());
}

// A node that still waits has a producer that does too, so walking back ends on a cycle.
[[noreturn]] void refuse_cycle(const std::vector<Node> &nodes, const Producers &producers,
                               const std::vector<size_t> &waits,
                               const std::vector<Declaration> &tensors)
{
    const auto is_late = [&](TensorIndex tensor) {
        return producers.count(tensor) && waits[producers.at(tensor)];
    };
    std::vector<bool> visited(nodes.size());
    size_t at = 0;
    while (!waits[at])
        at++;
    TensorIndex tensor = 0;
    while (!visited[at]) {
        visited[at] = true;
        tensor = *std::find_if(nodes[at].reads.begin(), nodes[at].reads.end(), is_late);
        at = producers.at(tensor);
    }
    throw Refusal("the graph has a cycle: " + nodes[at].describe() + " depends on its own output " +
                  quote(tensors[tensor].name));
}

// Of the nodes that can run, the first in the file goes next, so a sorted file keeps its order.
void sort_nodes(std::vector<Node> &nodes, const std::vector<Declaration> &tensors)
{
    Producers producers;
    for (size_t i = 0; i < nodes.size(); i++)
        for (const TensorIndex output : nodes[i].outputs)
            producers[output] = i;

    std::vector<size_t> waits(nodes.size());
    std::vector<std::vector<size_t>> readers(nodes.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < nodes.size(); i++) {
        for (const TensorIndex tensor : nodes[i].reads) {
            if (const auto producer = producers.find(tensor); producer != producers.end()) {
                readers[producer->second].push_back(i);
                waits[i]++;
            }
        }
        if (!waits[i])
            ready.push(i);
    }

    std::vector<Node> sorted;
    sorted.reserve(nodes.size());
    while (!ready.empty()) {
        const size_t next = ready.top();
        ready.pop();
        sorted.push_back(std::move(nodes[next]));
        for (const size_t reader : readers[next])
            if (--waits[reader] == 0)
                ready.push(reader);
    }
    if (sorted.size() < nodes.size())
        refuse_cycle(nodes, producers, waits, tensors);
    nodes = std::move(sorted);
}

} // namespace

bool Node::is(std::string_view standard_op) const
{
    return domain.empty() && op == standard_op;
}

const Attribute *Node::find(std::string_view attribute) const
{
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? nullptr : &found->second;
}

int64_t Node::whole(std::string_view attribute, int64_t fallback) const
{
    const Attribute *found = find(attribute);
    return found ? found->whole : fallback;
}

Dims Node::wholes(std::string_view attribute, const Dims &fallback) const
{
    const Attribute *found = find(attribute);
    return found ? found->wholes : fallback;
}

std::string Node::text(std::string_view attribute, const std::string &fallback) const
{
    const Attribute *found = find(attribute);
    return found ? found->text : fallback;
}

std::string Node::describe() const
{
    const std::string quoted = quote(domain.empty() ? op : domain + '.' + op);
    return quoted.substr(1, quoted.size() - 2) + (name.empty() ? "" : ' ' + quote(name));
}

void link_body(Body &body, TensorIndex first_own, std::vector<Declaration> &tensors)
{
    const auto need = [&](TensorIndex tensor) {
        if (tensor == omitted)
            throw Refusal("a function's body returns an input that the call omits");
        tensors[tensor].is_needed = true;
        if (tensor < first_own)
            body.captures.push_back(tensor);
    };
    for (Node &node : body.nodes) {
        node.reads = node.inputs;
        for (const auto &[name, attribute] : node.attributes)
            if (attribute.body)
                node.reads.insert(node.reads.end(), attribute.body->captures.begin(),
                                  attribute.body->captures.end());
        remove_repeats(node.reads);
        std::for_each(node.reads.begin(), node.reads.end(), need);
    }
    std::for_each(body.outputs.begin(), body.outputs.end(), need);
    remove_repeats(body.captures);
    sort_nodes(body.nodes, tensors);
}

bool is_among(const std::string &word, std::string_view list)
{
    return word.find(' ') == std::string::npos &&
           list.find(' ' + word + ' ') != std::string_view::npos;
}

} // namespace importer
