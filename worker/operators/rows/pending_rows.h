#pragma once

#include <span>
#include <vector>

#include "worker/operators/operator.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/state/map_state.h"
#include "worker/state/timer_state.h"

namespace weir {

// Rows of input 0 that wait in state for the watermark.
//
// They are filed by key group and second rather than by key, in short sorted runs. So a row costs no lookup,
// entry or timer of its own, and a watermark reads only the runs that it reaches.
class PendingRows {
 public:
  // Rows of equal time leave in the order of `tie_breakers`, and then of arrival.
  static StatusOr<PendingRows> Make(OperatorContext& context, std::span<const uint32_t> key_columns,
                                    SortKeyEncoder tie_breakers = {});

  // `times` has the event time of each row.
  Status Add(const Batch& batch, std::span<const Millis> times);
  // Hands over the rows at or before `watermark`, those of each key in order. It calls Maintain.
  Status Release(Millis watermark, Output& to);
  // For Operator::SaveState.
  Status Save() { return OkStatus(); }

 private:
  PendingRows(OperatorContext& context, std::span<const uint32_t> key_columns, SortKeyEncoder tie_breakers);

  struct Due {
    Millis time;
    std::string_view ties;
    // Of its run.
    int64_t sequence;
    Change change;
    std::string_view row;
  };

  void AddRuns(StateMap& map, const Batch& batch, std::span<const Millis> times, Rows sorted);
  // Leaves the order of `due_` in `sorted_`.
  void SortDue();
  Status ReleaseFrom(StateMap& map, Millis watermark, Output& to);

  OperatorContext* context_;
  std::vector<uint32_t> key_columns_;
  SortKeyEncoder tie_breakers_;
  // (key group, second) -> (the run's first time, sequence) -> for each row: time, change, packed tie-breakers and row.
  MapState* rows_ = nullptr;
  // Each map has one at its first row or earlier.
  TimerState* timers_ = nullptr;
  RowEmitter emitter_;

  Keys keys_;
  Keys buckets_;
  RowsByKey by_bucket_;
  ByteRows encoded_;
  ByteRows ties_;
  std::vector<StateMap*> maps_;
  Concatenator item_key_;
  Buffer run_;
  std::vector<uint32_t> sorted_;
  std::vector<uint32_t> scratch_;
  std::vector<Due> due_;
  std::vector<std::pair<const MapItem*, std::string_view>> opened_;
};

}  // namespace weir
