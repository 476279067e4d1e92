// If, Loop and Scan: the shapes of their outputs, and room for their bodies.
#include "client/import/onnx/sizer.h"

#include "client/import/program.h"

#include <algorithm>
#include <functional>
#include <set>

namespace importer
{
namespace
{

// A body's tensors take turns in slots, each of which becomes a workspace. Unlike one block with
// offsets inside it, that holds for any alignment.
class Slots
{
  public:
    // The smallest free slot that fits, or else the largest, grown.
    int64_t take(int64_t size)
    {
        if (free.empty())
            return size;
        auto slot = free.lower_bound(size);
        if (slot == free.end())
            --slot;
        return std::max(size, free.extract(slot).value());
    }

    void give_back(int64_t slot)
    {
        free.insert(slot);
    }

    // Largest first, once all are given back.
    Dims sizes() const
    {
        return {free.rbegin(), std::make_reverse_iterator(free.upper_bound(0))};
    }

  private:
    std::multiset<int64_t> free;
};

// Inputs and outputs are held throughout: one iteration's outputs become the next one's inputs.
Dims find_room(const Body &body, const Sizer &sizer)
{
    std::unordered_map<TensorIndex, size_t> last_steps;
    for (size_t step = 0; step < body.nodes.size(); step++)
        for (const TensorIndex tensor : body.nodes[step].reads)
            last_steps[tensor] = step;
    for (const TensorIndex tensor : body.outputs)
        last_steps[tensor] = body.nodes.size();

    Slots slots;
    std::vector<Dims> ending(body.nodes.size() + 1);
    for (const TensorIndex tensor : body.inputs)
        ending.back().push_back(sizer[tensor].size.value_or(0));
    for (size_t step = 0; step < ending.size(); step++) {
        if (step < body.nodes.size()) {
            for (const TensorIndex tensor : body.nodes[step].outputs)
                if (tensor != omitted && sizer[tensor].size)
                    ending[std::max(step, last_steps[tensor])].push_back(
                        slots.take(sizer[tensor].size.value_or(0)));
            for (const int64_t size : sizer.workspaces(body.nodes[step]))
                ending[step].push_back(slots.take(size));
        }
        for (const int64_t slot : ending[step])
            slots.give_back(slot);
    }
    return slots.sizes();
}

const Body &body_of(const Node &node, const std::string &name)
{
    const Attribute *attribute = node.find(name);
    if (!attribute || !attribute->body)
        throw Misfit("its " + name + " is missing");
    return *attribute->body;
}

std::string branch_name(bool branch)
{
    return branch ? "then_branch" : "else_branch";
}

// What two branches' results have in common.
Value either(const Value &a, const Value &b)
{
    Value common = {a.type == b.type ? a.type : element::unknown};
    if (a.shape && b.shape && a.shape->size() == b.shape->size()) {
        Dims shape = *a.shape;
        for (size_t axis = 0; axis < shape.size(); axis++)
            if (shape[axis] != (*b.shape)[axis])
                shape[axis] = unknown_dim;
        common.shape = shape;
    }
    return common;
}

// Whether what is made from the one shape has room for what is made from the other.
bool covers(const Value &a, const Value &b)
{
    const Dims own = a.shape.value_or(Dims{}), other = b.shape.value_or(Dims{});
    return std::equal(own.begin(), own.end(), other.begin(), other.end(), std::greater_equal());
}

Value stack(const Value &item, int64_t axis, int64_t count)
{
    if (!item.shape)
        return {item.type};
    Dims shape = *item.shape;
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(to_axis(axis, shape.size() + 1)), count);
    return {item.type, shape};
}

// The one number in it, if that is known.
std::optional<int64_t> known_number(const Value &value)
{
    if (!value.contents || value.contents->size() != 1)
        return std::nullopt;
    return as_whole(value.contents->front());
}

} // namespace

// Only one branch of an If runs, so they share their slots.
void Sizer::widen_room(const Node &node, const Dims &needed)
{
    Dims &room = body_room[&node];
    room.resize(std::max(room.size(), needed.size()));
    for (size_t i = 0; i < needed.size(); i++)
        room[i] = std::max(room[i], needed[i]);
}

Values Sizer::size_body(const Node &node, const Body &body, const Values &inputs, Lineage &lineage)
{
    require(body.inputs.size() == inputs.size(), "its body has the wrong number of inputs");
    for (size_t i = 0; i < inputs.size(); i++) {
        const TensorIndex formal = body.inputs[i];
        if (!dims.of_tensor(model.tensors[formal]).empty())
            lineage.follows_dim = lineage.follows_most = true;
        Lineage own = lineage;
        own.is_weight = false;
        settle(formal, inputs[i], own);
        measure(formal, "tensor " + quote(model.tensors[formal].name) + " of " + node.describe(),
                "its shape is open");
        if (!findings[formal].size)
            throw Refusal(*findings[formal].doubt);
    }
    try {
        size_nodes(body);
    } catch (const CannotRun &) {
        // The nodes before the one that fails still write.
        widen_room(node, find_room(body, *this));
        throw;
    }
    widen_room(node, find_room(body, *this));

    Values outputs;
    for (const TensorIndex output : body.outputs) {
        if (!findings[output].size && findings[output].doubt)
            throw Refusal(*findings[output].doubt);
        need_one_rank(output);
        outputs.push_back(findings[output].value);
        lineage.inherit_doubts(findings[output].lineage);
    }
    return outputs;
}

void Sizer::add_branch(const Node &node, bool branch, Outcome &outcome, Lineage &lineage)
{
    const Body &body = body_of(node, branch_name(branch));
    require(body.outputs.size() == node.outputs.size(), "a branch has other outputs than it");
    const Values results = size_body(node, body, {}, lineage);
    const bool is_first = outcome.outputs.empty();
    outcome.outputs.resize(results.size());
    for (size_t i = 0; i < results.size(); i++) {
        const std::optional<Dims> &earlier = outcome.outputs[i].shape, &shape = results[i].shape;
        if (earlier && shape && earlier->size() != shape->size())
            outcome.mixed_ranks[i] = {*earlier, *shape};
        outcome.outputs[i] = is_first ? results[i] : either(outcome.outputs[i], results[i]);
        const int64_t size =
            findings[body.outputs[i]].size.value_or(results[i].bytes().value_or(0));
        outcome.room[i] = std::max(outcome.room[i], size);
    }
}

void Sizer::note_failed_branch(const Node &node, bool branch, const std::string &failure) const
{
    remark(
        "planning for the " + branch_name(!branch) + " of " + node.describe() +
        ", since the other cannot run at these lengths: " + failure.substr(0, failure.rfind("; ")));
}

// A branch that the longest lengths do not take, though shorter ones may, as with no detections.
void Sizer::add_rare_branch(const Node &node, bool branch, Outcome &outcome, Lineage &lineage)
{
    const Values usual = outcome.outputs;
    const std::map<size_t, int64_t> usual_room = outcome.room;
    try {
        add_branch(node, branch, outcome, lineage);
    } catch (const CannotRun &failure) {
        note_failed_branch(node, branch, failure.what());
        return;
    }
    for (size_t i = 0; i < usual.size(); i++)
        if (outcome.room[i] == usual_room.at(i))
            outcome.outputs[i] = usual[i];
}

// One of them may be made for other lengths, as when a model serves two sampling rates.
void Sizer::add_both_branches(const Node &node, bool first, Outcome &outcome, Lineage &lineage)
{
    std::map<bool, std::string> failures;
    for (const bool branch : {first, !first}) {
        try {
            add_branch(node, branch, outcome, lineage);
        } catch (const CannotRun &failure) {
            failures[branch] = failure.what();
        }
    }
    if (failures.size() == 2)
        throw CannotRun(failures[first]);
    for (const auto &[branch, failure] : failures)
        note_failed_branch(node, branch, failure);
}

Outcome Sizer::size_if(const Call &call, Lineage &lineage)
{
    const Node &node = call.node;
    // Exporters branch on shapes, and the branch that is not taken may not fit them at all.
    const std::optional<int64_t> condition = known_number(call.value(0));
    const bool first = condition.value_or(1) != 0;
    Outcome outcome = {{}, "its branches give different shapes"};
    const TensorIndex overridable = find_default({node.inputs[0]});
    if (!condition || overridable != omitted) {
        add_both_branches(node, first, outcome, lineage);
        // Later nodes go on from the result that fills the room, if it covers the default's.
        for (size_t i = 0; condition && i < outcome.outputs.size(); i++) {
            const Value &usual = findings[body_of(node, branch_name(first)).outputs[i]].value;
            for (const bool branch : {first, !first}) {
                const Value &result = findings[body_of(node, branch_name(branch)).outputs[i]].value;
                if (!outcome.outputs[i].has_full_shape() && result.bytes() == outcome.room[i] &&
                    covers(result, usual)) {
                    outcome.outputs[i] = {result.type, result.shape};
                    // The note says that the default's rank counts.
                    outcome.mixed_ranks.erase(i);
                    note_default(node, overridable);
                    lineage.follows_choice = true;
                }
            }
        }
        return outcome;
    }
    add_branch(node, first, outcome, lineage);
    if (findings[node.inputs[0]].variation.contents)
        add_rare_branch(node, !first, outcome, lineage);
    return outcome;
}

// A carried tensor as the body sees it. --dim may give the most that an axis grows to.
Value Sizer::carry_in(const Value &initial, TensorIndex formal) const
{
    Dims shape = initial.shape.value_or(Dims{});
    for (const auto &[axis, length] : dims.of_tensor(model.tensors[formal]))
        if (axis < shape.size() && length >= shape[axis])
            shape[axis] = length;
    return {initial.type, shape};
}

// And as the node returns it.
Value Sizer::carry_out(const Node &node, const Value &initial, TensorIndex formal,
                       const Value &next) const
{
    const Declaration &tensor = model.tensors[formal];
    const Dims before = findings[formal].value.shape.value_or(Dims{});
    const Dims after = next.shape.value_or(Dims{unknown_dim});
    const std::string change = "tensor " + quote(tensor.name) + " of " + node.describe() +
                               " has no known size: an iteration turns " + show(before) + " into " +
                               show(after);
    if (before.size() != after.size())
        throw Refusal(change + "; export the loop unrolled");
    for (size_t axis = 0; axis < before.size(); axis++)
        if (before[axis] != after[axis] && !dims.of_tensor(tensor).count(axis))
            throw Refusal(change + "; give the most that it grows to with " +
                          dim_flag(tensor, axis, false));
    return {initial.type, before};
}

Outcome Sizer::size_loop(const Call &call, Lineage &lineage)
{
    const Node &node = call.node;
    const Body &body = body_of(node, "body");
    // Before the carried tensors come the iteration's number and the condition.
    const size_t carried = std::max<size_t>(call.inputs.size(), 2) - 2;
    require(body.inputs.size() == carried + 2 && body.outputs.size() > carried,
            "its body has too few or too many inputs or outputs");
    Values inputs = {{element::int64, Dims{}}, {element::boolean, Dims{}}};
    for (size_t i = 0; i < 2; i++)
        if (const Value &stored = model.tensors[body.inputs[i]].stored; stored.shape == Dims{1})
            inputs[i].shape = stored.shape;
    if (call.has(1))
        inputs[1].contents = Numbers{int64_t{1}};
    for (size_t i = 2; i < carried + 2; i++)
        inputs.push_back(carry_in(call.value(i), body.inputs[i]));
    Values results;
    try {
        results = size_body(node, body, inputs, lineage);
    } catch (const CannotRun &failure) {
        // The loop itself may run, with no iteration or with shorter carried tensors.
        throw Refusal(failure.what());
    }

    const bool never_breaks = !call.has(1) || (known_number(call.value(1)).value_or(0) &&
                                               known_number(results[0]).value_or(0));
    const std::optional<int64_t> limit = call.has(0) ? known_number(call.value(0)) : std::nullopt;
    const int64_t trips = limit && never_breaks ? std::max<int64_t>(*limit, 0) : unknown_dim;
    if (trips >= 0 && results.size() > carried + 1)
        note_default(node, find_default({node.inputs[0], call.has(1) ? node.inputs[1] : omitted}));
    Outcome outcome = {{}, "the number of iterations is known only when the model runs"};
    for (size_t i = 0; i + 1 < results.size(); i++)
        outcome.outputs.push_back(
            i < carried ? carry_out(node, call.value(i + 2), body.inputs[i + 2], results[i + 1])
                        : stack(results[i + 1], 0, trips));
    return outcome;
}

Outcome Sizer::size_scan(const Call &call, Lineage &lineage)
{
    const Node &node = call.node;
    if (node.opset < 9)
        throw Refusal(node.describe() + " is in its batched form of opset 8; convert the model to "
                                        "opset 9 or later");
    const Body &body = body_of(node, "body");
    const auto scanned = static_cast<size_t>(node.whole("num_scan_inputs", 0));
    require(scanned > 0 && scanned <= call.inputs.size(), "num_scan_inputs is out of range");
    const size_t carried = call.inputs.size() - scanned;
    require(body.inputs.size() == call.inputs.size() && body.outputs.size() >= carried,
            "its body has too few or too many inputs or outputs");
    const size_t stacked = body.outputs.size() - carried;
    const Dims input_axes = node.wholes("scan_input_axes", Dims(scanned));
    const Dims output_axes = node.wholes("scan_output_axes", Dims(stacked));
    require(input_axes.size() == scanned && output_axes.size() == stacked,
            "it needs one axis for each scanned input and output");

    Values inputs;
    int64_t trips = 0;
    for (size_t i = 0; i < carried; i++)
        inputs.push_back(carry_in(call.value(i), body.inputs[i]));
    for (size_t i = 0; i < scanned; i++) {
        Dims shape = call.shape(carried + i);
        const size_t axis = to_axis(input_axes[i], shape.size());
        trips = std::max(trips, shape[axis]);
        shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
        inputs.push_back({call.value(carried + i).type, shape});
    }
    const Values results = size_body(node, body, inputs, lineage);
    Outcome outcome;
    for (size_t i = 0; i < results.size(); i++)
        outcome.outputs.push_back(i < carried
                                      ? carry_out(node, call.value(i), body.inputs[i], results[i])
                                      : stack(results[i], output_axes[i - carried], trips));
    return outcome;
}

} // namespace importer
