// The latest rows of each key, for operators that look back.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "worker/operators/operator.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/state/map_state.h"

namespace weir {

// Lays out, key by key, the rows that were kept and then the new ones. Each key also has a note for the operator.
class RecentRows {
 public:
  // Positions in rows().
  struct Run {
    uint32_t first = 0;
    uint32_t first_new = 0;
    uint32_t end = 0;
  };

  // `note_type` says what the notes hold.
  static StatusOr<RecentRows> Make(OperatorContext& context, const Type& key_type, const Type& note_type);

  // `keys` and `times` have an entry for each row of the batch. With an empty batch, `keys` are only looked up.
  // All that follows lasts until StateBackend::Maintain.
  Status Load(const Keys& keys, const Batch& batch, std::span<const Millis> times);
  const Keys& keys() const { return by_key_.keys(); }
  std::span<const Run> runs() const { return runs_; }
  const Batch& rows() const { return rows_; }
  std::span<const Millis> times() const { return times_; }
  // Empty if the key has none. Lasts until Keep.
  std::string_view note(size_t key) const;

  // Keeps the key's rows from the position `first` on.
  void Keep(size_t key, uint32_t first, std::string_view note);

 private:
  explicit RecentRows(OperatorContext& context) : context_(&context), by_key_(context.key_group_count) {}

  OperatorContext* context_;
  // key -> sequence number -> (time, row), and key -> "" -> the note.
  MapState* table_ = nullptr;
  RowsByKey by_key_;
  std::vector<StateMap*> maps_;
  ByteRows encoded_;
  std::vector<std::string_view> views_;
  std::vector<Run> runs_;
  Batch rows_;
  std::vector<Millis> times_;
  Concatenator item_;
};

}  // namespace weir
