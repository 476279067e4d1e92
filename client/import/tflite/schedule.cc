#include "client/import/tflite/schedule.h"

#include "client/import/program.h"
#include "client/import/tflite/schema.h"
#include "client/import/tflite/sizes.h"

#include <algorithm>
#include <numeric>

namespace importer::tflite
{
namespace
{

// The first two are a graph's limits. A subgraph counts again for each call of it.
constexpr size_t most_steps = 1'000'000;
constexpr size_t most_id_bytes = 128 << 20;
constexpr size_t most_uses = 24'000'000;
constexpr size_t deepest_call = 64;

std::string list_signatures(const Model &model)
{
    constexpr size_t most_listed = 20;
    std::string list;
    for (size_t i = 0; i < std::min(model.signatures.size(), most_listed); i++)
        list += (i ? ", " : "") + quote(model.signatures[i].name);
    return model.signatures.size() > most_listed ? list + " and more" : list;
}

size_t find_entry(const Model &model, std::string_view name)
{
    for (const Signature &signature : model.signatures)
        if (signature.name == name)
            return signature.subgraph;
    if (model.signatures.empty())
        throw Refusal("the model has no signatures; leave --signature out");
    throw Refusal("the model has no signature " + quote(name) + "; it has " +
                  list_signatures(model));
}

class Scheduler
{
  public:
    explicit Scheduler(const Model &source)
        : model(source), needs_room(model.tensors.size()), was_called(model.subgraphs.size())
    {
        schedule.lives.resize(model.tensors.size());
    }

    Schedule run(std::optional<std::string_view> signature)
    {
        schedule.entry = signature ? find_entry(model, *signature) : 0;
        name_and_select_tensors();
        walk(schedule.entry);
        for (size_t tensor : model.subgraphs[schedule.entry].outputs)
            if (needs_room[tensor])
                life_of(tensor).to_the_end = true;
        if (!signature)
            refuse_uncalled_subgraphs();
        note_surprises();
        return std::move(schedule);
    }

  private:
    void name_and_select_tensors()
    {
        Ids ids;
        // Signatures often use the same names, which the chosen one should keep.
        TensorList order(model.tensors.size());
        std::iota(order.begin(), order.end(), 0);
        std::stable_partition(order.begin(), order.end(), [&](size_t i) {
            return model.tensors[i].subgraph == schedule.entry;
        });
        for (size_t i : order) {
            const ModelTensor &tensor = model.tensors[i];
            schedule.lives[i].id = ids.take(tensor.name, prefix(tensor.subgraph) + "tensor" +
                                                             std::to_string(tensor.index));
            needs_room[i] = !tensor.is_constant && !tensor.is_variable && !is_empty(tensor);
        }
        // That kernel points its output at memory of its own.
        for (const Subgraph &subgraph : model.subgraphs)
            for (const Operator &op : subgraph.operators)
                if (op.builtin == builtin::var_handle)
                    for (size_t handle : op.outputs)
                        needs_room[handle] = false;
    }

    std::string prefix(size_t subgraph) const
    {
        return subgraph != schedule.entry ? "subgraph" + std::to_string(subgraph) + "/" : "";
    }

    // The first call for a tensor makes it a planned one.
    Life &life_of(size_t tensor)
    {
        Life &life = schedule.lives[tensor];
        if (!life.size)
            life.size = arena_size(model.tensors[tensor]);
        return life;
    }

    void begin_step(const std::string &id)
    {
        if (schedule.steps.size() == most_steps)
            refuse_too_large();
        schedule.steps.push_back({step_ids.take(id, id), {}, {}, model.subgraphs.size() > 1});
    }

    [[noreturn]] static void refuse_too_large()
    {
        throw Refusal("the model's graph would have over a million ops or 128 MiB, counting a "
                      "subgraph once for each call; split the model");
    }

    // Counts a use in the current step, and says whether the tensor is a planned one.
    bool admit(size_t tensor)
    {
        if (needs_room[tensor])
            id_bytes += schedule.lives[tensor].id.size();
        if (++uses > most_uses || id_bytes > most_id_bytes)
            refuse_too_large();
        const ModelTensor &stored = model.tensors[tensor];
        if ((stored.is_variable || stored.type == resource_type) && !schedule.steps.empty())
            schedule.steps.back().keeps_order = true;
        return needs_room[tensor];
    }

    void extend(size_t tensor)
    {
        Life &life = life_of(tensor);
        if (life.last != schedule.steps.size())
            schedule.steps.back().used.push_back(tensor);
        life.last = schedule.steps.size();
    }

    // What nothing has written yet is live from the start.
    void read(const TensorList &tensors)
    {
        for (size_t tensor : tensors)
            if (admit(tensor))
                extend(tensor);
    }

    void write(size_t tensor)
    {
        const bool is_new = !schedule.lives[tensor].size;
        Life &life = life_of(tensor);
        if (is_new) {
            life.first = life.last = schedule.steps.size();
            if (!schedule.steps.empty())
                schedule.steps.back().produced.push_back(tensor);
        } else {
            // Read before it is written, it may be meant to carry a value to the next inference.
            life.to_the_end |= !life.is_written;
            life.is_rewritten = true;
            extend(tensor);
        }
        life.is_written = true;
    }

    void write(const TensorList &tensors)
    {
        for (size_t tensor : tensors)
            if (admit(tensor))
                write(tensor);
    }

    void walk_operator(const Operator &op)
    {
        schedule.steps.back().op = &op;
        read(op.inputs);
        write(op.outputs);
        if (op.callees.empty())
            return;
        for (size_t callee : op.callees) {
            begin_step(prefix(callee) + "inputs");
            walk(callee);
            read(model.subgraphs[callee].outputs);
        }
        // The kernel copies from and to these between its calls.
        read(op.inputs);
        read(op.outputs);
    }

    void walk(size_t index)
    {
        if (std::count(call_stack.begin(), call_stack.end(), index))
            throw Refusal("subgraph " + std::to_string(index) +
                          " calls itself, so no fixed arena holds it; use a WHILE instead");
        if (call_stack.size() == deepest_call)
            throw Refusal("subgraphs call each other more than 64 deep; flatten the model");
        call_stack.push_back(index);
        was_called[index] = true;
        const Subgraph &subgraph = model.subgraphs[index];
        write(subgraph.inputs);
        for (size_t i = 0; i < subgraph.operators.size(); i++) {
            begin_step(prefix(index) + "op" + std::to_string(i));
            walk_operator(subgraph.operators[i]);
        }
        call_stack.pop_back();
    }

    void refuse_uncalled_subgraphs() const
    {
        for (size_t i = 0; i < model.subgraphs.size(); i++) {
            if (was_called[i] || model.subgraphs[i].operators.empty())
                continue;
            if (!model.signatures.empty())
                throw Refusal(
                    "the model has parts that run separately; choose one with --signature NAME: " +
                    list_signatures(model));
            throw Refusal(
                "no operator or signature leads to subgraph " + std::to_string(i) +
                ", so when its tensors are live is unknown; convert the model without it");
        }
    }

    template <typename Test> void note_tensors(Test applies, const char *remark)
    {
        size_t count = 0, first = 0;
        for (size_t i = 0; i < model.tensors.size(); i++)
            if (was_called[model.tensors[i].subgraph] && applies(i) && count++ == 0)
                first = i;
        if (count)
            schedule.notes.push_back(
                describe(model.tensors[first]) +
                (count > 1 ? " and " + std::to_string(count - 1) + " more" : "") + ": " + remark);
    }

    void note_surprises()
    {
        const std::vector<Life> &lives = schedule.lives;
        const auto is = [&](size_t i, Resizing resizing) {
            return lives[i].size && model.tensors[i].resizing == resizing;
        };
        note_tensors([&](size_t i) { return is(i, Resizing::none) && model.tensors[i].is_dynamic; },
                     "the shape is dynamic; planned at its stored size, as TFLite Micro does");
        note_tensors([&](size_t i) { return is(i, Resizing::grown); },
                     "its kernel writes more than the stored shape; planned at that larger size");
        note_tensors([&](size_t i) { return is(i, Resizing::unknown); },
                     "its kernel may write more than the stored shape, which is what is planned; "
                     "convert the model with fixed shapes");
        note_tensors(
            [&](size_t i) {
                return lives[i].size && !lives[i].is_written && !model.tensors[i].is_npu_scratch;
            },
            "read, but never written and without data; planned as live from the start");
        note_tensors([&](size_t i) { return needs_room[i] && !lives[i].size; },
                     "not an input or output of any operator, so left to the runtime");
    }

    const Model &model;
    Schedule schedule;
    std::vector<bool> needs_room, was_called;
    std::vector<size_t> call_stack;
    Ids step_ids;
    size_t uses = 0, id_bytes = 0;
};

Kind kind_of(const Life &life)
{
    if (life.first == 0)
        return life.to_the_end ? Kind::persistent : Kind::input;
    return life.to_the_end ? Kind::output : Kind::temporary;
}

std::vector<Tensor> make_tensors(const Model &model, const Schedule &schedule)
{
    std::vector<bool> is_described(model.tensors.size());
    const Subgraph &entry = model.subgraphs[schedule.entry];
    for (const TensorList *list : {&entry.inputs, &entry.outputs})
        for (size_t tensor : *list)
            is_described[tensor] = true;
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < model.tensors.size(); i++) {
        const Life &life = schedule.lives[i];
        const ModelTensor &stored = model.tensors[i];
        if (!life.size)
            continue;
        tensors.push_back({life.id, life.size, kind_of(life), std::nullopt, {}});
        if (!is_described[i])
            continue;
        tensors.back().elements.type = element_name(stored);
        tensors.back().elements.shape.emplace(stored.shape.begin(), stored.shape.end());
    }
    return tensors;
}

} // namespace

Schedule make_schedule(const Model &model, std::optional<std::string_view> signature)
{
    return Scheduler(model).run(signature);
}

Graph make_graph(const Model &model, const Schedule &schedule)
{
    Graph graph;
    graph.alignment = arena_alignment;
    graph.tensors = make_tensors(model, schedule);
    const Step *last_in_order = nullptr;
    for (const Step &step : schedule.steps) {
        Op &op = graph.ops.emplace_back();
        op.id = step.id;
        if (step.op)
            op.type = model.operator_types[step.op->code];
        for (size_t tensor : step.produced)
            op.outputs.push_back(schedule.lives[tensor].id);
        // A graph's tensor has one producer, so later writers appear as readers that keep order.
        bool keeps_order = step.keeps_order;
        for (size_t tensor : step.used) {
            op.inputs.push_back(schedule.lives[tensor].id);
            keeps_order |= schedule.lives[tensor].is_rewritten;
        }
        if (!keeps_order)
            continue;
        if (last_in_order)
            op.after.push_back(last_in_order->id);
        last_in_order = &step;
    }
    return graph;
}

} // namespace importer::tflite
