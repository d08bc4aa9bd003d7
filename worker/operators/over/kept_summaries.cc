// How KeptRows sums up the rows of one key anew, in one walk.
#include <algorithm>
#include <array>
#include <deque>
#include <string>
#include <utility>

#include "worker/operators/over/kept_rows.h"
#include "worker/state/map_walk.h"

namespace weir {
namespace {

constexpr uint32_t kRowsPerMark = 16;

// The state columns of all calls for each chunk of `rows`, of which only the plain folds are filled in.
GroupColumns FoldChunks(const AggregateCalls& calls, const Batch& rows, std::span<const Range> chunks,
                        int64_t first_sequence) {
  GroupColumns folds = calls.EmptyGroups(chunks.size());
  for (const BoundCall& call : calls.calls()) {
    if (MethodOf(call) != FrameMethod::kMerge) continue;
    MergeEach(call, StateOf(call, folds), FoldFrames(call, rows, chunks, {.first_sequence = first_sequence}),
              chunks.size());
  }
  return folds;
}

void AppendGroups(const GroupColumns& from, const GroupColumns& to) {
  for (size_t i = 0; i < to.size(); ++i) to[i]->AppendRange(*from[i], 0, from[i]->size());
}

// Adds to each group all those after it.
void SumUpBackwards(const AggregateCalls& calls, const GroupColumns& groups) {
  Merges merges;
  for (uint32_t group = groups[0]->size() - 1; group > 0; --group) merges.Add(group, group - 1);
  calls.Merge(groups, Shared(groups), merges.from, merges.to);
}

}  // namespace

Status KeptRows::Summarize(uint32_t key, Lacks lacks) {
  const AggregateCalls& calls = functions_->aggregates();
  Run run = {.key = key};
  WEIR_ASSIGN_OR_RETURN(run.map, MapOf(*table_, key));
  ReadNote(run);
  const bool starts_over = lacks == Lacks::kSummary;
  if (starts_over)
    run.window = {.first = INT64_MIN, .generation = mode_ == Mode::kSliding ? context_->state.NextSequence() : 0};
  GroupColumns before = functions_->DecodeStates({starts_over ? "" : run.noted});

  const GroupColumns chunks = calls.EmptyGroups(0);
  std::vector<int64_t> starts;
  std::deque<int64_t> lagged;
  const int64_t noted_rows = std::exchange(run.window.size, 0);
  const auto sum_up = [&](StateMap& map, MapItems items) -> StatusOr<bool> {
    std::vector<std::string_view> views(items.size());
    std::ranges::transform(items, views.begin(), RowOf);
    const Batch rows = DecodeBatch(context_->input_types[0], views);
    const uint32_t step = marks_ != nullptr ? kRowsPerMark : rows.size;
    std::vector<Range> ranges;
    for (uint32_t row = 0; row < rows.size; row += step) {
      ranges.push_back(RangeBetween(row, std::min<uint32_t>(row + step, rows.size)));
      starts.push_back(SequenceOf(items[row]));
    }
    AppendGroups(FoldChunks(calls, rows, ranges, context_->state.NextSequence(rows.size)), chunks);
    run.window.size += std::ssize(items);
    if (!starts_over) return true;
    auto item = map.Find(items[0]->key());
    for (size_t i = 0; i < items.size(); ++i, ++item) {
      // Otherwise the next row might have expired by the end of the walk, and so on for ever.
      table_->Renew(item);
      lagged.push_back(SequenceOf(*item));
      if (lagged.size() > lag_) lagged.pop_front();
    }
    WEIR_RETURN_IF_ERROR(CountValues(run, rows, before));
    return true;
  };
  const OrderedBytes from(run.window.first);
  const MapWalk walk = {.group = keys().group(key), .key = keys()[key], .from = from};
  WEIR_RETURN_IF_ERROR(WalkMap(context_->state, *table_, walk, sum_up));
  // Rows have expired meanwhile, and the DISTINCT folds still have their values.
  if (!starts_over && run.window.size != noted_rows) return Summarize(key, Lacks::kSummary);
  starts.push_back(context_->state.NextSequence());
  AppendGroups(calls.EmptyGroups(1), chunks);
  SumUpBackwards(calls, chunks);
  run.window.first = starts[0];

  GroupColumns noted = calls.EmptyGroups(1);
  for (const BoundCall& call : calls.calls()) {
    if (MethodOf(call) == FrameMethod::kSlide) MergeEach(call, StateOf(call, noted), StateOf(call, before), 1);
  }
  if (mode_ == Mode::kRunning) {
    calls.Merge(noted, Shared(chunks), std::array{0U}, std::array{0U});
    const OrderedBytes until(lagged.empty() ? INT64_MAX : lagged.front());
    const MapWalk summed = {walk.group, walk.key, from, until, /*erases=*/true};
    WEIR_RETURN_IF_ERROR(WalkMap(context_->state, *table_, summed, [](StateMap&, MapItems) { return true; }));
  }
  if (marks_ != nullptr) WEIR_RETURN_IF_ERROR(ReplaceMarks(key, starts, chunks));
  ByteRows encoded;
  EncodeRows(Shared(noted), 1, encoded);
  WEIR_ASSIGN_OR_RETURN(run.map, MapOf(*table_, key));
  PutNote(*run.map, run.counts, run.window, encoded[0]);
  return OkStatus();
}

Status KeptRows::CountValues(const Run& run, const Batch& rows, GroupColumns& state) {
  Keys owner(context_->key_group_count);
  AddOwner(run, owner);
  for (const BoundCall& call : functions_->aggregates().calls()) {
    if (MethodOf(call) != FrameMethod::kSlide) continue;
    WEIR_ASSIGN_OR_RETURN(const FoldColumns folds,
                          distinct_->Move(call, rows,
                                          {owner, std::array{Range()}, Shared(StateOf(call, state)),
                                           std::array{RangeBetween(0, rows.size)}, std::array{0U}}));
    std::ranges::copy(folds, state.begin() + call.first_state);
  }
  return OkStatus();
}

Status KeptRows::ReplaceMarks(uint32_t key, std::span<const int64_t> starts, const GroupColumns& folds) {
  constexpr size_t kMarksPerStep = 4096;
  WEIR_RETURN_IF_ERROR(EraseMap(context_->state, *marks_, keys().group(key), keys()[key]));
  const Batch all = {starts.size(), Shared(folds)};
  ByteRows encoded;
  for (size_t first = 0; first < all.size; first += kMarksPerStep) {
    if (first > 0) WEIR_RETURN_IF_ERROR(context_->state.Maintain());
    const Batch part = all.Slice(first, std::min(kMarksPerStep, all.size - first));
    EncodeRows(part.columns, part.size, encoded);
    WEIR_ASSIGN_OR_RETURN(StateMap* const marks, MapOf(*marks_, key));
    for (size_t i = 0; i < part.size; ++i) marks_->Put(*marks, OrderedBytes(starts[first + i]), encoded[i]);
  }
  return OkStatus();
}

StatusOr<StateMap*> KeptRows::MapOf(MapState& table, uint32_t key) {
  wanted_.Clear();
  wanted_.AddFrom(keys(), key);
  WEIR_RETURN_IF_ERROR(table.Find(wanted_, Access::kAppend, maps_));
  return maps_[0];
}

}  // namespace weir
