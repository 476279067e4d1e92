#include "client/import/kinds.h"

#include <fnmatch.h>

namespace importer
{

GivenKinds::GivenKinds(Arguments &arguments)
{
    // They come first, so the value of another flag is never taken for one of them.
    auto at = arguments.begin();
    for (; arguments.end() - at >= 2 && (*at == "--external" || *at == "--persistent"); at += 2)
        patterns.emplace_back(at[1], *at == "--external" ? Kind::external : Kind::persistent);
    arguments.erase(arguments.begin(), at);
}

std::optional<Kind> GivenKinds::of(const std::string &id) const
{
    for (const auto &[pattern, kind] : patterns)
        if (pattern == id || fnmatch(pattern.c_str(), id.c_str(), 0) == 0)
            return kind;
    return std::nullopt;
}

void GivenKinds::apply(Graph &graph) const
{
    for (Tensor &tensor : graph.tensors) {
        const std::optional<Kind> kind = of(tensor.id);
        if (kind && tensor.view_of)
            throw Refusal("the model puts tensor " + quote(tensor.id) + " inside " +
                          quote(*tensor.view_of) +
                          ", so it cannot have bytes of its own; leave it out of --external and "
                          "--persistent");
        tensor.kind = kind.value_or(tensor.kind);
    }
}

} // namespace importer
