#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "worker/operators/join/join_shape.h"
#include "worker/operators/operator.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/state/map_state.h"

namespace weir {

// An encoded row in state. It must stay in place while a PairJoiner knows of it.
struct StoredRow {
  std::string_view bytes;
  // Where it is, if its number of matches is stored too. The item's value then starts with that, as OrderedBytes.
  StateMap* map = nullptr;
  const MapItem* item = nullptr;
};

// What all joins share. The join picks candidates for each row of a probing batch from the other side's state. This
// class tests them against the residual condition a batch at a time, counts the matches, and emits the result.
//
// It holds one block of stored rows at a time, which it decodes once, and emits the block's pairs in the order of the
// probing rows. It sees a cancel even if no pair matches.
class PairJoiner {
 public:
  // Which rows it emits alone (see JoinShape::ShowsAlone). The join sees to the others, with EmitAlone.
  enum class Alone : uint8_t {
    // Nothing is retracted, and a stored number of matches says only whether there was one.
    kNone,
    // The probing rows, which have then met all their candidates. Stored rows have no numbers.
    kProbing,
    // Also the stored ones, which are added and retracted as their numbers of matches change.
    kAll,
  };

  static StatusOr<PairJoiner> Make(OperatorContext& context, const v1::JoinCondition& condition, Alone alone);

  const JoinShape& shape() const { return shape_; }

  // `probe` and `out` must last until the batch has met all its candidates.
  void Begin(int side, const Batch& probe, Output& out);
  // After Begin: this batch gives only the rows that are shown alone.
  void HidePairs() { shows_pairs_ = false; }
  // For a retraction: how many matches the row had when it was last in the result.
  void SetProbeMatches(size_t row, int64_t matches) { probe_matches_[row] = matches; }
  int side() const { return side_; }
  const Batch& probe() const { return *probe_; }
  int64_t probe_matches(size_t row) const { return probe_matches_[row]; }

  // For a join that has all candidates at hand, none with a number of matches. It gives them one by one, and then calls
  // End. REQUIRES: `row` is not less than in the call before.
  Status AddCandidate(uint32_t row, const StoredRow& stored) {
    CloseUpTo(row);
    // Many rows of a batch meet the same stored row, which its address identifies.
    uint32_t& index = recent_[(reinterpret_cast<uintptr_t>(stored.bytes.data()) * kSpread) >> (64 - kRecentBits)];
    if (index >= block_.size() || block_[index].bytes.data() != stored.bytes.data()) {
      index = block_.size();
      AddToBlock(stored);
    }
    candidate_probes_.push_back(row);
    candidate_stored_.push_back(index);
    return candidate_probes_.size() < batch_rows_ && block_bytes_ < kBatchBytes ? OkStatus() : EndBlock(nullptr);
  }
  Status End();

  // For any other join, which goes through these steps for each block. See MapProber.
  void AddToBlock(const StoredRow& stored) {
    block_.push_back(stored);
    block_bytes_ += stored.bytes.size();
  }
  std::span<const StoredRow> block() const { return block_; }
  bool BlockIsFull() const { return block_.size() >= kBatchesInBlock * batch_rows_ || block_bytes_ >= kBatchBytes; }
  // Whether one match, and whether any one candidate, settles all that there is to know of a probing row.
  bool OneMatchIsEnough() const { return alone_ == Alone::kProbing && !shows_pairs_; }
  bool OneCandidateIsEnough() const { return OneMatchIsEnough() && !residual_; }
  // `stored` are rows of the block. The two flags say whether the row has no candidates in earlier blocks, and in later
  // ones. REQUIRES: rows rise until the candidates are joined, and each row is given with each flag once.
  Status AddCandidates(uint32_t row, Range stored, bool is_first, bool is_last);
  // Tests those that have been added, and emits the result.
  Status JoinCandidates();
  // Emits what is left of the block, and writes the numbers of matches that changed back to their items in `table`.
  Status EndBlock(MapState* table);

  // Inserts an encoded row if the result shows it alone. Flush emits the last ones.
  Status EmitAlone(int side, std::string_view row, int64_t matches, Output& out) {
    return shape_.ShowsAlone(side, matches) ? AddAlone(side, Change::kInsert, row, out) : OkStatus();
  }
  Status Flush(Output& out) { return alone_rows_.Flush(out); }

 private:
  static constexpr int kRecentBits = 11;
  static constexpr uint64_t kSpread = 0x9E3779B97F4A7C15;
  // Enough that most batches meet all their candidates in one block.
  static constexpr size_t kBatchesInBlock = 8;

  struct Residual {
    // Over the columns that it reads of the left side, and then of the right.
    std::unique_ptr<Evaluator> evaluator;
    std::array<std::vector<uint32_t>, 2> columns;
    // Those columns, and the ROW of a whole pair. No two have one name.
    std::vector<Field> fields;
    Type pair;
  };

  // Of a row of the block.
  struct Tally {
    int64_t matches = 0;
    // Whether the result has the row alone just now.
    bool shown = false;
  };

  static StatusOr<Residual> CompileResidual(const OperatorContext& context, const v1::Expression& condition);

  PairJoiner(OperatorContext& context, JoinShape shape, Alone alone, std::optional<Residual> residual);

  void CloseUpTo(uint32_t end) {
    while (closes_rows_ && first_open_row_ < end) closing_.push_back(first_open_row_++);
  }
  const Batch& DecodedBlock();
  Status DropFailedCandidates();
  Status SetPairAside(const RowFailure& failure);
  void StartTallies();
  void CountMatch(uint32_t row, uint32_t stored);
  void ShowIfAlone(uint32_t row);
  void Show(uint32_t row, uint32_t stored, Change change);
  Status EmitShown();
  Status SaveTallies(MapState& table);
  Status AddAlone(int side, Change change, std::string_view row, Output& out) {
    return alone_rows_.Add(out, change, shape_.padding_before(side), row, shape_.padding_after(side));
  }

  OperatorContext* context_;
  JoinShape shape_;
  Alone alone_;
  std::optional<Residual> residual_;
  std::vector<Type> row_types_;
  size_t batch_rows_;
  RowEmitter alone_rows_;

  int side_ = kLeftSide;
  const Batch* probe_ = nullptr;
  Output* out_ = nullptr;
  bool shows_pairs_ = true;
  // Whether probing rows can be shown alone, and whether stored ones have their matches counted.
  bool closes_rows_ = false;
  bool keeps_tallies_ = false;
  std::vector<int64_t> probe_matches_;
  uint32_t first_open_row_ = 0;

  std::vector<StoredRow> block_;
  size_t block_bytes_ = 0;
  // These two are made when they are first needed.
  std::optional<Batch> decoded_;
  std::vector<Tally> tallies_;
  std::array<uint32_t, size_t{1} << kRecentBits> recent_ = {};
  std::vector<std::string_view> views_;

  // The candidates, as rows of `probe_` and of `block_`, and the probing rows that are settled once those are tested.
  std::vector<uint32_t> candidate_probes_;
  std::vector<uint32_t> candidate_stored_;
  std::vector<uint32_t> closing_;
  std::vector<uint32_t> matching_;

  // The result, in the same form, with kNullRow for padding. It may have no changes if all are inserts.
  std::vector<uint32_t> shown_probes_;
  std::vector<uint32_t> shown_stored_;
  std::vector<Change> shown_changes_;
};

}  // namespace weir
