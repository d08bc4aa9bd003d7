// What an OVER in time order keeps of each key, and how a batch's rows are laid out behind that.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/over/distinct_frames.h"
#include "worker/operators/over/over_functions.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/state/map_state.h"

namespace weir {

// Each key has the rows that a later frame or LAG can reach, and a note that sums them up.
//
// Of a long frame, only the rows that leave it are read, and those up to the next *mark*. A mark has the plain folds of
// the rows from itself to the last mark, and the note has those of all rows after that. Once the last mark has left the
// frame, one walk over it makes new ones. So a row is read twice in its life, however long the frame is.
class KeptRows {
 public:
  enum class Mode : uint8_t {
    // Frames are read whole: they are short, or a call needs all their rows. The note has only RankCounts.
    kWhole,
    // Frames begin with the partition. The note has their folds too, and rows are kept only for LAG.
    kRunning,
    // The note has a Window and folds: the plain ones as above, and the DISTINCT ones of the whole frame.
    kSliding,
  };

  // The rows of the frame that is current. Its bytes are a stored format.
  struct Window {
    // The sequence number of the first, or without rows, one that is above all the key's.
    int64_t first = 0;
    int64_t size = 0;
    // Sets its counts of distinct values apart from those of rows that have expired.
    int64_t generation = 0;
  };

  // One key's part of a round. From `lagged` to `end` are places in rows(): the rows for LAG, those read from the start
  // of the frame, and the new ones.
  struct Run {
    // Into the keys of Begin.
    uint32_t key = 0;
    uint32_t lagged = 0;
    uint32_t head = 0;
    uint32_t first_new = 0;
    uint32_t end = 0;
    // The first row that is still in a frame after the round. The operator may raise it.
    uint32_t first_kept = 0;
    // How many rows of the frame lie unread between the head and the new rows, and the sequence number of the first.
    int64_t unread = 0;
    int64_t first_unread = 0;
    // The key had nothing before.
    bool is_new = false;
    // Nothing of the key is left after the round.
    bool closes = false;
    RankCounts counts;
    Window window;
    // Encoded state columns, or empty: those of the note, and of the mark that follows the head.
    std::string_view noted;
    std::string_view marked;
    StateMap* map = nullptr;
    StateMap* marks = nullptr;
  };

  // The references must outlive it.
  static StatusOr<KeptRows> Make(OperatorContext& context, const Type& key_type, const OverFunctions& functions,
                                 DistinctFrames& distinct);

  Mode mode() const { return mode_; }

  // Starts on a batch. `keys` and `times` have an entry for each row. The batch and the times must last through it.
  void Begin(const Keys& keys, const Batch& batch, std::span<const Millis> times);
  // Starts on forgetting those of the keys that have no row at or after `time`, and tells the others' latest times.
  Status BeginClosing(const Keys& keys, Millis time, absl::FunctionRef<void(size_t key, Millis latest)> stays_open);
  const Keys& keys() const { return by_key_.keys(); }

  // Lays out a bounded part of what is left, with about `most_rows` new rows at most, or gives false if nothing is.
  // Calls Maintain. What follows lasts until the next call.
  StatusOr<bool> NextRound(size_t most_rows);
  std::span<Run> runs() { return runs_; }
  std::span<const Run> runs() const { return runs_; }
  const Batch& rows() const { return rows_; }
  std::span<const Millis> times() const { return times_; }
  // The new rows of all runs, as rows of the batch.
  Rows new_rows() const { return new_rows_; }
  // The key under which DistinctFrames counts the run's values.
  void AddOwner(const Run& run, Keys& owners) const;

  // Ends the run, whose `counts` are up to date. `folds` are the encoded state columns for its note.
  void Keep(const Run& run, std::string_view folds);

 private:
  // The rows of a key from the `next`th on are still to be laid out.
  struct Work {
    uint32_t key = 0;
    uint32_t next = 0;
  };
  enum class Lacks : uint8_t { kNothing, kMarks, kSummary };

  KeptRows(OperatorContext& context, const OverFunctions& functions, DistinctFrames& distinct);

  static int64_t SequenceOf(const MapItem* item) { return LoadOrdered(item->key().data()); }
  static Millis TimeOf(const MapItem* item) { return LoadOrdered(item->value().data()); }
  static std::string_view RowOf(const MapItem* item) { return item->value().substr(OrderedBytes::kSize); }

  bool keeps_frames() const { return mode_ != Mode::kRunning && !functions_->aggregates().calls().empty(); }
  bool keeps_rows() const { return keeps_frames() || lag_ > 0; }
  bool is_closing() const { return batch_.size == 0; }
  bool IsRoundFull() const { return bytes_ >= kBatchBytes || table_->has_read_much(); }

  Status LayOutRound(size_t most_rows);
  Rows FirstRows(Rows rows, size_t about) const;
  Lacks LayOut(Rows fresh, Run& run);
  Lacks ReadNote(Run& run) const;
  void ReadLagged(const StateMap& map);
  // `fresh` loses the rows whose frames begin beyond what a round can read.
  Lacks ReadHead(Run& run, Rows& fresh);
  void Take(const MapItem* item);
  void Truncate(size_t size);
  // The sequence number of the first row that LAG needs after the run.
  int64_t FirstLagged(const Run& run) const;
  void PutNote(StateMap& map, RankCounts counts, const Window& window, std::string_view folds);

  // These are in kept_summaries.cc.
  Status Summarize(uint32_t key, Lacks lacks);
  // Lets the rows enter the frame of the DISTINCT calls, whose state is the one group of `state`.
  Status CountValues(const Run& run, const Batch& rows, GroupColumns& state);
  Status ReplaceMarks(uint32_t key, std::span<const int64_t> starts, const GroupColumns& folds);
  StatusOr<StateMap*> MapOf(MapState& table, uint32_t key);

  OperatorContext* context_;
  const OverFunctions* functions_;
  DistinctFrames* distinct_;
  Mode mode_;
  size_t lag_;
  // key -> sequence number -> (time, row), and key -> "" -> the note.
  MapState* table_ = nullptr;
  // If plain folds slide: key -> the sequence number of a row -> state columns.
  MapState* marks_ = nullptr;

  RowsByKey by_key_;
  Batch batch_;
  std::span<const Millis> batch_times_;
  ByteRows encoded_;
  std::deque<Work> work_;
  std::vector<std::pair<Work, Lacks>> unready_;

  std::vector<Run> runs_;
  std::vector<uint32_t> new_rows_;
  size_t bytes_ = 0;
  Batch rows_;
  // These have an entry for each of `rows_`.
  std::vector<std::string_view> views_;
  std::vector<Millis> times_;
  std::vector<int64_t> sequences_;

  Keys wanted_;
  std::vector<StateMap*> maps_;
  std::vector<StateMap*> mark_maps_;
  Concatenator item_;
};

}  // namespace weir
