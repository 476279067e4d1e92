#include "client/import/tflite/schedule.h"

#include "client/import/program.h"
#include "client/import/tflite/schema.h"
#include "client/import/tflite/sizes.h"

#include <algorithm>

namespace importer::tflite
{
namespace
{

// The first two are a graph's limits. A subgraph counts again for each call of it.
constexpr size_t most_steps = 1'000'000;
constexpr size_t most_id_bytes = 128 << 20;
constexpr size_t most_uses = 24'000'000;
constexpr size_t deepest_call = 64;

bool resizes_its_output(const Operator &op)
{
    constexpr int32_t resizers[] = {builtin::depth_to_space, builtin::gather, builtin::gather_nd,
                                    builtin::l2_pool_2d, builtin::space_to_depth};
    return std::count(std::begin(resizers), std::end(resizers), op.builtin);
}

class Scheduler
{
  public:
    explicit Scheduler(const Model &source)
        : model(source), needs_room(model.tensors.size()), was_called(model.subgraphs.size())
    {
        schedule.lives.resize(model.tensors.size());
    }

    Schedule run()
    {
        name_and_select_tensors();
        walk(0);
        for (size_t tensor : model.subgraphs[0].outputs)
            if (needs_room[tensor])
                life_of(tensor).to_the_end = true;
        refuse_uncalled_subgraphs();
        note_surprises();
        return std::move(schedule);
    }

  private:
    void name_and_select_tensors()
    {
        Ids ids;
        for (size_t i = 0; i < model.tensors.size(); i++) {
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

    static std::string prefix(size_t subgraph)
    {
        return subgraph ? "subgraph" + std::to_string(subgraph) + "/" : "";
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
        read(op.inputs);
        write(op.outputs);
        if (resizes_its_output(op))
            for (size_t output : op.outputs)
                schedule.lives[output].may_be_resized = model.tensors[output].is_dynamic;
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
        if (std::count(callers.begin(), callers.end(), index))
            throw Refusal("subgraph " + std::to_string(index) +
                          " calls itself, so no fixed arena holds it; use a WHILE instead");
        if (callers.size() == deepest_call)
            throw Refusal("subgraphs call each other more than 64 deep; flatten the model");
        callers.push_back(index);
        was_called[index] = true;
        const Subgraph &subgraph = model.subgraphs[index];
        write(subgraph.inputs);
        for (size_t i = 0; i < subgraph.operators.size(); i++) {
            begin_step(prefix(index) + "op" + std::to_string(i));
            walk_operator(subgraph.operators[i]);
        }
        callers.pop_back();
    }

    void refuse_uncalled_subgraphs() const
    {
        for (size_t i = 0; i < model.subgraphs.size(); i++)
            if (!was_called[i] && !model.subgraphs[i].operators.empty())
                throw Refusal(
                    "no IF, WHILE or CALL_ONCE leads from the first subgraph to subgraph " +
                    std::to_string(i) + ", so when its tensors are live is unknown; " +
                    "convert each signature to a model of its own");
    }

    template <typename Test> void note_tensors(Test applies, const char *remark)
    {
        size_t count = 0, first = 0;
        for (size_t i = 0; i < model.tensors.size(); i++)
            if (applies(i) && count++ == 0)
                first = i;
        if (count)
            schedule.notes.push_back(
                describe(model.tensors[first]) +
                (count > 1 ? " and " + std::to_string(count - 1) + " more" : "") + ": " + remark);
    }

    void note_surprises()
    {
        const std::vector<Life> &lives = schedule.lives;
        note_tensors([&](size_t i) { return lives[i].size && model.tensors[i].is_dynamic; },
                     "the shape is dynamic; planned at its stored size, as TFLite Micro does");
        note_tensors([&](size_t i) { return lives[i].size && !lives[i].is_written; },
                     "read, but never written and without data; planned as live from the start");
        note_tensors([&](size_t i) { return needs_room[i] && !lives[i].size; },
                     "not an input or output of any operator, so left to the runtime");
    }

    const Model &model;
    Schedule schedule;
    std::vector<bool> needs_room, was_called;
    std::vector<size_t> callers;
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
    for (const TensorList *list : {&model.subgraphs[0].inputs, &model.subgraphs[0].outputs})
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

Schedule make_schedule(const Model &model)
{
    return Scheduler(model).run();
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
