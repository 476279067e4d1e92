// Lengths that depend on data, and the numbers computed from them, as ranges over all runs.
#pragma once

#include "client/import/onnx/call.h"

namespace importer
{

struct Span {
    // Unknown_dim as an axis's `most` leaves it open.
    int64_t least = 0, most = 0;
    // Spans with the same one are equal in every run. 0 says nothing.
    int64_t identity = 0;

    bool varies() const
    {
        return least != most;
    }
};
using Spans = std::vector<Span>;

// For each element of a tensor whose contents are those of the run with the longest lengths.
struct Extremes {
    Numbers least, most, identities;
};

// How a tensor differs from run to run.
struct Variation {
    // Empty if no axis varies.
    Spans axes;
    // Empty if its contents are fixed or unknown.
    std::optional<Extremes> contents;
};

struct VaryingCall : Call {
    // One for each input, and never null.
    std::vector<const Variation *> variations;

    bool varies() const;
    bool has_fixed_contents(size_t input) const;
    Spans axes(size_t input) const;
    // As whole numbers. Unknown ones span all of those.
    Spans elements(size_t input) const;
};

// An output's type and, if its rank is known, its axes.
struct Bound {
    int type = element::unknown;
    std::optional<Spans> axes;
};
using Bounds = std::vector<Bound>;

Spans fixed_spans(const Dims &shape);
Dims longest(const Spans &axes);
bool any_varies(const Spans &spans);

// The first input's type, with these axes.
Bounds like_input(const Call &call, const Spans &axes);

// In maxima.cc: the operators whose input limits an output whose length depends on data.
constexpr std::string_view selecting_operators =
    " Compress NonMaxSuppression NonZero Slice Split TopK Unique ";
bool has_maximum(const Call &call);
Bounds bound_selection(const VaryingCall &call);

// Like infer(), but it holds for every run. Throws Misfit.
std::optional<Bounds> infer_bounds(const VaryingCall &call);
// In reshape_bounds.cc.
Spans bound_reshape(const VaryingCall &call);
// After fold(): the extremes of an output's contents. It drops contents that it cannot bound.
std::optional<Extremes> find_extremes(const VaryingCall &call, Values &outputs, size_t output);

} // namespace importer
