#include "worker/operators/rows/attached_windows.h"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include "worker/operators/rows/row_bytes.h"

namespace weir {

Millis WindowCloseTime(Millis end, const TimeZone& zone) {
  const Millis last = end - 1;
  if (zone.is_utc()) return last;
  const absl::TimeZone::TimeInfo instants = zone.rules().At(absl::CivilSecond(1970) + FloorDiv(last, 1000));
  if (instants.kind == absl::TimeZone::TimeInfo::SKIPPED) return absl::ToUnixMillis(instants.trans);
  return absl::ToUnixMillis(instants.post) + FloorMod(last, 1000);
}

StatusOr<AttachedWindows> AttachedWindows::Make(OperatorContext& context, size_t input, const v1::Window& window,
                                                std::span<const uint32_t> key_columns) {
  if (window.kind() != v1::Window::ATTACHED) return InvalidArgument("the rows must already have their windows");
  if (window.processing_time()) {
    return Unsupported("joins and rankings of processing-time windows are not supported; use event time");
  }
  WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(input, window.start_column()));
  WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(input, window.end_column()));
  WEIR_RETURN_IF_ERROR(context.ColumnsType(input, key_columns).status());
  return AttachedWindows(context, input, window, key_columns);
}

AttachedWindows::AttachedWindows(OperatorContext& context, size_t input, const v1::Window& window,
                                 std::span<const uint32_t> key_columns)
    : context_(&context),
      input_(input),
      start_column_(window.start_column()),
      end_column_(window.end_column()),
      zone_(window.local_zone() ? context.eval.zone : TimeZone()),
      key_columns_(key_columns.begin(), key_columns.end()),
      shuffle_keys_(context.key_group_count) {}

StatusOr<Batch> AttachedWindows::Admit(const Batch& batch, Keys& keys) {
  WEIR_RETURN_IF_ERROR(EventTimes(batch.column(start_column_), starts_));
  WEIR_RETURN_IF_ERROR(EventTimes(batch.column(end_column_), ends_));
  shuffle_keys_.Encode(batch, key_columns_);
  keys.Clear();
  open_.clear();
  bool is_open = false;
  for (uint32_t row = 0; row < batch.size; ++row) {
    if (row == 0 || ends_[row] != ends_[row - 1]) is_open = WindowCloseTime(ends_[row], zone_) > context_->watermark;
    if (!is_open) {
      context_->dropped.Late(input_, batch, row);
      continue;
    }
    open_.push_back(row);
    keys.Add(shuffle_keys_.group(row), shuffle_keys_[row], OrderedBytes(starts_[row]), OrderedBytes(ends_[row]));
  }

  return open_.size() == batch.size ? batch : batch.Take(open_);
}

void AttachedWindows::Schedule(const Keys& keys, TimerState& timers) const {
  for (size_t i = 0; i < keys.size(); ++i) {
    const Millis end = LoadOrdered(keys[i].data() + keys[i].size() - OrderedBytes::kSize);
    timers.Add(WindowCloseTime(end, zone_), keys.group(i), keys[i]);
  }
}

}  // namespace weir
