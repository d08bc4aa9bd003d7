// The rows that partial matches span, of which only a few are read for each new one.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "worker/operators/operator.h"
#include "worker/operators/rows/found_maps.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/rows_by_key.h"

namespace weir {

// Each key keeps its latest rows, and a note for the operator. The keys of a batch are worked on in waves that fit in
// memory. In a wave, the rows of its keys have positions: key by key, those that were kept and then the new ones. All
// new rows are loaded, and those kept ones that are asked for.
//
// The methods that give a Status call Maintain.
class MatchRows {
 public:
  // The positions of one key.
  struct Run {
    uint32_t first = 0;
    uint32_t first_new = 0;
    uint32_t end = 0;
  };

  // `note_type` says what the notes hold.
  static StatusOr<MatchRows> Make(OperatorContext& context, const Type& key_type, const Type& note_type);
  // For tables in which the numbers of a key's rows have gaps.
  static Status Renumber(StoredTables& tables);

  // `keys` and `times` have an entry for each row of the batch, and `times` must last. With an empty batch, `keys` are
  // only looked up.
  Status Begin(const Keys& keys, const Batch& batch, std::span<const Millis> times);
  bool has_more_keys() const { return first_key_ + runs_.size() < by_key_.size(); }

  // A wave is made by BeginWave, then AddKey and Load for each key until it is full, and then EndLoading.
  void BeginWave();
  // Gives the key's note, which is empty if it has none, and lasts until Load.
  StatusOr<std::string_view> AddKey();
  // `wanted` are positions of the kept rows of the last key, in order of their starts. False if any has expired.
  StatusOr<bool> Load(std::span<const Range> wanted);
  bool IsFull() const;
  void EndLoading();

  // From here on, a `key` is a place in runs().
  std::span<const Run> runs() const { return runs_; }
  KeyGroup group(size_t key) const { return by_key_.keys().group(first_key_ + key); }
  std::string_view bytes_of_key(size_t key) const { return by_key_.keys()[first_key_ + key]; }

  const Batch& loaded() const { return batch_; }
  // The row of loaded(). REQUIRES: the position is loaded.
  uint32_t RowAt(uint32_t position) const { return gaps_.empty() ? position : position - SkippedBefore(position); }
  Millis TimeAt(uint32_t position) const { return times_[RowAt(position)]; }
  // REQUIRES: the first and the last are loaded.
  bool AreLoaded(Range positions) const {
    return positions.size == 0 ||
           RowAt(positions.offset + positions.size - 1) - RowAt(positions.offset) == positions.size - 1;
  }
  // Visits the rows in order, a batch at a time. REQUIRES: they are of one key, and the first is a kept one.
  Status Walk(Range positions, absl::FunctionRef<void(const Batch&)> visit);

  // Keeps the key's rows from the position `first` on.
  Status Keep(size_t key, uint32_t first, std::string_view note);

 private:
  // Of a key of the wave.
  struct Stored {
    // That of the row at Run::first.
    int64_t first_number = 0;
    bool has_note = false;
  };
  // The position at which loaded rows go on, and how many before it are not loaded.
  struct Gap {
    uint32_t end = 0;
    uint32_t skipped = 0;
  };

  MatchRows(OperatorContext& context, MapState& table)
      : context_(&context), maps_(context.state, table), by_key_(context.key_group_count) {}

  uint32_t SkippedBefore(uint32_t position) const;
  void AddLoaded(uint32_t position, Millis time, std::string_view row);
  OrderedBytes NumberAt(size_t key, uint32_t position) const {
    return OrderedBytes(stored_[key].first_number + (position - runs_[key].first));
  }

  OperatorContext* context_;
  // key -> number -> (time, row), and key -> "" -> the note. The numbers of a key follow one another.
  FoundMaps maps_;
  RowsByKey by_key_;
  ByteRows new_rows_;
  std::span<const Millis> new_times_;

  // The wave's first key, among those of the batch.
  size_t first_key_ = 0;
  std::vector<Run> runs_;
  std::vector<Stored> stored_;
  size_t note_bytes_ = 0;
  std::vector<Gap> gaps_;
  // The loaded rows.
  ByteRows encoded_;
  std::vector<Millis> times_;
  Batch batch_;
  std::vector<std::string_view> views_;
  Concatenator item_;
};

}  // namespace weir
