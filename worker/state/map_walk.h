// Reading a map of any size in bounded memory.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <span>
#include <string_view>

#include "worker/state/map_state.h"

namespace weir {

class StateBackend;

// Its views must last through the walk, and so must not point into state.
struct MapWalk {
  KeyGroup group = 0;
  std::string_view key;
  // The keys of the items: at least the first, and less than the second.
  std::string_view from;
  std::optional<std::string_view> until;
  // Whether to erase all the items of each step after its visit, with any that the visit has put among them.
  bool erases = false;
};

using MapItems = std::span<const MapItem* const>;

// Visits the items of one map in order, some at a time and never none, for as long as `visit` gives true. Between the
// steps it sees a cancel and calls Maintain, so no view of the backend's state outlasts it. `visit` may change the map,
// and may call Maintain itself once it is done with the items.
Status WalkMap(StateBackend& backend, MapState& table, const MapWalk& walk,
               absl::FunctionRef<StatusOr<bool>(StateMap&, MapItems)> visit);

// Erases a map of any size, by a walk.
Status EraseMap(StateBackend& backend, MapState& table, KeyGroup group, std::string_view key);

}  // namespace weir
