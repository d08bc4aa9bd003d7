#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "worker/operators/join/join_shape.h"
#include "worker/operators/operator.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/state/map_state.h"

namespace weir {

// An encoded row in state. It must stay in place while a PairJoiner knows of it, as its address identifies it.
struct StoredRow {
  std::string_view bytes;
  // Where it is, if its number of matches is stored too. The item's value then starts with that, as OrderedBytes.
  StateMap* map = nullptr;
  const MapItem* item = nullptr;
};

// What all joins share. The join picks candidates for each row of a probing batch from the other
// side's state. This class tests them against the residual condition a batch at a time, counts the
// matches, and emits the result in the order of the probing rows.
class PairJoiner {
 public:
  // Which rows it emits alone (see JoinShape::ShowsAlone). The join sees to the others, with EmitAlone.
  enum class Alone : uint8_t {
    kNone,
    // The probing rows, which have then met all their candidates.
    kProbing,
    // Also the stored ones, which are added and retracted as their numbers of matches change.
    kAll,
  };

  static StatusOr<PairJoiner> Make(const OperatorContext& context, const v1::JoinCondition& condition, Alone alone);

  const JoinShape& shape() const { return shape_; }

  // `probe` and `out` must last until End.
  void Begin(int side, const Batch& probe, Output& out);
  // For a retraction: how many matches the row had when it was last in the result.
  void SetProbeMatches(size_t row, int64_t matches) { probe_matches_[row] = matches; }
  // REQUIRES: `row` is not less than in the call before.
  Status AddCandidate(uint32_t row, const StoredRow& stored) {
    // Many rows of a batch meet the same stored row, which is then decoded once.
    uint32_t& index = recent_[(reinterpret_cast<uintptr_t>(stored.bytes.data()) * kSpread) >> (64 - kRecentBits)];
    if (index >= stored_.size() || stored_[index].bytes.data() != stored.bytes.data()) {
      index = stored_.size();
      stored_.push_back(stored);
    }
    candidate_probes_.push_back(row);
    candidate_stored_.push_back(index);
    candidate_bytes_ += stored.bytes.size();
    return candidate_probes_.size() < batch_rows_ && candidate_bytes_ < kMaxBuiltBatchBytes ? OkStatus()
                                                                                            : JoinCandidates(row);
  }
  Status End();
  // After End.
  int64_t probe_matches(size_t row) const { return probe_matches_[row]; }

  // The matches of stored rows add up over batches until one of these is called.
  // Writes the numbers that changed back to their items, and under kAll emits what follows from them.
  Status SaveStoredMatches(MapState& table, Output& out);
  void ForgetStoredMatches();
  // For a row without an item.
  int64_t StoredMatches(std::string_view bytes) const;

  // Inserts an encoded row if the result shows it alone. Flush emits the last ones.
  Status EmitAlone(int side, std::string_view row, int64_t matches, Output& out) {
    return shape_.ShowsAlone(side, matches) ? AddAlone(side, Change::kInsert, row, out) : OkStatus();
  }
  Status Flush(Output& out) { return alone_rows_.Flush(out); }

 private:
  static constexpr int kRecentBits = 11;
  static constexpr uint64_t kSpread = 0x9E3779B97F4A7C15;

  struct Tally {
    StoredRow row;
    int64_t matches = 0;
    // Whether the result has the row alone just now.
    bool shown = false;
  };

  PairJoiner(const OperatorContext& context, JoinShape shape, Alone alone, std::unique_ptr<Evaluator> residual);

  // The rows of the probing batch before `open_row` have no more candidates to come.
  Status JoinCandidates(uint32_t open_row);
  void CountMatch(uint32_t row, uint32_t stored);
  void CloseProbeRows(uint32_t end);
  void Show(uint32_t row, uint32_t stored, Change change);
  Batch SideBySide(const Batch& stored, Rows probe_rows, Rows stored_rows) const;
  Status EmitShown(const Batch& stored);
  Tally& TallyOf(const StoredRow& row);
  Status AddAlone(int side, Change change, std::string_view row, Output& out) {
    return alone_rows_.Add(out, change, shape_.padding_before(side), row, shape_.padding_after(side));
  }

  JoinShape shape_;
  Alone alone_;
  // Null if there is no residual condition.
  std::unique_ptr<Evaluator> residual_;
  std::vector<Type> row_types_;
  size_t batch_rows_;
  RowEmitter alone_rows_;

  int side_ = kLeftSide;
  const Batch* probe_ = nullptr;
  Output* out_ = nullptr;
  std::vector<int64_t> probe_matches_;
  uint32_t first_open_row_ = 0;

  // The candidates, as rows of `probe_` and indexes into `stored_`.
  std::vector<uint32_t> candidate_probes_;
  std::vector<uint32_t> candidate_stored_;
  size_t candidate_bytes_ = 0;
  std::vector<StoredRow> stored_;
  std::array<uint32_t, size_t{1} << kRecentBits> recent_ = {};
  std::vector<std::string_view> views_;
  std::vector<uint32_t> matching_;

  // The result, in the same form, with kNullRow for padding.
  std::vector<uint32_t> shown_probes_;
  std::vector<uint32_t> shown_stored_;
  std::vector<Change> shown_changes_;

  std::vector<Tally> tallies_;
  absl::flat_hash_map<const void*, size_t> tally_indexes_;
};

}  // namespace weir
