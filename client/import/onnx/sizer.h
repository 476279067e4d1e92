// Finds every tensor's size, in one pass over the sorted nodes.
#pragma once

#include "client/import/onnx/call.h"
#include "client/import/onnx/dims.h"
#include "client/import/program.h"

namespace importer
{

// What a tensor takes over from those that it is computed from.
struct Lineage {
    bool is_weight = true;
    // A --dim went into its shape.
    bool follows_dim = false;
    // A stored shape on the way to it proved wrong, so its own is not believed.
    bool follows_error = false;
    // That --dim gave only the most that a length can be.
    bool follows_most = false;
    // A shape on the way to it was one of several, so a run may see another.
    bool follows_choice = false;

    void inherit_doubts(const Lineage &source)
    {
        follows_dim |= source.follows_dim;
        follows_error |= source.follows_error;
        follows_most |= source.follows_most;
        follows_choice |= source.follows_choice;
    }
};

struct Finding {
    Value value;
    Lineage lineage;
    // Set if it is planned.
    std::optional<int64_t> size;
    // If its shape is open: the refusal for whoever needs it, which names the first cause.
    std::shared_ptr<const std::string> doubt;
    // An input whose default value went into its contents, if there is one.
    TensorIndex default_behind = omitted;
};

// A node fails whenever it is reached, at the lengths that its inputs are sure to have.
struct CannotRun : Refusal {
    using Refusal::Refusal;
};

// What a node's rule says of its outputs.
struct Outcome {
    Values outputs;
    // Why they may be incomplete.
    std::string gap = "its shape depends on values that are known only when the model runs";
    bool is_misfit = false;
    // For If: bytes that hold an output whichever branch runs.
    std::map<size_t, int64_t> room;
};

class Sizer
{
  public:
    // Does the work, or throws Refusal.
    Sizer(const Model &source, GivenDims given);

    const Finding &operator[](TensorIndex tensor) const;
    // Room for the tensors of the node's bodies.
    Dims workspaces(const Node &node) const;

  private:
    // In sizer.cc.
    void size_inputs();
    void size_nodes(const Body &body);
    Outcome apply_rule(const Node &node, Lineage &lineage);
    void size_output(const Node &node, size_t output, const Outcome &outcome, Lineage lineage);
    void check_function_shape(const Node &node, const Declaration &tensor);
    bool leaves_out(const Node &node, TensorIndex output) const;
    void measure(TensorIndex tensor, const std::string &subject, const std::string &gap);

    // In settle.cc: joins what a rule says with the stored shape and with --dim.
    void settle(TensorIndex tensor, const Value &inferred, Lineage lineage);
    void merge_stored(const Declaration &tensor, Finding &finding);
    void merge_given(const Declaration &tensor, Finding &finding) const;

    // In defaults.cc.
    TensorIndex find_default(const std::vector<TensorIndex> &tensors) const;
    void note_default(const Node &node, TensorIndex input);
    void check_defaults(const Call &call, const Values &outputs, Lineage &lineage);

    // In control.cc.
    void keep_room(const Node &node, const Body &body);
    void add_both_branches(const Node &node, bool first, Outcome &outcome, Lineage &lineage);
    Outcome size_if(const Call &call, Lineage &lineage);
    void add_branch(const Node &node, bool branch, Outcome &outcome, Lineage &lineage);
    void add_rare_branch(const Node &node, bool branch, Outcome &outcome, Lineage &lineage);
    Outcome size_loop(const Call &call, Lineage &lineage);
    Outcome size_scan(const Call &call, Lineage &lineage);
    Values size_body(const Node &node, const Body &body, const Values &inputs, Lineage &lineage);
    Value carry_in(const Value &initial, TensorIndex formal) const;
    Value carry_out(const Node &node, const Value &initial, TensorIndex formal,
                    const Value &next) const;

    const Model &model;
    GivenDims dims;
    std::vector<Finding> findings;
    std::unordered_map<const Node *, Dims> body_room;
    std::unordered_set<TensorIndex> noted_defaults;
    // By Node::origin: the inputs' shapes where a function's stored shapes first had to serve.
    std::unordered_map<const void *, std::vector<std::optional<Dims>>> first_calls;
    size_t folded_elements = 0, random_nodes = 0;
    bool noted_conflict = false, noted_fixed_shape = false;
};

} // namespace importer
