#include "coordinator/evolution/identity.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "coordinator/evolution/lineage.h"

namespace weir {
namespace {

// For each operator, its kind and a hash of its meaning, as in "groupaggregate-00c0ffee00c0ffee-".
std::vector<std::string> StemsOf(const v1::JobGraph& graph) {
  Tracer tracer(graph);
  tracer.TraceAll(/*marked=*/false);
  std::vector<std::string> stems;
  for (size_t index = 0; index < tracer.size(); ++index) {
    const auto* spec = v1::Operator::descriptor()->FindFieldByNumber(tracer.op(index).spec_case());
    std::string kind = spec != nullptr ? spec->name() : "unknown";
    std::erase(kind, '_');
    const Lineage& lineage = tracer[index];
    const uint64_t meaning =
        lineage.has_state() ? lineage.identity() : Digest::Of(lineage.origin, MeaningOf(lineage.columns));
    stems.push_back(fmt::format("{}-{:016x}-", kind, meaning));
  }
  return stems;
}

// Twins are numbered in their order.
void FillInUids(std::span<const std::string> stems, v1::JobGraph& graph) {
  std::set<std::string> taken;
  for (const v1::Operator& op : graph.operators()) taken.insert(op.uid());
  std::map<std::string_view, int> twins;
  for (int index = 0; index < graph.operators_size(); ++index) {
    std::string& uid = *graph.mutable_operators(index)->mutable_uid();
    if (!uid.empty()) continue;
    do {
      uid = stems[index] + std::to_string(twins[stems[index]]++);
    } while (!taken.insert(uid).second);
  }
}

}  // namespace

Status NameOperators(v1::JobGraph& graph) {
  if (std::ranges::none_of(graph.operators(), &std::string::empty, &v1::Operator::uid)) return OkStatus();
  WEIR_RETURN_IF_ERROR(CheckTraceable(graph));
  FillInUids(StemsOf(graph), graph);
  return OkStatus();
}

void InheritUids(const v1::JobGraph& before, std::span<const StateChange> changes, v1::JobGraph& after) {
  std::map<std::string, std::string> predecessors;
  for (const StateChange& change : changes) predecessors[change.new_uid] = change.old_uid;
  // Those without state succeed each other in order, so that rows in flight still know where they are bound.
  std::map<v1::Operator::SpecCase, std::deque<std::string>> stateless;
  for (const v1::Operator& op : before.operators()) {
    if (!TraitsOf(op).has_state()) stateless[op.spec_case()].push_back(op.uid());
  }

  const std::vector<std::string> stems = StemsOf(after);
  const auto is_chosen = [&](int index) { return !after.operators(index).uid().starts_with(stems[index]); };
  std::set<std::string> chosen;
  for (int index = 0; index < after.operators_size(); ++index) {
    if (is_chosen(index)) chosen.insert(after.operators(index).uid());
  }
  for (int index = 0; index < after.operators_size(); ++index) {
    if (is_chosen(index)) continue;
    v1::Operator& op = *after.mutable_operators(index);
    std::string inherited = predecessors[op.uid()];
    if (std::deque<std::string>& waiting = stateless[op.spec_case()]; !TraitsOf(op).has_state() && !waiting.empty()) {
      inherited = std::move(waiting.front());
      waiting.pop_front();
    }
    op.set_uid(chosen.contains(inherited) ? "" : inherited);
  }
  FillInUids(stems, after);
}

}  // namespace weir
