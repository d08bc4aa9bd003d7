#pragma once

#include <span>
#include <string>
#include <vector>

#include "worker/operators/operator.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/state/map_state.h"
#include "worker/state/timer_state.h"

namespace weir {

// Rows of input 0 that wait for the watermark.
//
// Most wait briefly, so the latest few megabytes are held as batches, and go into state only for a checkpoint or when
// there are more. There they are filed by key group rather than by key, in short sorted runs. So a row costs no lookup,
// entry or timer of its own, and a watermark reads only the runs that it reaches.
class PendingRows {
 public:
  // Rows of equal time leave in the order of `tie_breakers`, and then of arrival.
  static StatusOr<PendingRows> Make(OperatorContext& context, std::span<const uint32_t> key_columns,
                                    SortKeyEncoder tie_breakers = {});

  // `times` has the event time of each row.
  Status Add(const Batch& batch, std::span<const Millis> times);
  // Hands over the rows at or before `watermark`, those of each key in order. It calls Maintain, and so may `to`. It
  // may pause the operator's turn, though never between rows of the same key and time.
  Status Release(Millis watermark, Output& to);
  // The operator must call it from its SaveState.
  Status Save();

 private:
  PendingRows(OperatorContext& context, std::span<const uint32_t> key_columns, SortKeyEncoder tie_breakers);

  struct Held {
    Batch batch;
    size_t bytes = 0;
    // The rows that still wait, with their times.
    std::vector<uint32_t> rows;
    std::vector<Millis> times;
    Millis earliest = kMaxTime;
  };

  // What stored rows are ordered by.
  struct Place {
    Millis time = 0;
    std::string_view ties;
    // Of the row's run.
    int64_t sequence = 0;

    auto operator<=>(const Place&) const = default;
  };

  struct Due {
    Place place;
    Change change;
    std::string_view row;
  };

  // Gives the held rows up to `watermark` in order, and leaves their times in `times_`.
  Batch TakeHeld(Millis watermark);
  Batch InOrder(const Batch& batch);
  // Puts a result of TakeHeld into state.
  Status StoreRuns(const Batch& batch);
  std::string_view KeyOf(const Place& place);
  static Place PlaceOf(std::string_view item_key);
  Status ReleaseStored(const Keys& group, Millis watermark, Output& to);
  // Replaces `due_` with the next rows of the map, whose items begin at `from`. Gives whether more are due, and then
  // moves `from` on.
  bool TakeStored(StateMap& map, Millis watermark, std::string& from);

  OperatorContext* context_;
  std::vector<uint32_t> key_columns_;
  SortKeyEncoder tie_breakers_;
  std::vector<Held> held_;
  size_t held_bytes_ = 0;
  // key group -> the place of a run's first row -> for each row: time, change, packed tie-breakers and row.
  MapState* rows_ = nullptr;
  // Each map has one at its first row or earlier.
  TimerState* timers_ = nullptr;
  RowEmitter emitter_;

  std::vector<Millis> times_;
  ByteRows ties_;
  std::vector<StateMap*> maps_;
  Concatenator item_key_;
  std::vector<uint32_t> sorted_;
  std::vector<uint32_t> scratch_;
  // A copy of the items that `due_` points into: a key, then a value.
  ByteRows taken_;
  std::vector<Due> due_;
};

}  // namespace weir
