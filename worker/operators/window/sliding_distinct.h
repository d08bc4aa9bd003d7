// DISTINCT over windows that overlap, at a cost for a row that does not grow with the number of its windows.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "worker/operators/window/window_groups.h"

namespace weir {

// Each value keeps the few slices that decide in which windows it is. A row that brings it into more windows adds it to
// the first of those, and takes it out of the one after the last. So a window's total is that of the window before,
// plus its own changes. It serves the calls that BoundCall::slides_distinct, and their state expires without deletions.
class SlidingDistinct {
 public:
  static StatusOr<SlidingDistinct> Make(OperatorContext& context, const WindowGrid& grid, WindowGroups& groups);

  // `keys` and `times` are those of all rows of the batch. Windows up to `passed` are closed.
  // REQUIRES: each of `rows` is in a window that is open.
  Status Add(const Batch& batch, const Keys& keys, std::span<const Millis> times, Rows rows, Millis passed);
  // Adds the calls' totals to `groups`, which are those of the windows. These all end at the same time.
  // REQUIRES: every earlier window of their keys that had rows has come here, and none comes twice.
  Status Close(const WindowList& windows, const GroupColumns& groups);
  void ExpireUpTo(Millis passed);

 private:
  struct Slice {
    Millis start = 0;
    // Without retractions it stays at one.
    int64_t rows = 0;
  };

  // The ends of some windows in a row.
  struct Reach {
    Millis first = 0;
    Millis last = 0;

    bool empty() const { return first > last; }
  };

  struct Call {
    size_t index = 0;
    // (key, value) -> the entry's expiry, and then `Slice`s in order.
    ValueState* slices = nullptr;
  };

  SlidingDistinct(OperatorContext& context, WindowGrid grid, AggregateCalls calls);

  Status AddTo(const Call& call, const Batch& batch, const Keys& keys, std::span<const Millis> times);
  // Counts a row in the slices of its value. Gives the windows that the value enters or leaves by that.
  Reach Count(ValueState& table, ValueState::Handle handle, Millis time, bool leaves);
  // The open windows that hold this one of `slices_` and none of the others.
  Reach OnlyOf(size_t slice) const;
  Status ApplyChanges(const BoundCall& call, const Batch& batch);
  StatusOr<GroupColumns> LoadChanges(const Keys& windows, Access access);
  void StoreChanges(const Keys& windows, const GroupColumns& changes);
  void Merge(const GroupColumns& into, const GroupColumns& from);

  OperatorContext* context_;
  WindowGrid grid_;
  AggregateCalls all_calls_;
  std::vector<Call> calls_;
  bool retracts_;
  // (key, window end) -> what enters and leaves there. Once the window before has closed, also the total of that.
  ValueState* changes_ = nullptr;
  std::string no_changes_;

  Millis first_open_ = kMinTime;
  std::vector<uint32_t> rows_;
  std::vector<Slice> slices_;
  Keys value_keys_;
  // A change to make for each: the row that has its value, and whether that enters or leaves.
  Keys window_keys_;
  std::vector<uint32_t> changing_rows_;
  std::vector<Change> signs_;
  DistinctKeys windows_;
  ByteRows encoded_;
  std::vector<ValueState::Handle> handles_;
  Concatenator value_;
};

}  // namespace weir
