// Sums slices up into windows, at a cost for each window that does not grow with the number of its slices.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/operators/window/window_groups.h"

namespace weir {

// CUMULATE carries its sum from slice to slice, and a short window of HOP reads all its slices. A long one is cut at a
// *pivot*, which stays put while the window slides most of its length. Slices after it are added to the *back* as they
// enter. For those before it, the sum of the rest was stored when the pivot last moved, so the *front* shrinks by a
// lookup. Nothing is ever subtracted, so this serves MIN and MAX, and floating-point sums do not drift.
class SliceSums {
 public:
  static StatusOr<SliceSums> Make(OperatorContext& context, const WindowGrid& grid, const Type& key_type,
                                  const Type& state_type);
  // For a restore that has changed what groups hold. The sums are made again as they are needed.
  static Status Forget(StoredTables& tables);

  // So many windows can be closed together in a short time.
  size_t windows_per_step() const;
  // A row has joined `slice`, and `end` is that of its first open window. Gives whether it must also join the group
  // from `end` to `end`, which stands for the rows that the sums so far have missed.
  bool NoteRow(KeyGroup group, std::string_view key, Millis slice, Millis end) {
    return cursors_ != nullptr && slice < end - grid_.step() && NoteLateRow(group, key, slice, end);
  }
  // After the rows of a batch.
  Status EndRows();

  // Gives the groups of the windows, which all end at the same time, and erases the slices that no later one needs.
  // `goes_on` tells for each whether any are left. It may call Maintain.
  StatusOr<GroupColumns> Close(const WindowList& windows, GroupStore& store, std::vector<uint8_t>& goes_on);
  void ExpireUpTo(Millis passed);

 private:
  SliceSums(OperatorContext& context, WindowGrid grid);

  bool NoteLateRow(KeyGroup group, std::string_view key, Millis slice, Millis end);
  Millis PivotOf(Millis end) const;
  // Loads a group for each of `keys`, and leaves those that have rows in `filled_`.
  Status LoadGroups(const Keys& keys, Millis start, Millis end, Access access, GroupStore& store);
  Status LoadSlice(const Keys& keys, Millis slice, Access access, GroupStore& store);
  void AddLoaded(const GroupColumns& sums, GroupStore& store) const;
  StatusOr<GroupColumns> ReadAll(Millis end, GroupStore& store, std::vector<uint8_t>& goes_on);
  StatusOr<GroupColumns> Slide(Millis end, GroupStore& store, std::vector<uint8_t>& goes_on);
  // Sees to it that each of `keys_` has a cursor for the window, in `cursor_handles_`.
  Status FindCursors(Millis end, GroupStore& store);
  Status MakeCursors(const Keys& keys, Millis end, GroupStore& store);
  // Finds the tails of `filled_`, for the slice that was loaded last.
  Status FindTails(Access access);
  void PutCursor(ValueState::Handle handle, Millis end, std::string_view front, std::string_view back);

  OperatorContext* context_;
  WindowGrid grid_;
  // The least that the back spans, so that a row must be very late to be before the pivot.
  Millis margin_ = 0;
  // These two are null unless windows are long.
  // key -> the end of its next window, and that window's front and back, without the slices of its last step.
  ValueState* cursors_ = nullptr;
  // The key of a slice before the pivot -> the sum of the slices between the two.
  ValueState* tails_ = nullptr;

  Keys keys_;
  Keys slice_keys_;
  Keys tail_keys_;
  // The keys whose cursors no longer hold.
  Keys outdated_;
  std::vector<uint32_t> filled_;
  std::vector<ValueState::Handle> cursor_handles_;
  std::vector<ValueState::Handle> tail_handles_;
  ByteRows backs_;
  Concatenator cursor_;
};

}  // namespace weir
