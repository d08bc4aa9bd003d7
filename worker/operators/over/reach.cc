#include "worker/operators/over/reach.h"

#include <algorithm>

#include "common/base/cancel.h"
#include "common/data/calendar.h"

namespace weir {
namespace {

// The first byte of a key's column that is not NULL. Eight ordered bytes follow, whose distances a descending order
// keeps.
constexpr char kValueTag = 1;

// `extent` is how far the frame goes in that direction, if it is bounded there.
Reach ReachOf(const OverFunctions& functions, const Type& first_sort_key, int64_t neighbours,
              std::optional<int64_t> extent) {
  Reach reach = {.rows = neighbours};
  if (functions.aggregates().calls().empty() || !extent) return reach;
  if (functions.frame().rows()) {
    reach.rows = std::max(neighbours, *extent);
    return reach;
  }
  reach.takes_peers = true;
  if (*extent <= 0) return reach;
  reach.takes_all = first_sort_key.layout() != Layout::kInt64;
  // Times are measured in whole milliseconds, and held in microseconds.
  const Int128 distance = first_sort_key.is_timestamp()          ? (Int128{*extent} + 1) * 1000
                          : first_sort_key.id() == TypeId::kDate ? (*extent / kMillisPerDay) + 1
                                                                 : *extent;
  reach.takes_all = reach.takes_all || distance >= INT64_MAX;
  reach.distance = reach.takes_all ? 0 : static_cast<int64_t>(distance);
  return reach;
}

// What the keys begin with whose first column is `distance` after that of this one.
std::string PrefixAt(std::string_view key, int64_t distance) {
  std::string prefix(1, key[0]);
  if (key[0] == kValueTag) PutOrdered(prefix, SaturatingAdd(LoadOrdered(key.data() + 1), distance));
  return prefix;
}

// The least string above all that begin with `prefix`, or nothing.
std::optional<std::string> EndOfPrefix(std::string prefix) {
  while (prefix.ends_with('\xFF')) prefix.pop_back();
  if (prefix.empty()) return std::nullopt;
  ++prefix.back();
  return prefix;
}

}  // namespace

Reach Reach::Back(const OverFunctions& functions, const Type& first_sort_key) {
  const v1::OverSpec::Frame& frame = functions.frame();
  return ReachOf(functions, first_sort_key, functions.longest_lag(),
                 frame.has_lower() ? std::optional(-std::max(frame.lower(), -INT64_MAX)) : std::nullopt);
}

Reach Reach::Ahead(const OverFunctions& functions, const Type& first_sort_key) {
  const v1::OverSpec::Frame& frame = functions.frame();
  return ReachOf(functions, first_sort_key, functions.longest_lead(),
                 frame.has_upper() ? std::optional(frame.upper()) : std::nullopt);
}

PartitionKeys::PartitionKeys(StateBackend& state, MapState& table, KeyGroup group, std::string_view key)
    : state_(state), table_(table), key_(1) {
  key_.Add(group, key);
}

StatusOr<StateMap*> PartitionKeys::Map() {
  if (table_.has_read_much()) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    WEIR_RETURN_IF_ERROR(state_.Maintain());
  }
  WEIR_RETURN_IF_ERROR(table_.Find(key_, Access::kAppend, maps_));
  return maps_[0];
}

StatusOr<std::optional<std::string>> PartitionKeys::AtOrAfter(std::string_view key) {
  WEIR_ASSIGN_OR_RETURN(StateMap* const map, Map());
  const auto item = map->LowerBound(key);
  return item == map->end() ? std::nullopt : std::optional<std::string>((*item)->key());
}

StatusOr<std::string> PartitionKeys::StepOver(std::string_view from, int64_t rows, bool ahead) {
  std::string reached(from);
  while (rows > 0) {
    WEIR_ASSIGN_OR_RETURN(StateMap* const map, Map());
    auto item = ahead ? map->UpperBound(reached) : std::prev(map->LowerBound(reached));
    for (; item != map->end(); ahead ? ++item : --item) {
      reached = (*item)->key();
      if (--rows == 0 || table_.has_read_much()) break;
    }
    if (item == map->end()) break;
  }
  return reached;
}

StatusOr<std::string> PartitionKeys::Back(std::string_view from, const Reach& reach) {
  WEIR_ASSIGN_OR_RETURN(std::string reached, StepOver(from, reach.rows, /*ahead=*/false));
  if (!reach.takes_peers) return reached;
  const std::string prefix = reach.takes_all       ? ""
                             : reach.distance != 0 ? PrefixAt(from, -reach.distance)
                                                   : std::string(SortKeyIn(from));
  WEIR_ASSIGN_OR_RETURN(const std::optional<std::string> first, AtOrAfter(prefix));
  return first ? std::min(reached, *first) : reached;
}

StatusOr<std::string> PartitionKeys::Ahead(std::string_view from, const Reach& reach) {
  WEIR_ASSIGN_OR_RETURN(std::string reached, StepOver(from, reach.rows, /*ahead=*/true));
  if (!reach.takes_peers) return reached;
  const std::optional<std::string> end = EndOfPrefix(reach.takes_all       ? ""
                                                     : reach.distance != 0 ? PrefixAt(from, reach.distance)
                                                                           : std::string(SortKeyIn(from)));
  WEIR_ASSIGN_OR_RETURN(StateMap* const map, Map());
  const auto last = std::prev(end ? map->LowerBound(*end) : map->end());
  if (last != map->end() && (*last)->key() > reached) reached = (*last)->key();
  return reached;
}

}  // namespace weir
