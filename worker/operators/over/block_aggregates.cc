#include "worker/operators/over/block_aggregates.h"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

namespace weir {
namespace {

bool IsInOneBlock(const FrameStep& step) { return step.low.first == step.high.first; }

// What the frames have of the rows from `first` up to `end`, counted from the row `origin`.
std::vector<Range> PartsOf(std::span<const RowFrame> frames, int64_t first, int64_t end, int64_t origin) {
  std::vector<Range> parts(frames.size());
  std::ranges::transform(frames, parts.begin(), [&](RowFrame frame) {
    return RangeBetween(std::clamp(frame.first, first, end) - origin, std::clamp(frame.end, first, end) - origin);
  });
  return parts;
}

std::vector<Range> PartsIn(const RowBlock& block, std::span<const RowFrame> frames) {
  return PartsOf(frames, block.first, block.end(), block.first);
}

// A deep copy, which keeps no block's strings alive.
FoldColumns CopyOfRow(Fold::State state, size_t row) {
  FoldColumns copy;
  for (const MutableColumnPtr& column : state) copy.emplace_back(Column::Make(column->type()))->AppendRow(*column, row);
  return copy;
}

// The state of each part of the block, on top of the one row of `before`.
FoldColumns FoldOnto(const FoldColumns& before, const BoundCall& call, const RowBlock& block,
                     std::span<const Range> parts) {
  return FoldFrames(call, block.rows, parts,
                    {Shared(before), std::vector<uint32_t>(parts.size()), block.first_sequence});
}

// Goes on from the state of the last frame.
class RunningFold final : public BlockAggregate {
 public:
  RunningFold(const BoundCall& call, const Sources& sources)
      : call_(call), blocks_(sources.blocks), carried_(StateOf(call, sources.carried)) {}

  StatusOr<ColumnPtr> Compute(const FrameStep& step) override {
    const RowBlock& block = step.high;
    if (IsInOneBlock(step)) {
      const std::vector<ColumnPtr> carried(carried_.begin(), carried_.end());
      folds_ =
          FoldFrames(call_, block.rows, PartsIn(block, step.frames), {carried, step.stretches, block.first_sequence});
    } else {
      WEIR_RETURN_IF_ERROR(CatchUp(step));
      folds_ = FoldOnto(last_state_, call_, block,
                        PartsOf(step.frames, std::max(last_.end, block.first), block.end(), block.first));
    }
    last_ = step.frames.back();
    last_state_ = CopyOfRow(folds_, step.frames.size() - 1);
    return ResultsOf(call_, folds_, step.frames.size());
  }

  FoldColumns folds() const override { return folds_; }

 private:
  // Adds the partition's rows before the block in which the frames end.
  Status CatchUp(const FrameStep& step) {
    if (const int64_t first = step.frames[0].first; first != last_.first) {
      last_ = {first, first};
      last_state_ = CopyOfRow(carried_, step.stretches[0]);
    }
    return blocks_.ForEachPart(last_.end, step.high.first, [&](const RowBlock& block, Range part) {
      last_state_ = CopyOfRow(FoldOnto(last_state_, call_, block, {&part, 1}), 0);
      return OkStatus();
    });
  }

  const BoundCall& call_;
  SortedBlocks& blocks_;
  const Fold::State carried_;
  FoldColumns folds_;
  RowFrame last_ = {-1, -1};
  FoldColumns last_state_;
};

// A frame is the end of one block, whole blocks, and the beginning of another. The whole ones wait in a queue of two
// parts: in front each has the state of itself and the rest of the front, and behind each has its own.
class SlidingFold final : public BlockAggregate {
 public:
  SlidingFold(const BoundCall& call, const Sources& sources)
      : call_(call), blocks_(sources.blocks), back_(EmptyFolds(call, 1)) {}

  StatusOr<ColumnPtr> Compute(const FrameStep& step) override {
    const size_t count = step.frames.size();
    const FoldColumns folds =
        FoldFrames(call_, step.low.rows, PartsIn(step.low, step.frames), {.first_sequence = step.low.first_sequence});
    if (!IsInOneBlock(step)) {
      WEIR_ASSIGN_OR_RETURN(const FoldColumns middle, FoldBlocks(step.low.end(), step.high.first));
      MergeEach(call_, folds, FoldOnto(middle, call_, step.high, PartsIn(step.high, step.frames)), count);
    }
    return ResultsOf(call_, folds, count);
  }

 private:
  struct Queued {
    int64_t first;
    FoldColumns state;
  };

  StatusOr<FoldColumns> FoldBlocks(int64_t first, int64_t end) {
    for (; !queue_.empty() && queue_.front().first < first; --front_size_) {
      if (front_size_ == 0) MoveAllToFront();
      queue_.pop_front();
    }
    WEIR_RETURN_IF_ERROR(blocks_.ForEachPart(std::max(first, queued_end_), end, [&](const RowBlock& block, Range all) {
      queue_.push_back({block.first, CopyOfRow(FoldOnto(EmptyFolds(call_, 1), call_, block, {&all, 1}), 0)});
      back_ = Merged(back_, queue_.back().state);
      return OkStatus();
    }));
    queued_end_ = end;
    return front_size_ == 0 ? back_ : Merged(queue_.front().state, back_);
  }

  void MoveAllToFront() {
    for (size_t i = queue_.size() - 1; i > 0; --i) queue_[i - 1].state = Merged(queue_[i - 1].state, queue_[i].state);
    front_size_ = queue_.size();
    back_ = EmptyFolds(call_, 1);
  }

  FoldColumns Merged(const FoldColumns& earlier, const FoldColumns& later) const {
    const FoldColumns both = CopyOfRow(earlier, 0);
    MergeEach(call_, both, later, 1);
    return CopyOfRow(both, 0);
  }

  const BoundCall& call_;
  SortedBlocks& blocks_;
  std::deque<Queued> queue_;
  size_t front_size_ = 0;
  // Of all the blocks behind the front.
  FoldColumns back_;
  int64_t queued_end_ = 0;
};

// One frame slides over all rows, from partition to partition.
class DistinctFold final : public BlockAggregate {
 public:
  DistinctFold(const BoundCall& call, const Sources& sources)
      : call_(call), sources_(sources), owner_(sources.context.key_group_count), state_(EmptyFolds(call, 1)) {
    // A scan that was cut short has left its counts behind.
    owner_.Add(sources.group, OrderedBytes(sources.context.state.NextSequence()));
  }

  StatusOr<ColumnPtr> Compute(const FrameStep& step) override {
    WEIR_RETURN_IF_ERROR(JumpTo(step.frames[0]));
    Batch rows = step.low.rows;
    std::vector<Range> frames = PartsIn(step.low, step.frames);
    if (!IsInOneBlock(step)) {
      BatchBuilder both(sources_.context.input_types[0]);
      both.AppendBatch(step.low.rows);
      both.AppendBatch(step.high.rows);
      rows = both.Finish();
      for (size_t i = 0; i < frames.size(); ++i) frames[i].size += step.frames[i].end - step.high.first;
    }
    WEIR_ASSIGN_OR_RETURN(const FoldColumns folds, Move(rows, frames[0], frames));
    held_ = step.frames.back();
    return ResultsOf(call_, folds, frames.size());
  }

  Status Finish() override { return JumpTo({held_.end, held_.end}); }

 private:
  Status JumpTo(RowFrame frame) {
    const auto leave = [&](const RowBlock& block, Range part) {
      return Move(block.rows, part, std::array{Range{EndOf(part), 0}}).status();
    };
    const auto enter = [&](const RowBlock& block, Range part) {
      return Move(block.rows, {part.offset, 0}, {&part, 1}).status();
    };
    WEIR_RETURN_IF_ERROR(sources_.blocks.ForEachPart(held_.first, std::min(held_.end, frame.first), leave));
    WEIR_RETURN_IF_ERROR(sources_.blocks.ForEachPart(std::max(held_.end, frame.first), frame.end, enter));
    held_ = frame;
    return OkStatus();
  }

  StatusOr<FoldColumns> Move(const Batch& rows, Range held, std::span<const Range> frames) {
    const std::vector<uint32_t> owners(frames.size());
    WEIR_ASSIGN_OR_RETURN(FoldColumns folds,
                          sources_.distinct.Move(call_, rows, {owner_, {&held, 1}, Shared(state_), frames, owners}));
    state_ = CopyOfRow(folds, frames.size() - 1);
    return folds;
  }

  const BoundCall& call_;
  const Sources sources_;
  Keys owner_;
  RowFrame held_;
  FoldColumns state_;
};

// Holds the arguments of the frames of one step.
class GatheringAggregate final : public BlockAggregate {
 public:
  GatheringAggregate(const BoundCall& call, const Sources& sources) : call_(call), blocks_(sources.blocks) {}

  StatusOr<ColumnPtr> Compute(const FrameStep& step) override {
    const RowFrame all = {step.frames[0].first, step.frames.back().end};
    const size_t count = step.frames.size();
    if (last_result_ && step.frames[0] == last_ && step.frames.back() == last_)
      return last_result_->Take(std::vector<uint32_t>(count, last_result_->size() - 1));
    WEIR_ASSIGN_OR_RETURN(const Batch rows, Gather(step.low.rows, all));
    WEIR_ASSIGN_OR_RETURN(last_result_, GatherFrames(call_, rows, PartsOf(step.frames, all.first, all.end, all.first)));
    last_ = step.frames.back();
    return last_result_;
  }

 private:
  // The columns that the call does not read are left empty.
  StatusOr<Batch> Gather(const Batch& like, RowFrame frame) {
    std::vector<uint32_t> read = call_.arguments;
    if (call_.filter) read.push_back(*call_.filter);
    std::vector<MutableColumnPtr> columns;
    columns.reserve(like.columns.size());
    for (const ColumnPtr& column : like.columns) columns.push_back(Column::Make(column->type()));
    WEIR_RETURN_IF_ERROR(blocks_.ForEachPart(frame.first, frame.end, [&](const RowBlock& block, Range part) {
      for (uint32_t i = 0; i < columns.size(); ++i) {
        if (std::ranges::count(read, i) > 0) columns[i]->AppendRange(block.rows.column(i), part.offset, part.size);
      }
      return OkStatus();
    }));
    return Batch{static_cast<size_t>(frame.end - frame.first), Shared(columns)};
  }

  const BoundCall& call_;
  SortedBlocks& blocks_;
  RowFrame last_;
  // Its last row is for that frame.
  ColumnPtr last_result_;
};

}  // namespace

std::unique_ptr<BlockAggregate> BlockAggregate::Make(const BoundCall& call, const Sources& sources) {
  switch (MethodOf(call)) {
    case FrameMethod::kSlide: return std::make_unique<DistinctFold>(call, sources);
    case FrameMethod::kGather: return std::make_unique<GatheringAggregate>(call, sources);
    case FrameMethod::kMerge: break;
  }
  if (sources.is_running) return std::make_unique<RunningFold>(call, sources);
  return std::make_unique<SlidingFold>(call, sources);
}

}  // namespace weir
