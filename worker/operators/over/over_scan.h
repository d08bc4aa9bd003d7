// The results of an OVER for sorted rows in state, in one pass and in bounded memory.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "worker/operators/over/block_aggregates.h"
#include "worker/operators/rows/part_size.h"

namespace weir {

// Goes through the wanted rows of some stretches, a step at a time. Cursors of their own find the ends of each frame,
// so neither a partition nor a frame has to fit in memory.
class OverScan {
 public:
  // The references must outlive it. Meanwhile the values of items may be replaced, but not their rows.
  OverScan(OperatorContext& context, const OverFunctions& functions, DistinctFrames& distinct, MapState& table,
           SortedBlocks::Maps maps, std::vector<ItemStretch> stretches);
  OverScan(const OverScan&) = delete;
  OverScan& operator=(const OverScan&) = delete;

  // Computes some more rows, or gives false at the end. Calls Maintain. After a failure, only has_lost_rows may follow.
  StatusOr<bool> Step();
  // Whether the failure was that rows expired. A new scan does without them.
  bool has_lost_rows() const { return blocks_.has_lost_rows(); }

  // Of the last step: its rows, as places in a block; and those rows with a column for each call.
  const RowBlock& block() const { return *block_; }
  Rows rows() const { return Rows(wanted_).subspan(step_.offset, step_.size); }
  const Batch& output() const { return output_; }
  const Ranks& ranks() const { return ranks_; }
  const ItemStretch& StretchOf(uint32_t row) const { return stretches_[block_->stretches[row]]; }
  // For each of these places in rows(), the ItemStretch::summary of its partition up to and with that row. Of the
  // folds, it has those whose frames run from the partition's start to the current row. REQUIRES: no peer follows the
  // row.
  void Summarize(Rows places, ByteRows& summaries) const;

 private:
  // One end of the frames.
  struct Cursor {
    int64_t row = 0;
    RowBlockPtr block;
  };

  Status EnterBlock(int64_t first);
  Status FindFrames();
  // Sets one end of each frame: the first row at `distance` or, if `after`, beyond it; or else the partition's end.
  Status Locate(std::optional<int64_t> distance, bool after, Cursor& cursor, int64_t RowFrame::* end);
  // Makes `step_` of the next frames that begin in one block and end in one.
  Status CutStep(RowBlockPtr& low, RowBlockPtr& high);
  void RankRows();
  StatusOr<OverFunctions::Neighbours> FindNeighbours(uint32_t column, int64_t distance);

  const OverFunctions& functions_;
  const std::vector<ItemStretch> stretches_;
  SortedBlocks blocks_;
  // A row for each stretch.
  GroupColumns carried_;
  std::vector<std::unique_ptr<BlockAggregate>> aggregates_;

  RowBlockPtr block_;
  // These have an entry for each wanted row of the block. `step_` is a range of them.
  std::vector<uint32_t> wanted_;
  std::vector<uint32_t> stretch_of_row_;
  std::vector<RowFrame> frames_;
  Range step_;
  Batch output_;
  // Heeded only if results can be long.
  PartSize part_size_;

  Cursor lower_;
  Cursor upper_;
  // The partition that the frames have come to, and its first wanted row.
  int64_t framed_partition_ = -1;
  int64_t partition_start_ = 0;
  // Of the last row that was ranked.
  int64_t ranked_partition_ = -1;
  int64_t ranked_peer_group_ = -1;
  Ranks ranks_;
};

}  // namespace weir
