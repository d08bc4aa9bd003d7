#include "worker/operators/rows/pending_rows.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <utility>

#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/packed_rows.h"

namespace weir {
namespace {

// Replaces `rows` with the numbers up to `count`, in the stable order of their times. It is a radix sort: comparisons
// would cost far more, as their outcomes cannot be predicted.
template <typename TimeOf>
void SortByTime(size_t count, std::vector<uint32_t>& rows, std::vector<uint32_t>& scratch, TimeOf time_of) {
  constexpr int kBits = 8;
  constexpr size_t kDigits = size_t{1} << kBits;
  rows.resize(count);
  std::iota(rows.begin(), rows.end(), 0);
  if (std::ranges::is_sorted(rows, {}, time_of)) return;
  const auto [first, last] = std::ranges::minmax(rows, {}, time_of);
  const auto since_first = [&, start = static_cast<uint64_t>(time_of(first))](uint32_t row) {
    return static_cast<uint64_t>(time_of(row)) - start;
  };
  scratch.resize(count);
  for (uint64_t shift = 0, rest = since_first(last); rest != 0; shift += kBits, rest >>= kBits) {
    const auto digit = [&](uint32_t row) { return (since_first(row) >> shift) % kDigits; };
    std::array<uint32_t, kDigits> places = {};
    for (const uint32_t row : rows) ++places[digit(row)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const uint32_t row : rows) scratch[places[digit(row)]++] = row;
    rows.swap(scratch);
  }
}

// Goes on from SortByTime.
template <typename TimeOf, typename TiesOf>
void BreakTies(std::vector<uint32_t>& rows, TimeOf time_of, TiesOf ties_of) {
  for (auto first = rows.begin(), end = first; first != rows.end(); first = end) {
    while (end != rows.end() && time_of(*end) == time_of(*first)) ++end;
    if (end - first > 1) std::ranges::sort(first, end, {}, [&](uint32_t row) { return std::pair(ties_of(row), row); });
  }
}

}  // namespace

StatusOr<PendingRows> PendingRows::Make(OperatorContext& context, std::span<const uint32_t> key_columns,
                                        SortKeyEncoder tie_breakers) {
  WEIR_ASSIGN_OR_RETURN(const Type shuffle_type, context.ColumnsType(0, key_columns));
  const Type key_type = tie_breakers.Describe(shuffle_type);
  PendingRows pending(context, key_columns, std::move(tie_breakers));
  const StateLayout layout = {
      .key = {part::Ordered("group")},
      .item_key = {part::Number(), part::Bytes(), part::Number()},
      .value = {part::Number(), part::ChangeKind(), part::PackedBytes(), part::PackedRow(context.input_types[0])},
      .value_repeats = true,
      .input = 0};
  WEIR_ASSIGN_OR_RETURN(pending.rows_, context.state.DeclareMaps({"pending-rows", key_type, layout}));
  WEIR_ASSIGN_OR_RETURN(pending.timers_, context.state.DeclareTimers("pending-timers", key_type, StateLayout()));
  return pending;
}

PendingRows::PendingRows(OperatorContext& context, std::span<const uint32_t> key_columns, SortKeyEncoder tie_breakers)
    : context_(&context),
      key_columns_(key_columns.begin(), key_columns.end()),
      tie_breakers_(std::move(tie_breakers)),
      emitter_(context.input_types[0], context.batch_rows) {}

Status PendingRows::Add(const Batch& batch, std::span<const Millis> times) {
  // Each watermark looks at every batch. The bytes are for all subtasks together, as they may share a worker.
  constexpr size_t kMostBatches = 256;
  constexpr size_t kMostBytes = size_t{8} << 20;
  if (batch.size == 0) return OkStatus();
  times = times.first(batch.size);
  BatchBuilder copy(context_->input_types[0]);
  copy.AppendBatch(batch);
  Held& held = held_.emplace_back();
  held.bytes = copy.filled_bytes() + (batch.size * (sizeof(uint32_t) + sizeof(Millis)));
  held.batch = copy.Finish();
  held.rows.resize(batch.size);
  std::iota(held.rows.begin(), held.rows.end(), 0);
  held.times.assign(times.begin(), times.end());
  held.earliest = std::ranges::min(times);
  held_bytes_ += held.bytes;
  const bool fits = held_.size() < kMostBatches && held_bytes_ < kMostBytes / std::max(context_->parallelism, 2U);
  return fits ? OkStatus() : Save();
}

Status PendingRows::Save() { return StoreRuns(TakeHeld(kMaxTime)); }

Batch PendingRows::TakeHeld(Millis watermark) {
  BatchBuilder due(context_->input_types[0]);
  times_.clear();
  for (Held& held : held_) {
    if (held.earliest > watermark) continue;
    held.earliest = kMaxTime;
    scratch_.clear();
    size_t kept = 0;
    for (size_t i = 0; i < held.rows.size(); ++i) {
      if (held.times[i] <= watermark) {
        scratch_.push_back(held.rows[i]);
        times_.push_back(held.times[i]);
        continue;
      }
      held.earliest = std::min(held.earliest, held.times[i]);
      held.rows[kept] = held.rows[i];
      held.times[kept++] = held.times[i];
    }
    held.rows.resize(kept);
    held.times.resize(kept);
    due.AppendRows(held.batch, scratch_);
    if (kept == 0) held_bytes_ -= held.bytes;
  }
  std::erase_if(held_, [](const Held& held) { return held.rows.empty(); });
  return InOrder(due.Finish());
}

Batch PendingRows::InOrder(const Batch& batch) {
  const auto time_of = [&](uint32_t row) { return times_[row]; };
  SortByTime(batch.size, sorted_, scratch_, time_of);
  tie_breakers_.Encode(batch, ties_);
  if (ties_.byte_size() > 0) BreakTies(sorted_, time_of, [&](uint32_t row) { return ties_[row]; });
  if (std::ranges::is_sorted(sorted_)) return batch;
  std::vector<Millis> times(batch.size);
  std::ranges::transform(sorted_, times.begin(), time_of);
  times_ = std::move(times);
  return batch.Take(sorted_);
}

std::string_view PendingRows::KeyOf(const Place& place) {
  return item_key_(OrderedBytes(place.time), place.ties, OrderedBytes(place.sequence));
}

PendingRows::Place PendingRows::PlaceOf(std::string_view item_key) {
  const std::string_view front = WithoutSuffix(item_key, OrderedBytes::kSize);
  return {LoadOrdered(item_key.data()), front.substr(OrderedBytes::kSize), LoadOrdered(item_key.data() + front.size())};
}

Status PendingRows::StoreRuns(const Batch& batch) {
  // What is left of a run is copied each time that a watermark cuts it.
  constexpr size_t kRunBytes = 2048;
  if (batch.size == 0) return OkStatus();
  Keys keys(context_->key_group_count);
  keys.Encode(batch, key_columns_);
  Keys groups(context_->key_group_count);
  for (size_t row = 0; row < batch.size; ++row) groups.Add(keys.group(row), OrderedBytes(keys.group(row)));
  RowsByKey by_group(context_->key_group_count);
  by_group.Build(groups);
  WEIR_RETURN_IF_ERROR(rows_->Find(by_group.keys(), Access::kAppend, maps_));
  ByteRows encoded;
  EncodeRows(batch.columns, batch.size, encoded);
  tie_breakers_.Encode(batch, ties_);

  Buffer run;
  for (size_t group = 0; group < by_group.size(); ++group) {
    const Rows rows = by_group.rows(group);
    for (size_t next = 0; next < rows.size();) {
      const Place first = {times_[rows[next]], ties_[rows[next]], context_->state.NextSequence()};
      for (run.Clear(); next < rows.size() && run.size() < kRunBytes; ++next) {
        const uint32_t row = rows[next];
        Store(run.Extend(sizeof(Millis)), times_[row]);
        *run.Extend(1) = static_cast<char>(batch.change(row));
        PackRow(ties_[row], run);
        PackRow(encoded[row], run);
      }
      rows_->Add(*maps_[group], KeyOf(first), run.view());
    }
    timers_->Add(times_[rows[0]], by_group.keys().group(group), by_group.keys()[group]);
  }
  return OkStatus();
}

bool PendingRows::TakeStored(StateMap& map, Millis watermark, std::string& from) {
  taken_.Clear();
  // No row of the runs that are not taken comes before this.
  std::optional<Place> bound;
  for (auto item = map.LowerBound(from); item != map.end() && PlaceOf((*item)->key()).time <= watermark;
       item = rows_->Erase(map, item)) {
    if (taken_.byte_size() >= kBatchBytes) {
      from = (*item)->key();
      bound = PlaceOf(from);
      break;
    }
    taken_.Add((*item)->key());
    taken_.Add((*item)->value());
  }

  due_.clear();
  for (size_t i = 0; i < taken_.size(); i += 2) {
    const int64_t sequence = PlaceOf(taken_[i]).sequence;
    for (std::string_view run = taken_[i + 1]; !run.empty();) {
      std::string_view rest = run.substr(sizeof(Millis) + 1);
      const Place place = {Load<Millis>(run.data()), TakePackedRow(rest), sequence};
      if (place.time > watermark || (bound && place >= *bound)) {
        rows_->Add(map, KeyOf(place), run);
        break;
      }
      due_.push_back({place, static_cast<Change>(run[sizeof(Millis)]), TakePackedRow(rest)});
      run = rest;
    }
  }
  const auto time_of = [&](uint32_t row) { return due_[row].place.time; };
  SortByTime(due_.size(), sorted_, scratch_, time_of);
  BreakTies(sorted_, time_of, [&](uint32_t row) { return due_[row].place; });
  return bound.has_value();
}

Status PendingRows::ReleaseStored(const Keys& group, Millis watermark, Output& to) {
  std::string from;
  for (bool goes_on = !context_->turn.paused(); goes_on;) {
    WEIR_RETURN_IF_ERROR(rows_->Find(group, Access::kAppend, maps_));
    goes_on = TakeStored(*maps_[0], watermark, from);
    WEIR_RETURN_IF_ERROR(context_->state.status());
    if (due_.empty()) break;
    for (const uint32_t row : sorted_) WEIR_RETURN_IF_ERROR(emitter_.Add(to, due_[row].change, due_[row].row));
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    WEIR_RETURN_IF_ERROR(context_->state.Maintain());
    const bool peers_follow = goes_on && PlaceOf(from).time == due_[sorted_.back()].place.time;
    if (!peers_follow && context_->turn.ShouldPause()) break;
  }
  WEIR_RETURN_IF_ERROR(rows_->Find(group, Access::kAppend, maps_));
  if (const auto next = maps_[0]->LowerBound(from); next != maps_[0]->end())
    timers_->Add(PlaceOf((*next)->key()).time, group.group(0), group[0]);
  return OkStatus();
}

Status PendingRows::Release(Millis watermark, Output& to) {
  const Batch held = TakeHeld(watermark);
  if (timers_->earliest() > watermark) {
    for (size_t first = 0, count = 0; first < held.size; first += count) {
      count = held.RowsOfPart(first, context_->batch_rows);
      WEIR_RETURN_IF_ERROR(to.Emit(count == held.size ? held : held.Slice(first, count)));
    }
    return OkStatus();
  }
  // They must be merged with the stored rows.
  WEIR_RETURN_IF_ERROR(StoreRuns(held));
  DistinctKeys due(context_->key_group_count);
  Keys group(context_->key_group_count);
  WEIR_RETURN_IF_ERROR(FireDueTimers(*context_, *timers_, watermark, [&](const Keys& groups) {
    due.Build(groups);
    for (size_t i = 0; i < due.size(); ++i) {
      group.Clear();
      group.AddFrom(due.keys(), i);
      WEIR_RETURN_IF_ERROR(ReleaseStored(group, watermark, to));
    }
    return OkStatus();
  }));
  return emitter_.Flush(to);
}

}  // namespace weir
