// The lengths that --dim gives, and those that the model's names for axes turn out to have.
#pragma once

#include "client/import/onnx/model.h"

#include <unordered_map>
#include <unordered_set>

namespace importer
{

class GivenDims
{
  public:
    // Each setting is NAME=N or TENSOR:AXIS=N. Refuses one that matches nothing.
    GivenDims(const std::vector<std::string_view> &settings, const Model &model);

    // By axis, what TENSOR:AXIS=N gave.
    const std::map<size_t, int64_t> &of_tensor(const Declaration &tensor) const;
    // What NAME=N gave for this axis or for the names in its expression, or unknown_dim.
    int64_t of_symbol(const Declaration &tensor, size_t axis) const;
    // The same or, failing that, the one length that the name has had so far.
    int64_t recall(const Declaration &tensor, size_t axis) const;
    void learn(const Declaration &tensor, const Dims &shape);
    // Whether a --dim of either form applies to this axis.
    bool sets(const Declaration &tensor, size_t axis) const;
    // Whether its name is one that the inputs use, or an expression of such names.
    bool follows_inputs(const Declaration &tensor, size_t axis) const;
    // Then a shape that was stored for other lengths is not too small.
    bool are_all_one() const;
    // Whether a --dim gives any axis this length.
    bool gives(int64_t length) const;
    // The names to ask for: those in an expression that the inputs use, or else the whole.
    std::vector<std::string> parts_to_give(const std::string &symbol) const;

  private:
    void bind_input_symbols(const Model &model);

    std::unordered_map<std::string, int64_t> symbols, learnt;
    std::unordered_map<std::string, std::map<size_t, int64_t>> axes;
    std::unordered_set<std::string> input_names, plain_input_names;
    bool all_one = true;
};

// The flag, ready for a shell, that would set this axis.
std::string dim_flag(const Declaration &tensor, size_t axis, bool by_symbol = true,
                     const std::string &length = "N");
// The flags for the axes that `value` leaves open. With `dims`, an expression's names are listed.
std::vector<std::string> missing_flags(const Declaration &tensor, const Value &value,
                                       const GivenDims *dims = nullptr);
// The first few, without repeats.
std::string join(const std::vector<std::string> &words, const std::string &separator);

} // namespace importer
