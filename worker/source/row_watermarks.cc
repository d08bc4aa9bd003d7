#include "worker/source/row_watermarks.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/data/far_ahead.h"
#include "worker/operators/rows/change_times.h"
#include "worker/operators/rows/row_text.h"
#include "worker/source/untimed_rows.h"

namespace weir {
namespace {

// Its time, and the first few of its other columns.
std::string NamedRowText(const Batch& batch, size_t row, const OperatorContext& source) {
  constexpr uint32_t kShownColumns = 8;
  std::vector<std::string> parts;
  for (uint32_t column = 0; column < batch.columns.size(); ++column) {
    if (column >= kShownColumns && column != source.spec.source().time_column()) continue;
    parts.push_back(fmt::format("{} = {}", source.output_type.fields()[column].name,
                                RowText(batch, row, {&column, 1}, source.eval.zone)));
  }
  return RepairUtf8(fmt::format("({})", JoinText(parts, ", ")));
}

}  // namespace

StatusOr<RowWatermarks> RowWatermarks::Make(Stage& head, const Type& output, WatermarkNeed need) {
  const v1::SourceSpec& spec = head.context().spec.source();
  google::protobuf::RepeatedPtrField<v1::Expression> expressions;
  *expressions.Add() = spec.watermark();
  Type result;
  WEIR_ASSIGN_OR_RETURN(auto watermark, CompileProtos(nullptr, expressions, output, head.context().eval, &result));
  if (spec.time_column() >= output.fields().size() || !output.child(spec.time_column()).is_timestamp() ||
      !result.child(0).is_timestamp()) {
    return InvalidArgument("malformed job graph: a watermark and its column must be timestamps");
  }
  return RowWatermarks(head, std::move(watermark), spec.watermark_on_event() ? need : WatermarkNeed{});
}

Status RowWatermarks::Emit(const Batch& batch, Millis& own, Millis others) {
  const Status timed = ChangeTimes(batch, head_->context().spec.source().time_column(), times_);
  const StatusOr<Batch> marks = timed.ok() ? watermark_->Evaluate(batch) : timed;
  if (!marks.ok()) [[unlikely]] {
    WEIR_ASSIGN_OR_RETURN(const Batch rest, WithoutUntimedRows(head_->context(), *watermark_, batch));
    return rest.size < batch.size ? Emit(rest, own, others) : marks.status();
  }
  const Column& column = marks->column(0);
  const bool exact = need_.step != 0;
  Millis news = exact ? need_.NextAfter(head_->context().watermark) : kMaxTime;
  Millis reached = own;
  size_t first = 0;
  for (size_t row = 0; row < batch.size; ++row) {
    const Millis watermark = std::min(reached, others);
    if (watermark >= news && exact && CanTell(batch, row, watermark)) {
      WEIR_RETURN_IF_ERROR(head_->Process(0, batch.Slice(first, row - first)));
      WEIR_RETURN_IF_ERROR(head_->AdvanceTo(watermark));
      news = need_.NextAfter(watermark);
      first = row;
    }
    // The halves of an update meet the same watermark.
    if (!column.IsNull(row) && batch.change(row) != Change::kUpdateBefore)
      reached = std::max(reached, MillisAt(column, row));
  }
  if (reached > own && reached > WallMillis() + kFarAhead) FindLeap(batch, column, own);
  own = reached;
  return head_->Process(0, batch.Slice(first, batch.size - first));
}

// The rows that only follow it there are not to blame.
void RowWatermarks::FindLeap(const Batch& batch, const Column& marks, Millis from) {
  const Millis far = WallMillis() + kFarAhead;
  std::optional<size_t> found;
  for (size_t row = 0; row < batch.size; ++row) {
    if (marks.IsNull(row) || batch.change(row) == Change::kUpdateBefore) continue;
    const Millis to = MillisAt(marks, row);
    if (to > far && (from <= far || to > from + kFarAhead)) found = row;
    from = std::max(from, to);
  }
  if (!found || (leap_ && MillisAt(marks, *found) <= leap_->watermark())) return;
  leap_.emplace();
  leap_->set_row(NamedRowText(batch, *found, head_->context()));
  leap_->set_watermark(MillisAt(marks, *found));
  leap_lacks_origin_ = true;
}

void RowWatermarks::NameOrigin(std::string_view split) {
  if (std::exchange(leap_lacks_origin_, false) && leap_ && !split.empty())
    leap_->mutable_row()->append(" of " + RepairUtf8(split));
}

void RowWatermarks::Describe(v1::OperatorMetrics& metrics) const {
  if (leap_) *metrics.mutable_leap() = *leap_;
}

// Whether the row must be told of a watermark that is news. The first half of an update asks for the second.
bool RowWatermarks::CanTell(const Batch& batch, size_t row, Millis watermark) const {
  if (need_.for_all_rows) return true;
  const Millis time = times_[batch.change(row) == Change::kUpdateBefore && row + 1 < batch.size ? row + 1 : row];
  return time <= watermark && need_.NextAfter(SaturatingAdd(time, -1)) <= watermark;
}

}  // namespace weir
