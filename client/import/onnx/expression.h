// Axes that an exporter has named by arithmetic on other names, such as "past + seq".
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace importer
{

// The length, rounded up, or nothing if the text is no expression or gives no length.
// `length_of` is asked for every name, and returns a negative number for one that has no length.
std::optional<int64_t> evaluate(const std::string &text,
                                const std::function<int64_t(const std::string &)> &length_of);

} // namespace importer
