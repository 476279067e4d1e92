// Finds every tensor's size, in one pass over the sorted nodes.
#pragma once

#include "client/import/onnx/dims.h"
#include "client/import/onnx/spans.h"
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
    // A length on the way to it differs from run to run, and counts at its most.
    bool follows_most = false;
    // A shape on the way to it was one of several, so a run may see another.
    bool follows_choice = false;
    // Its contents differ from run to run.
    bool follows_data = false;
    // The tensor on the way to it whose stored shape nothing has confirmed.
    TensorIndex unconfirmed = omitted;

    void inherit_doubts(const Lineage &source)
    {
        follows_dim |= source.follows_dim;
        follows_error |= source.follows_error;
        follows_most |= source.follows_most;
        follows_choice |= source.follows_choice;
        follows_data |= source.follows_data;
        if (unconfirmed == omitted)
            unconfirmed = source.unconfirmed;
    }
};

struct Finding {
    Value value;
    Lineage lineage;
    // Set if it is planned.
    std::optional<int64_t> size;
    // If its shape is open: the refusal for whoever needs it, which names the first cause.
    std::shared_ptr<const std::string> doubt;
    // It is the first cause itself, and --dim can help.
    bool asks_for_flags = false;
    Variation variation;
    // An input whose default value went into its contents, if there is one.
    TensorIndex default_behind = omitted;
    // If its rank differs from run to run: the refusal for whoever reads it.
    std::shared_ptr<const std::string> rank_doubt;
};

// A node fails whenever it is reached, at the lengths that its inputs are sure to have.
struct CannotRun : Refusal {
    using Refusal::Refusal;
};

// What a node's rule says of its outputs.
struct Outcome {
    Values outputs;
    // Why they may be incomplete.
    std::string gap;
    bool is_misfit = false;
    // For If: bytes that hold an output whichever branch runs.
    std::map<size_t, int64_t> room;
    // For If: the two shapes of an output to which the branches give different ranks.
    std::map<size_t, std::pair<Dims, Dims>> mixed_ranks;
    // For each output. Without them, any axis may vary once a length on the way does.
    std::vector<Variation> variations;
    bool has_rule = true, found_maxima = false;
};

// How far the file and --dim may add to what a rule says of a tensor.
struct Evidence {
    std::optional<Variation> variation;
    bool trusts_stored = true, has_rule = true;
    // The axes that the rule leaves open differ from run to run.
    bool follows_data = false;
};

bool is_complete(const Value &value);
// In doubts.cc: the texts of Outcome::gap.
std::string explain_no_rule(const Node &node);
std::string explain_gap(bool follows_data, bool varies);
// Roughly, so that it cannot overflow.
double volume(const Dims &shape);

// Which shape to go on from where runtimes differ: the one that the file stores, or else the
// rule's; always the rule's; or always its other_shape.
enum class Reading {
    stored,
    first,
    other
};

class Sizer
{
  public:
    // Does the work, or throws Refusal.
    Sizer(const Model &source, const GivenDims &given);

    const Finding &operator[](TensorIndex tensor) const;
    // Room for the tensors of the node's bodies.
    Dims workspaces(const Node &node) const;

  private:
    // In sizer.cc. This one sizes nothing yet.
    Sizer(const Model &source, GivenDims given, Reading chosen);
    void size_model();
    bool cover(const Sizer &other);
    void size_inputs();
    void size_nodes(const Body &body);
    Outcome apply_rule(const Node &node, Lineage &lineage);
    Outcome apply_plain_rule(const VaryingCall &call, const Lineage &lineage);
    void size_output(const Node &node, size_t output, const Outcome &outcome, Lineage lineage);

    // In doubts.cc: why a size is open, and which flags would settle it.
    void check_function_shape(const Node &node, const Declaration &tensor);
    void doubt_rank(const Node &node, size_t output, const Outcome &outcome);
    void need_one_rank(TensorIndex tensor) const;
    bool leaves_out(const Node &node, TensorIndex output) const;
    void measure(TensorIndex tensor, const std::string &subject, const std::string &gap);
    void offer_flags(TensorIndex tensor, const Spans &found);
    void ask(TensorIndex tensor, const std::string &refusal);
    void refuse_if_asked() const;
    // A note, unless the model is going to be refused or is being read again.
    void remark(const std::string &text) const;

    // In counts.cc.
    bool shape_follows_data(const Node &node) const;
    bool trusts_stored(const Node &node, const Declaration &output) const;
    bool looks_stale(const Declaration &output, TensorIndex read) const;
    bool loses_batch(const Node &node, const Declaration &output) const;
    std::optional<Outcome> apply_bounds(const VaryingCall &call);
    void join_branches(const VaryingCall &call, Outcome &outcome) const;
    Outcome size_iterations(const VaryingCall &call, Lineage &lineage);

    // In settle.cc: joins what a rule says with the stored shape and with --dim.
    void settle(TensorIndex tensor, const Value &inferred, Lineage lineage,
                const Evidence &evidence = {});
    void merge_stored(TensorIndex index, Finding &finding, const Evidence &evidence);
    void resolve_conflict(const Declaration &tensor, Finding &finding, const Dims &shape,
                          const Dims &stored);
    void merge_given(const Declaration &tensor, Finding &finding) const;
    void settle_variation(const Declaration &tensor, const Value &inferred, Finding &finding,
                          const Evidence &evidence);

    // In defaults.cc.
    TensorIndex find_default(const std::vector<TensorIndex> &tensors) const;
    void note_default(const Node &node, TensorIndex input);
    void check_defaults(const VaryingCall &call, const Values &outputs, Lineage &lineage);

    // In control.cc.
    void widen_room(const Node &node, const Dims &needed);
    void add_both_branches(const Node &node, bool first, Outcome &outcome, Lineage &lineage);
    Outcome size_if(const Call &call, Lineage &lineage);
    void add_branch(const Node &node, bool branch, Outcome &outcome, Lineage &lineage);
    void add_rare_branch(const Node &node, bool branch, Outcome &outcome, Lineage &lineage);
    void note_failed_branch(const Node &node, bool branch, const std::string &failure) const;
    Outcome size_loop(const Call &call, Lineage &lineage);
    Outcome size_scan(const Call &call, Lineage &lineage);
    Values size_body(const Node &node, const Body &body, const Values &inputs, Lineage &lineage);
    Value carry_in(const Value &initial, TensorIndex formal) const;
    Value carry_out(const Node &node, const Value &initial, TensorIndex formal,
                    const Value &next) const;

    const Model &model;
    GivenDims dims;
    Reading reading;
    bool runtimes_differ = false;
    std::vector<Finding> findings;
    std::unordered_map<const Node *, Dims> body_room;
    std::unordered_set<TensorIndex> noted_defaults;
    // By Node::origin: the inputs' shapes where a function's stored shapes first had to serve.
    std::unordered_map<const void *, std::vector<std::optional<Dims>>> first_calls;
    size_t folded_elements = 0, random_nodes = 0;
    int64_t identities = 0;
    // Flags that restate the maxima in use, and those that are missing beside the first refusal's.
    std::vector<std::string> maxima, later_flags;
    std::string first_refusal;
    bool noted_conflict = false, noted_fixed_shape = false, noted_unchecked = false;
};

} // namespace importer
