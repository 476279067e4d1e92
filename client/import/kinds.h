// --external and --persistent. An importer gives the kinds so that they are in the text that
// `convert` saves; memplanctl says what is wrong with a pattern.
#pragma once

#include "client/import/graph.h"
#include "client/import/program.h"

namespace importer
{

class GivenKinds
{
  public:
    // Takes its flags out of the arguments.
    explicit GivenKinds(Arguments &arguments);

    std::optional<Kind> of(const std::string &id) const;
    void apply(Graph &graph) const;

  private:
    std::vector<std::pair<std::string, Kind>> patterns;
};

} // namespace importer
