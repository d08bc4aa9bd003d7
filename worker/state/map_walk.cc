#include "worker/state/map_walk.h"

#include <string>
#include <vector>

#include "common/base/cancel.h"
#include "worker/state/state_backend.h"

namespace weir {
namespace {

constexpr size_t kStepItems = 1024;
constexpr size_t kStepBytes = size_t{256} << 10;

// Replaces `items` with those of the next step, and gives whether others may follow.
bool TakeStep(StateMap& map, std::string_view from, std::optional<std::string_view> until,
              std::vector<const MapItem*>& items) {
  items.clear();
  size_t bytes = 0;
  for (StateMap::Iterator item = from.empty() ? map.begin() : map.LowerBound(from); item != map.end(); ++item) {
    if (until && (*item)->key() >= *until) break;
    items.push_back(*item);
    bytes += (*item)->key().size() + (*item)->value().size();
    if (items.size() == kStepItems || bytes >= kStepBytes) return true;
  }
  return false;
}

}  // namespace

Status WalkMap(StateBackend& backend, MapState& table, const MapWalk& walk,
               absl::FunctionRef<StatusOr<bool>(StateMap&, MapItems)> visit) {
  Keys keys(1);
  keys.Add(walk.group, walk.key);
  std::vector<StateMap*> maps;
  std::vector<const MapItem*> items;
  std::string from(walk.from);
  std::string last;
  while (true) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    WEIR_RETURN_IF_ERROR(table.Find(keys, Access::kAppend, maps));
    const bool has_more = TakeStep(*maps[0], from, walk.until, items);
    WEIR_RETURN_IF_ERROR(backend.status());
    if (items.empty()) return OkStatus();
    last = items.back()->key();
    WEIR_ASSIGN_OR_RETURN(const bool goes_on, visit(*maps[0], items));
    if (walk.erases) {
      WEIR_RETURN_IF_ERROR(table.Find(keys, Access::kAppend, maps));
      for (auto item = maps[0]->LowerBound(from); item != maps[0]->end() && (*item)->key() <= last;)
        item = table.Erase(*maps[0], item);
    }
    if (!goes_on || !has_more) return backend.status();
    from = last + '\0';
    WEIR_RETURN_IF_ERROR(backend.Maintain());
  }
}

Status EraseMap(StateBackend& backend, MapState& table, KeyGroup group, std::string_view key) {
  return WalkMap(backend, table, {.group = group, .key = key, .erases = true},
                 [](StateMap&, MapItems) { return true; });
}

}  // namespace weir
