#include "worker/operators/over/over_scan.h"

#include <algorithm>
#include <utility>

namespace weir {

OverScan::OverScan(OperatorContext& context, const OverFunctions& functions, DistinctFrames& distinct, MapState& table,
                   SortedBlocks::Maps maps, std::vector<ItemStretch> stretches)
    : functions_(functions), stretches_(std::move(stretches)), blocks_(context, functions, table, maps, stretches_) {
  std::vector<std::string_view> states;
  states.reserve(stretches_.size());
  for (const ItemStretch& stretch : stretches_)
    states.push_back(std::string_view(stretch.summary).substr(std::min(stretch.summary.size(), sizeof(RankCounts))));
  carried_ = functions.DecodeStates(std::move(states));
  const BlockAggregate::Sources sources = {context,
                                           blocks_,
                                           distinct,
                                           stretches_.empty() ? KeyGroup{0} : stretches_[0].group,
                                           !functions.frame().has_lower(),
                                           carried_};
  for (const BoundCall& call : functions.aggregates().calls())
    aggregates_.push_back(BlockAggregate::Make(call, sources));
}

StatusOr<bool> OverScan::Step() {
  while (EndOf(step_) == wanted_.size()) {
    WEIR_RETURN_IF_ERROR(EnterBlock(block_ ? block_->end() : 0));
    if (block_) continue;
    for (const std::unique_ptr<BlockAggregate>& aggregate : aggregates_) WEIR_RETURN_IF_ERROR(aggregate->Finish());
    return false;
  }
  RowBlockPtr low;
  RowBlockPtr high;
  step_ = RangeBetween(EndOf(step_), wanted_.size());
  const bool gathers = functions_.Uses(FrameMethod::kGather);
  if (gathers) step_.size = std::min<size_t>(step_.size, part_size_.get());
  if (!aggregates_.empty()) WEIR_RETURN_IF_ERROR(CutStep(low, high));
  RankRows();
  output_ = step_.size == block_->rows.size ? block_->rows : block_->rows.Take(rows());
  const auto aggregate = [&](size_t index) {
    return aggregates_[index]->Compute({*low, *high, std::span(frames_).subspan(step_.offset, step_.size),
                                        Rows(stretch_of_row_).subspan(step_.offset, step_.size)});
  };
  const auto find_neighbours = [&](uint32_t column, int64_t distance) { return FindNeighbours(column, distance); };
  WEIR_ASSIGN_OR_RETURN(const std::vector<ColumnPtr> results,
                        functions_.Results(output_, ranks_, aggregate, find_neighbours));
  output_.columns.insert(output_.columns.end(), results.begin(), results.end());
  if (gathers) part_size_.Note(output_.size, output_.DeepBytes());
  return true;
}

Status OverScan::EnterBlock(int64_t first) {
  WEIR_ASSIGN_OR_RETURN(block_, blocks_.At(first));
  step_ = {};
  wanted_.clear();
  stretch_of_row_.clear();
  for (uint32_t row = 0; block_ && row < block_->rows.size; ++row) {
    if (!StretchOf(row).wanted.Contains(block_->keys[row])) continue;
    wanted_.push_back(row);
    stretch_of_row_.push_back(block_->stretches[row]);
  }
  return aggregates_.empty() || wanted_.empty() ? OkStatus() : FindFrames();
}

Status OverScan::FindFrames() {
  const v1::OverSpec::Frame& frame = functions_.frame();
  frames_.resize(wanted_.size());
  if (frame.has_lower()) {
    WEIR_RETURN_IF_ERROR(Locate(frame.lower(), /*after=*/false, lower_, &RowFrame::first));
  } else {
    for (size_t i = 0; i < wanted_.size(); ++i) {
      const int64_t partition = block_->partitions[wanted_[i]];
      if (std::exchange(framed_partition_, partition) != partition) partition_start_ = block_->first + wanted_[i];
      frames_[i].first = partition_start_;
    }
  }
  WEIR_RETURN_IF_ERROR(
      Locate(frame.has_upper() ? std::optional(frame.upper()) : std::nullopt, /*after=*/true, upper_, &RowFrame::end));
  for (RowFrame& own : frames_) own.end = std::max(own.first, own.end);
  return OkStatus();
}

Status OverScan::Locate(std::optional<int64_t> distance, bool after, Cursor& cursor, int64_t RowFrame::* end) {
  const bool counts_rows = functions_.frame().rows();
  const bool measures = !counts_rows && distance.value_or(0) != 0;
  const auto coordinate = [&](const RowBlock& block, size_t row) -> Int128 {
    return counts_rows ? block.first + static_cast<int64_t>(row)
           : measures  ? block.positions[row]
                       : block.peer_groups[row];
  };
  for (size_t i = 0; i < wanted_.size(); ++i) {
    const int64_t partition = block_->partitions[wanted_[i]];
    const Int128 target = coordinate(*block_, wanted_[i]) + distance.value_or(0) + (after ? 1 : 0);
    for (;; ++cursor.row) {
      if (!cursor.block || cursor.row == cursor.block->end()) {
        WEIR_ASSIGN_OR_RETURN(cursor.block, blocks_.At(cursor.row));
        if (!cursor.block) break;
      }
      const size_t row = cursor.row - cursor.block->first;
      const int64_t reached = cursor.block->partitions[row];
      if (reached > partition || (reached == partition && distance && coordinate(*cursor.block, row) >= target)) break;
    }
    frames_[i].*end = cursor.row;
  }
  return OkStatus();
}

Status OverScan::CutStep(RowBlockPtr& low, RowBlockPtr& high) {
  const RowFrame first = frames_[step_.offset];
  WEIR_ASSIGN_OR_RETURN(low, blocks_.At(first.first));
  // Only an empty frame begins after the last row.
  if (!low) {
    WEIR_ASSIGN_OR_RETURN(low, blocks_.At(first.first - 1));
  }
  high = low;
  if (first.end > low->end()) {
    WEIR_ASSIGN_OR_RETURN(high, blocks_.At(first.end - 1));
  }
  const auto fits = [&](RowFrame frame) {
    return frame.end <= high->end() && (low == high || frame.first < low->end());
  };
  const std::span<const RowFrame> rest = std::span(frames_).subspan(step_.offset, step_.size);
  step_.size = std::ranges::partition_point(rest, fits) - rest.begin();
  return OkStatus();
}

void OverScan::RankRows() {
  ranks_.Clear();
  for (const uint32_t row : rows()) {
    if (std::exchange(ranked_partition_, block_->partitions[row]) != block_->partitions[row]) {
      const std::string& summary = StretchOf(row).summary;
      ranks_.BeginPartition(summary.empty() ? RankCounts() : Load<RankCounts>(summary.data()));
    }
    ranks_.AddRow(std::exchange(ranked_peer_group_, block_->peer_groups[row]) == block_->peer_groups[row]);
  }
}

StatusOr<OverFunctions::Neighbours> OverScan::FindNeighbours(uint32_t column, int64_t distance) {
  const Rows own = rows();
  const int64_t origin = block_->first + distance;
  // The values from the first row's neighbour to the last one's, and their partitions.
  const int64_t first = std::max<int64_t>(0, origin + own.front());
  const MutableColumnPtr values = Column::Make(block_->rows.column(column).type());
  std::vector<int64_t> partitions;
  for (int64_t next = first; next <= origin + own.back();) {
    WEIR_ASSIGN_OR_RETURN(const RowBlockPtr block, blocks_.At(next));
    if (!block) break;
    const int64_t end = std::min(block->end(), origin + own.back() + 1);
    values->AppendRange(block->rows.column(column), next - block->first, end - next);
    partitions.insert(partitions.end(), block->partitions.begin() + (next - block->first),
                      block->partitions.begin() + (end - block->first));
    next = end;
  }
  std::vector<uint32_t> neighbours;
  for (const uint32_t row : own) {
    const int64_t place = origin + row - first;
    const bool exists = place >= 0 && place < std::ssize(partitions) && partitions[place] == block_->partitions[row];
    neighbours.push_back(exists ? place : kNullRow);
  }
  return OverFunctions::Neighbours{values, std::move(neighbours)};
}

void OverScan::Summarize(Rows places, ByteRows& summaries) const {
  const AggregateCalls& calls = functions_.aggregates();
  std::vector<ColumnPtr> states = Shared(calls.EmptyGroups(places.size()));
  for (size_t i = 0; i < aggregates_.size(); ++i) {
    size_t column = calls.calls()[i].first_state;
    for (const MutableColumnPtr& state : aggregates_[i]->folds()) states[column++] = state->Take(places);
  }
  ByteRows encoded;
  EncodeRows(states, places.size(), encoded);
  summaries.Clear();
  for (size_t i = 0; i < places.size(); ++i) summaries.Add(ranks_.CountsAt(places[i]).bytes(), encoded[i]);
}

}  // namespace weir
