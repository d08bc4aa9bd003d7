#include "worker/operators/over/frames.h"

#include <algorithm>
#include <numeric>

#include "worker/state/keys.h"

namespace weir {
namespace {

uint32_t EndOf(Range range) { return range.offset + range.size; }

std::vector<MutableColumnPtr> EmptyState(const Fold& fold, size_t groups) {
  std::vector<MutableColumnPtr> state;
  AppendEmptyState(fold.StateTypes(), groups, state);
  return state;
}

// Merges within one state, which the fold runs in order.
struct Merges {
  void Add(uint32_t source, uint32_t target) {
    from.push_back(source);
    to.push_back(target);
  }
  void Run(const Fold& fold, const std::vector<MutableColumnPtr>& state) const {
    fold.Merge(state, std::vector<ColumnPtr>(state.begin(), state.end()), from, to);
  }

  std::vector<uint32_t> from;
  std::vector<uint32_t> to;
};

std::vector<uint32_t> ChosenRows(const BoundCall& call, const Batch& rows) {
  std::vector<uint32_t> chosen;
  FirstRowNumbers(rows.size, chosen);
  call.Choose(rows, chosen);
  return chosen;
}

// Slides over the frames. Each one's state is that of the one before, and the values that came and went.
std::vector<MutableColumnPtr> FoldDistinctFrames(const BoundCall& call, const Batch& rows,
                                                 std::span<const Range> frames) {
  Keys values(1);
  values.Encode(rows, call.arguments);
  DistinctKeys distinct(1);
  distinct.Build(values);
  std::vector<uint8_t> counts_row(rows.size);
  for (const uint32_t row : ChosenRows(call, rows)) counts_row[row] = 1;
  std::vector<uint32_t> copies(distinct.size());
  std::vector<uint32_t> event_rows;
  std::vector<uint32_t> event_frames;
  std::vector<Change> changes;
  Merges merges;
  uint32_t first = 0;
  uint32_t end = 0;
  for (uint32_t i = 0; i < frames.size(); ++i) {
    const auto move = [&](uint32_t row, Change change) {
      uint32_t& count = copies[distinct.ids()[row]];
      if (counts_row[row] == 0) return;
      count += change == Change::kInsert ? 1 : -1;
      if (count != (change == Change::kInsert ? 1 : 0)) return;
      event_rows.push_back(row);
      event_frames.push_back(i);
      changes.push_back(change);
    };
    if (frames[i].offset >= end || frames[i].offset < first || EndOf(frames[i]) < end) {
      for (; first < end; ++first) copies[distinct.ids()[first]] = 0;
      first = end = frames[i].offset;
    } else {
      merges.Add(i - 1, i);
    }
    for (; end < EndOf(frames[i]); ++end) move(end, Change::kInsert);
    for (; first < frames[i].offset; ++first) move(first, Change::kDelete);
  }
  std::vector<MutableColumnPtr> state = EmptyState(*call.function.fold, frames.size());
  std::vector<uint32_t> events;
  FirstRowNumbers(event_rows.size(), events);
  call.function.fold->Add(
      state, {rows.Select(call.arguments).Take(event_rows).columns, events, event_frames.data(), changes.data()});
  merges.Run(*call.function.fold, state);
  return state;
}

// Gathers the rows of each frame, a bounded number at a time.
StatusOr<ColumnPtr> SummarizeFrames(const BoundCall& call, const Batch& rows, std::span<const Range> frames) {
  constexpr size_t kRowsPerStep = size_t{1} << 18;
  const std::vector<uint32_t> chosen = ChosenRows(call, rows);
  MutableColumnPtr results = Column::Make(call.function.result);
  std::vector<Rows> lists;
  size_t gathered = 0;
  for (size_t i = 0; i < frames.size(); ++i) {
    lists.emplace_back(std::ranges::lower_bound(chosen, frames[i].offset),
                       std::ranges::lower_bound(chosen, EndOf(frames[i])));
    gathered += lists.back().size();
    if (gathered < kRowsPerStep && i + 1 < frames.size()) continue;
    WEIR_ASSIGN_OR_RETURN(const ColumnPtr part,
                          AggregateRowLists(call.function, call.ArgumentsIn(rows), lists, call.distinct));
    results->AppendRange(*part, 0, lists.size());
    lists.clear();
    gathered = 0;
  }
  return results;
}

}  // namespace

// After the frames comes a segment tree, whose leaves are the rows: node i is made of nodes 2i and 2i + 1.
std::vector<MutableColumnPtr> FoldFrames(const BoundCall& call, const Batch& rows, std::span<const Range> frames,
                                         const CarriedFolds& carried) {
  const Fold& fold = *call.function.fold;
  const auto tree = static_cast<uint32_t>(frames.size());
  const auto leaves = static_cast<uint32_t>(rows.size);
  std::vector<MutableColumnPtr> state = EmptyState(fold, tree + (2 * rows.size));
  std::vector<uint32_t> leaf_of_row(rows.size);
  std::iota(leaf_of_row.begin(), leaf_of_row.end(), tree + leaves);
  fold.Add(state,
           {call.ArgumentsIn(rows), ChosenRows(call, rows), leaf_of_row.data(), nullptr, carried.first_sequence});

  Merges starts;
  Merges merges;
  bool needs_tree = false;
  for (uint32_t i = 0; i < frames.size(); ++i) {
    const bool extends = i > 0 && frames[i].offset == frames[i - 1].offset && frames[i].size >= frames[i - 1].size &&
                         (carried.rows.empty() || carried.rows[i] == carried.rows[i - 1]);
    if (extends) merges.Add(i - 1, i);
    if (!extends && !carried.rows.empty()) starts.Add(carried.rows[i], i);
    for (uint32_t low = leaves + (extends ? EndOf(frames[i - 1]) : frames[i].offset), high = leaves + EndOf(frames[i]);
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

StatusOr<ColumnPtr> AggregateFrames(const BoundCall& call, const Batch& rows, std::span<const Range> frames) {
  if (!call.function.fold || (call.distinct && !call.function.fold->AllowsRetractions()))
    return SummarizeFrames(call, rows, frames);
  std::vector<uint32_t> wanted;
  FirstRowNumbers(frames.size(), wanted);
  return call.function.fold->Result(
      call.distinct ? FoldDistinctFrames(call, rows, frames) : FoldFrames(call, rows, frames), wanted);
}

}  // namespace weir
