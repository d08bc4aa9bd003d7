#include "worker/operators/rows/pending_rows.h"

#include <algorithm>

#include "worker/operators/rows/due_timers.h"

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
    Millis earliest = kMaxTime;
    for (const uint32_t row : by_bucket_.rows(bucket)) {
      const char change = static_cast<char>(batch.change(row));
      rows_->Put(*maps_[bucket],
                 item_key_(OrderedBytes(times[row]), ties_[row], OrderedBytes(context_->state.NextSequence())),
                 item_value_(std::string_view(&change, 1), encoded_[row]));
      earliest = std::min(earliest, times[row]);
    }
    timers_->Add(earliest, by_bucket_.keys().group(bucket), by_bucket_.keys()[bucket]);
  }
  return OkStatus();
}

Status PendingRows::Release(Millis watermark, Output& to) {
  WEIR_RETURN_IF_ERROR(FireDueTimers(*context_, *timers_, watermark, [&](const Keys& buckets) {
    WEIR_RETURN_IF_ERROR(rows_->Find(buckets, Access::kRead, maps_));
    for (size_t bucket = 0; bucket < buckets.size(); ++bucket) {
      StateMap& map = *maps_[bucket];
      for (auto item = map.begin(); item != map.end(); item = rows_->Erase(map, item)) {
        const Millis time = LoadOrdered((*item)->key().data());
        if (time > watermark) {
          timers_->Add(time, buckets.group(bucket), buckets[bucket]);
          break;
        }
        const std::string_view value = (*item)->value();
        WEIR_RETURN_IF_ERROR(emitter_.Add(to, static_cast<Change>(value[0]), value.substr(1)));
      }
    }
    return OkStatus();
  }));
  return emitter_.Flush(to);
}

}  // namespace weir
