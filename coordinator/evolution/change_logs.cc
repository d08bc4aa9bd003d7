#include "coordinator/evolution/change_logs.h"

#include <algorithm>
#include <vector>

#include "common/format/change_metadata.h"
#include "proto/operators/traits.h"

namespace weir {
namespace {

// The source of a lookup does so itself, with no Normalize.
bool IsKeptInOrder(const v1::SourceSpec& spec) {
  return std::ranges::count(spec.metadata(), kTruncatesKey, &v1::Field::name) > 0;
}

}  // namespace

std::set<std::string> UnorderedChangeLogsOf(const v1::JobGraph& graph) {
  std::set<std::string> updating;
  std::set<std::string> ordered;
  // For each operator, the source whose rows it emits, if it is one or only computes on them.
  std::vector<const v1::SourceSpec*> sources;
  for (const v1::Operator& op : graph.operators()) {
    const OperatorTraits traits = TraitsOf(op);
    const bool only_computes = !traits.has_state() && traits.output.projections.size() == 1;
    const v1::SourceSpec* own = op.has_source() ? &op.source() : nullptr;
    if (own != nullptr && IsKeptInOrder(*own)) ordered.insert(own->table().name());
    for (const v1::Edge& edge : op.inputs()) {
      const v1::SourceSpec* source = edge.from() < sources.size() ? sources[edge.from()] : nullptr;
      if (source == nullptr) continue;
      if (only_computes) own = source;
      if (traits.edit.orders_changes) ordered.insert(source->table().name());
      if (edge.updating()) updating.insert(source->table().name());
    }
    sources.push_back(own);
  }
  std::erase_if(updating, [&](const std::string& table) { return ordered.contains(table); });
  return updating;
}

}  // namespace weir
