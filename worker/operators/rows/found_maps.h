// The maps of a list of keys, for a loop that may read more of them than fits in memory.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/cancel.h"
#include "worker/state/map_state.h"
#include "worker/state/state_backend.h"

namespace weir {

// The loop calls MakeRoom after each step that may have read. That may call StateBackend::Maintain, and so ends all
// views, handles and iterators of the backend, but for these maps, which it looks up again.
class FoundMaps {
 public:
  FoundMaps(StateBackend& backend, MapState& table) : backend_(&backend), table_(&table) {}

  MapState& table() const { return *table_; }

  // `keys` must stay as they are while their maps are used.
  Status Find(const Keys& keys, Access access) {
    keys_ = &keys;
    return table_->Find(keys, access, maps_);
  }
  // After someone else may have called Maintain.
  Status FindAgain() { return Find(*keys_, Access::kAppend); }
  std::span<StateMap* const> all() const { return maps_; }
  StateMap& operator[](size_t key) const { return *maps_[key]; }

  Status MakeRoom() { return table_->has_read_much() ? Maintain() : OkStatus(); }
  // `item`, which is of the map of `key`, keeps its place.
  Status MakeRoom(size_t key, StateMap::Iterator& item) {
    return table_->has_read_much() ? KeepPlace(key, item, [&] { return Maintain(); }) : OkStatus();
  }
  // Calls work(), which gives a Status and leaves these maps usable, and then finds the place of `item` again.
  template <typename Work>
  Status KeepPlace(size_t key, StateMap::Iterator& item, const Work& work) {
    const bool is_end = item == maps_[key]->end();
    const std::string place(is_end ? "" : (*item)->key());
    WEIR_RETURN_IF_ERROR(work());
    item = is_end ? maps_[key]->end() : maps_[key]->LowerBound(place);
    return OkStatus();
  }

  // Erases the items of the map of `key` from `from` on, for as long as goes(iterator), a StatusOr<bool>, is true. It
  // makes room.
  template <typename Goes>
  Status EraseWhile(size_t key, std::string_view from, const Goes& goes) {
    // A map remembers where it begins, and so need not pass over what was erased before.
    auto item = from.empty() ? maps_[key]->begin() : maps_[key]->LowerBound(from);
    while (item != maps_[key]->end()) {
      WEIR_ASSIGN_OR_RETURN(const bool is_gone, StatusOr<bool>(goes(item)));
      if (!is_gone) break;
      item = table_->Erase(*maps_[key], item);
      WEIR_RETURN_IF_ERROR(MakeRoom(key, item));
    }
    return MakeRoom();
  }

  Status Maintain() {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    WEIR_RETURN_IF_ERROR(backend_->Maintain());
    return FindAgain();
  }

 private:
  StateBackend* backend_;
  MapState* table_;
  const Keys* keys_ = nullptr;
  std::vector<StateMap*> maps_;
};

}  // namespace weir
