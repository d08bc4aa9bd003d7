// The groups of an aggregate over windows.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "worker/operators/aggregate/group_store.h"
#include "worker/operators/window/window_grid.h"

namespace weir {

// Some windows, each under a key of state that begins with the aggregate's key.
struct WindowList {
  explicit WindowList(uint32_t key_group_count) : keys(key_group_count) {}

  void Clear() {
    keys.Clear();
    starts.clear();
    ends.clear();
  }

  Keys keys;
  std::vector<Millis> starts;
  std::vector<Millis> ends;
};

class WindowGroups {
 public:
  static StatusOr<WindowGroups> Make(OperatorContext& context, const WindowClock& clock);

  GroupStore& store() { return store_; }
  const Type& key_type() const { return key_type_; }

  // Adds each row to the group of its key. Afterwards, opened() has the first row of each group that was empty.
  Status Add(const Batch& batch, const Keys& keys);
  Rows opened() const { return opened_; }
  // Emits those of the store's loaded groups, which are `windows`, that have rows.
  Status EmitLoaded(const WindowList& windows, Output& out);
  Status EmitAndErase(const WindowList& windows, Output& out);

 private:
  WindowGroups(GroupStore store, Type key_type, WindowClock clock, uint32_t key_group_count)
      : store_(std::move(store)),
        key_type_(std::move(key_type)),
        clock_(std::move(clock)),
        distinct_(key_group_count) {}

  GroupStore store_;
  Type key_type_;
  WindowClock clock_;
  DistinctKeys distinct_;
  std::vector<uint32_t> opened_;
};

}  // namespace weir
