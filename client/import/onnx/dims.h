// The lengths that --dim gives, and those that the model's names for axes turn out to have.
#pragma once

#include "client/import/onnx/model.h"

#include <unordered_map>

namespace importer
{

class GivenDims
{
  public:
    // Each setting is NAME=N or TENSOR:AXIS=N. Refuses one that matches nothing.
    GivenDims(const std::vector<std::string_view> &settings, const Model &model);

    // By axis, what TENSOR:AXIS=N gave.
    const std::map<size_t, int64_t> &of_tensor(const Declaration &tensor) const;
    // What NAME=N gave for this axis, or unknown_dim.
    int64_t of_symbol(const Declaration &tensor, size_t axis) const;
    // The same or, failing that, the one length that the name has had so far.
    int64_t recall(const Declaration &tensor, size_t axis) const;
    void learn(const Declaration &tensor, const Dims &shape);

  private:
    void bind_input_symbols(const Model &model);

    std::unordered_map<std::string, int64_t> symbols, learnt;
    std::unordered_map<std::string, std::map<size_t, int64_t>> axes;
};

// The flag, ready for a shell, that would set this axis.
std::string dim_flag(const Declaration &tensor, size_t axis, bool by_symbol = true);
// The flags for the axes that `value` leaves open.
std::vector<std::string> missing_flags(const Declaration &tensor, const Value &value);
// The first few, without repeats.
std::string join(const std::vector<std::string> &words, const std::string &separator);

} // namespace importer
