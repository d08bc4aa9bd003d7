#include "worker/operators/rows/pending_rows.h"

#include <algorithm>

#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/packed_rows.h"

namespace weir {

StatusOr<PendingRows> PendingRows::Make(OperatorContext& context, std::span<const uint32_t> key_columns,
                                        SortKeyEncoder tie_breakers) {
  WEIR_ASSIGN_OR_RETURN(const Type shuffle_type, context.ColumnsType(0, key_columns));
  const Type key_type = tie_breakers.Describe(shuffle_type);
  PendingRows pending(context, key_columns, std::move(tie_breakers));
  WEIR_ASSIGN_OR_RETURN(pending.rows_, context.state.DeclareMaps({"pending-rows", key_type, context.input_types[0]}));
  WEIR_ASSIGN_OR_RETURN(pending.timers_, context.state.DeclareTimers("pending-timers", key_type));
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
  constexpr Millis kBucketWidth = 1000;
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
    std::ranges::sort(sorted_, {}, [&](uint32_t row) { return std::pair(times[row], row); });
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
      due_.push_back({time, TakePackedRow(run), {sequence, due_.size()}, change, TakePackedRow(run)});
    }
    opened_.emplace_back(item, run);
  }
  std::ranges::sort(due_, [](const Due& a, const Due& b) {
    return a.time != b.time ? a.time < b.time : std::tie(a.ties, a.arrival) < std::tie(b.ties, b.arrival);
  });
  for (const Due& due : due_) WEIR_RETURN_IF_ERROR(emitter_.Add(to, due.change, due.row));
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
