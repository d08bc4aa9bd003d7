#include "sql/logical/traits.h"

#include <algorithm>

namespace weir::sql {

TimeRoles KeptRoles(const Traits& input, Keep keep) {
  TimeRoles kept;
  for (const auto& [id, role] : input.time_roles) {
    if (keep == Keep::kWindows && role.part != TimeRole::Part::kTime) {
      kept[id] = role;
    } else if (role.is_attribute() && (role.processing || keep == Keep::kAttributes)) {
      kept[id] = {.processing = role.processing};
    }
  }
  return kept;
}

UniqueKeys KeysAfterShuffle(const Node& node, size_t input) {
  UniqueKeys keys = node.input_traits(input).unique_keys;
  if (node.input_traits(input).updating) {
    const ColumnSet shuffled = SetOf(*ShuffleKeys(node, input));
    std::erase_if(keys, [&](const ColumnSet& key) { return !IsSubset(shuffled, key); });
  }
  return keys;
}

void AddUnstable(const Assignments& items, Traits& traits) {
  for (const auto& [id, expr] : items) {
    if (!IsDeterministic(*expr) || Overlap(ColumnsOf(*expr), traits.unstable)) traits.unstable.insert(id);
  }
}

bool Traits::IsUniqueOn(const ColumnSet& columns) const {
  return std::ranges::any_of(unique_keys, [&](const ColumnSet& key) { return IsSubset(key, columns); });
}

bool Traits::IsEventTime(ColumnId id) const {
  const auto role = time_roles.find(id);
  return role != time_roles.end() && role->second.is_attribute() && !role->second.processing;
}

bool Traits::IsProcessingTime(ColumnId id) const {
  const auto role = time_roles.find(id);
  return role != time_roles.end() && role->second.is_attribute() && role->second.processing;
}

Traits DeriveTraits(const Node& node) {
  Traits out = node.inputs.empty() ? Traits() : node.input_traits();
  for (const NodePtr& other : node.inputs) {
    out.updating = out.updating || other->traits.updating;
    out.bounded = out.bounded && other->traits.bounded;
    if (out.late_rows_path.empty()) out.late_rows_path = other->traits.late_rows_path;
  }
  const auto derive = [&](const auto& step) {
    if constexpr (requires { step.Derive(node, out); }) step.Derive(node, out);
    if constexpr (requires { step.final_only; }) out.updating = out.updating && !step.final_only;
  };
  std::visit(derive, node.step);

  const ColumnSet outputs = SetOf(node.outputs);
  std::erase_if(out.time_roles, [&](const auto& entry) { return !outputs.contains(entry.first); });
  std::erase_if(out.unique_keys, [&](const ColumnSet& key) { return !IsSubset(key, outputs); });
  std::erase_if(out.unstable, [&](ColumnId id) { return !out.updating || !outputs.contains(id); });
  // Joins multiply keys, and a few are enough.
  constexpr size_t kMaxUniqueKeys = 8;
  if (out.unique_keys.size() > kMaxUniqueKeys) out.unique_keys.resize(kMaxUniqueKeys);
  return out;
}

}  // namespace weir::sql
