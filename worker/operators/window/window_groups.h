// The groups of an aggregate over windows.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "worker/operators/aggregate/group_store.h"
#include "worker/operators/rows/part_size.h"
#include "worker/operators/window/window_grid.h"

namespace weir {

// The key of a window, or of a slice, is the aggregate's key, its start and its end.
inline std::string_view WithoutBounds(std::string_view key) { return WithoutSuffix(key, 2 * OrderedBytes::kSize); }
inline Millis StartIn(std::string_view key) { return LoadOrdered(key.data() + WithoutBounds(key).size()); }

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
  // The groups of sessions have no table of their own. See GroupStore::Config for that, and for `slides_distinct`.
  static StatusOr<WindowGroups> Make(OperatorContext& context, const WindowClock& clock, bool slides_distinct = false);

  GroupStore& store() { return store_; }
  const Type& key_type() const { return key_type_; }

  // Adds each row to the group of its key. Afterwards, opened() has the first row of each group that was empty.
  Status Add(const Batch& batch, const Keys& keys);
  Rows opened() const { return opened_; }
  // Emits those of the store's loaded groups, which are `windows`, that have rows. It may call Maintain.
  Status EmitLoaded(const WindowList& windows, Output& out);
  // The same for some of them.
  Status EmitLoaded(const WindowList& windows, std::vector<uint32_t> groups, Output& out);

 private:
  WindowGroups(GroupStore store, Type key_type, WindowClock clock, OperatorContext& context)
      : state_(&context.state),
        store_(std::move(store)),
        key_type_(std::move(key_type)),
        clock_(std::move(clock)),
        distinct_(context.key_group_count) {}

  StatusOr<Batch> ResultsOf(const WindowList& windows, Rows groups);

  StateBackend* state_;
  GroupStore store_;
  Type key_type_;
  WindowClock clock_;
  DistinctKeys distinct_;
  std::vector<uint32_t> opened_;
  PartSize part_size_;
};

}  // namespace weir
