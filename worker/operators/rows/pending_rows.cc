#include "worker/operators/rows/pending_rows.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/packed_rows.h"

namespace weir {
namespace {

constexpr Millis kBucketWidth = 1000;

// A stable radix sort of rows of one bucket. Comparisons would cost far more, as their outcomes cannot be predicted.
template <typename TimeOf>
void SortByTime(std::vector<uint32_t>& rows, std::vector<uint32_t>& scratch, TimeOf time_of) {
  constexpr int kBits = 5;
  constexpr size_t kDigits = size_t{1} << kBits;
  static_assert(kBucketWidth <= kDigits * kDigits);
  if (std::ranges::is_sorted(rows, {}, time_of)) return;
  const Millis start = FloorDiv(time_of(rows[0]), kBucketWidth) * kBucketWidth;
  scratch.resize(rows.size());
  for (const int shift : {0, kBits}) {
    const auto digit = [&](uint32_t row) { return static_cast<size_t>((time_of(row) - start) >> shift) % kDigits; };
    std::array<uint32_t, kDigits> places = {};
    for (const uint32_t row : rows) ++places[digit(row)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const uint32_t row : rows) scratch[places[digit(row)]++] = row;
    rows.swap(scratch);
  }
}

}  // namespace

StatusOr<PendingRows> PendingRows::Make(OperatorContext& context, std::span<const uint32_t> key_columns,
                                        SortKeyEncoder tie_breakers) {
  WEIR_ASSIGN_OR_RETURN(const Type shuffle_type, context.ColumnsType(0, key_columns));
  const Type key_type = tie_breakers.Describe(shuffle_type);
  PendingRows pending(context, key_columns, std::move(tie_breakers));
  const StateLayout layout = {
      .key = {part::Ordered("group"), part::Ordered("second")},
      .item_key = {part::Number(), part::Number()},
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
      emitter_(context.input_types[0], context.batch_rows),
      keys_(context.key_group_count),
      buckets_(context.key_group_count),
      by_bucket_(context.key_group_count) {}

Status PendingRows::Add(const Batch& batch, std::span<const Millis> times) {
  keys_.Encode(batch, key_columns_);
  buckets_.Clear();
  for (size_t row = 0; row < batch.size; ++row) {
    buckets_.Add(keys_.group(row), OrderedBytes(keys_.group(row)), OrderedBytes(FloorDiv(times[row], kBucketWidth)));
  }
  by_bucket_.Build(buckets_);
  WEIR_RETURN_IF_ERROR(rows_->Find(by_bucket_.keys(), Access::kAppend, maps_));
  EncodeRows(batch.columns, batch.size, encoded_);
  tie_breakers_.Encode(batch, ties_);

  for (size_t bucket = 0; bucket < by_bucket_.size(); ++bucket) {
    sorted_.assign(by_bucket_.rows(bucket).begin(), by_bucket_.rows(bucket).end());
    SortByTime(sorted_, scratch_, [&](uint32_t row) { return times[row]; });
    AddRuns(*maps_[bucket], batch, times, sorted_);
    timers_->Add(times[sorted_[0]], by_bucket_.keys().group(bucket), by_bucket_.keys()[bucket]);
  }
  return OkStatus();
}

void PendingRows::AddRuns(StateMap& map, const Batch& batch, std::span<const Millis> times, Rows sorted) {
  // What is left of a run is copied each time that a watermark cuts it.
  constexpr size_t kRunBytes = 2048;
  for (size_t next = 0; next < sorted.size();) {
    const Millis first = times[sorted[next]];
    for (run_.Clear(); next < sorted.size() && run_.size() < kRunBytes; ++next) {
      const uint32_t row = sorted[next];
      Store(run_.Extend(sizeof(Millis)), times[row]);
      *run_.Extend(1) = static_cast<char>(batch.change(row));
      PackRow(ties_[row], run_);
      PackRow(encoded_[row], run_);
    }
    rows_->Put(map, item_key_(OrderedBytes(first), OrderedBytes(context_->state.NextSequence())), run_.view());
  }
}

void PendingRows::SortDue() {
  sorted_.resize(due_.size());
  std::iota(sorted_.begin(), sorted_.end(), 0);
  SortByTime(sorted_, scratch_, [&](uint32_t row) { return due_[row].time; });
  for (auto first = sorted_.begin(), end = first; first != sorted_.end(); first = end) {
    while (end != sorted_.end() && due_[*end].time == due_[*first].time) ++end;
    if (end - first == 1) continue;
    std::ranges::sort(first, end, {},
                      [&](uint32_t row) { return std::tuple(due_[row].ties, due_[row].sequence, row); });
  }
}

Status PendingRows::ReleaseFrom(StateMap& map, Millis watermark, Output& to) {
  due_.clear();
  opened_.clear();
  for (const MapItem* item : map) {
    if (LoadOrdered(item->key().data()) > watermark) break;
    const int64_t sequence = LoadOrdered(item->key().data() + OrderedBytes::kSize);
    std::string_view run = item->value();
    while (!run.empty() && Load<Millis>(run.data()) <= watermark) {
      const auto time = Load<Millis>(run.data());
      const auto change = static_cast<Change>(run[sizeof(Millis)]);
      run.remove_prefix(sizeof(Millis) + 1);
      due_.push_back({time, TakePackedRow(run), sequence, change, TakePackedRow(run)});
    }
    opened_.emplace_back(item, run);
  }
  SortDue();
  for (const uint32_t row : sorted_) WEIR_RETURN_IF_ERROR(emitter_.Add(to, due_[row].change, due_[row].row));
  for (const auto& [item, rest] : opened_) {
    if (!rest.empty())
      rows_->Put(map, item_key_(OrderedBytes(Load<Millis>(rest.data())), item->key().substr(OrderedBytes::kSize)),
                 rest);
    rows_->Erase(map, map.begin());
  }
  return OkStatus();
}

Status PendingRows::Release(Millis watermark, Output& to) {
  WEIR_RETURN_IF_ERROR(FireDueTimers(*context_, *timers_, watermark, [&](const Keys& buckets) {
    WEIR_RETURN_IF_ERROR(rows_->Find(buckets, Access::kRead, maps_));
    for (size_t bucket = 0; bucket < buckets.size(); ++bucket) {
      StateMap& map = *maps_[bucket];
      WEIR_RETURN_IF_ERROR(ReleaseFrom(map, watermark, to));
      if (!map.empty()) timers_->Add(LoadOrdered((*map.begin())->key().data()), buckets.group(bucket), buckets[bucket]);
    }
    return OkStatus();
  }));
  return emitter_.Flush(to);
}

}  // namespace weir
