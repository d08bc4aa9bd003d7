#include "worker/operators/over/frames.h"

#include <algorithm>
#include <numeric>

#include "common/base/cancel.h"

namespace weir {
namespace {

// The least range that holds all the frames.
Range SpanOfFrames(std::span<const Range> frames) {
  uint32_t first = UINT32_MAX;
  uint32_t end = 0;
  for (const Range frame : frames) {
    first = std::min(first, frame.offset);
    end = std::max(end, EndOf(frame));
  }
  return RangeBetween(std::min(first, end), end);
}

std::vector<uint32_t> ChosenRows(const BoundCall& call, const Batch& rows, Range among) {
  std::vector<uint32_t> chosen(among.size);
  std::iota(chosen.begin(), chosen.end(), among.offset);
  call.Choose(rows, chosen);
  return chosen;
}

}  // namespace

FrameMethod MethodOf(const BoundCall& call) {
  if (call.is_plain_fold()) return FrameMethod::kMerge;
  return call.slides_distinct() ? FrameMethod::kSlide : FrameMethod::kGather;
}

FoldColumns EmptyFolds(const BoundCall& call, size_t count) {
  FoldColumns state;
  AppendEmptyState(call.function.fold->StateTypes(), count, state);
  return state;
}

void MergeEach(const BoundCall& call, Fold::State into, Fold::State from, size_t count) {
  std::vector<uint32_t> each;
  FirstRowNumbers(count, each);
  call.function.fold->Merge(into, Shared(from), each, each);
}

StatusOr<ColumnPtr> ResultsOf(const BoundCall& call, const FoldColumns& state, size_t count) {
  std::vector<uint32_t> each;
  FirstRowNumbers(count, each);
  return call.function.fold->Result(state, each);
}

// After the frames comes a segment tree, whose leaves are the rows: node i is made of nodes 2i and 2i + 1.
FoldColumns FoldFrames(const BoundCall& call, const Batch& rows, std::span<const Range> frames,
                       const CarriedFolds& carried) {
  const Fold& fold = *call.function.fold;
  const Range covered = SpanOfFrames(frames);
  const auto tree = static_cast<uint32_t>(frames.size());
  const uint32_t leaves = covered.size;
  FoldColumns state = EmptyFolds(call, tree + (2 * size_t{leaves}));
  std::vector<uint32_t> leaf_of_row(EndOf(covered));
  std::iota(leaf_of_row.begin() + covered.offset, leaf_of_row.end(), tree + leaves);
  fold.Add(state, {call.ArgumentsIn(rows), ChosenRows(call, rows, covered), leaf_of_row.data(), nullptr,
                   carried.first_sequence});

  const auto node_of = [&](uint32_t row) { return leaves + row - covered.offset; };
  Merges starts;
  Merges merges;
  bool needs_tree = false;
  for (uint32_t i = 0; i < frames.size(); ++i) {
    const bool extends = i > 0 && frames[i].offset == frames[i - 1].offset && frames[i].size >= frames[i - 1].size &&
                         (carried.rows.empty() || carried.rows[i] == carried.rows[i - 1]);
    if (extends) merges.Add(i - 1, i);
    if (!extends && !carried.rows.empty()) starts.Add(carried.rows[i], i);
    for (uint32_t low = node_of(extends ? EndOf(frames[i - 1]) : frames[i].offset), high = node_of(EndOf(frames[i]));
         low < high; low /= 2, high /= 2) {
      needs_tree = needs_tree || low < leaves;
      if (low % 2 == 1) merges.Add(tree + low++, i);
      if (high % 2 == 1) merges.Add(tree + --high, i);
    }
  }
  Merges build;
  for (uint32_t node = needs_tree ? (2 * leaves) - 1 : 0; node > 1; --node) build.Add(tree + node, tree + (node / 2));
  build.Run(fold, state);
  if (!starts.from.empty()) fold.Merge(state, carried.state, starts.from, starts.to);
  merges.Run(fold, state);
  return state;
}

// A bounded number of rows at a time, and once for a run of equal frames.
StatusOr<ColumnPtr> GatherFrames(const BoundCall& call, const Batch& rows, std::span<const Range> frames) {
  constexpr size_t kRowsPerStep = size_t{1} << 18;
  const std::vector<uint32_t> chosen = ChosenRows(call, rows, SpanOfFrames(frames));
  const MutableColumnPtr results = Column::Make(call.function.result);
  std::vector<uint32_t> result_of_frame;
  std::vector<Rows> lists;
  size_t gathered = 0;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (i == 0 || frames[i].offset != frames[i - 1].offset || frames[i].size != frames[i - 1].size) {
      lists.emplace_back(std::ranges::lower_bound(chosen, frames[i].offset),
                         std::ranges::lower_bound(chosen, EndOf(frames[i])));
      gathered += lists.back().size();
    }
    result_of_frame.push_back(results->size() + lists.size() - 1);
    if (lists.empty() || (gathered < kRowsPerStep && i + 1 < frames.size())) continue;
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    WEIR_ASSIGN_OR_RETURN(const ColumnPtr part,
                          AggregateRowLists(call.function, call.ArgumentsIn(rows), lists, call.distinct));
    results->AppendRange(*part, 0, lists.size());
    lists.clear();
    gathered = 0;
  }
  return results->Take(result_of_frame);
}

}  // namespace weir
