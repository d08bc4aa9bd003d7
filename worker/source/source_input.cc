#include "worker/source/source_input.h"

#include <algorithm>
#include <deque>

#include "common/base/utf8.h"
#include "common/net/channel.h"
#include "worker/operators/versions/table_operator.h"
#include "worker/source/absent_field_list.h"
#include "worker/source/backfill_round.h"
#include "worker/source/crash_drill.h"
#include "worker/source/enumerator_link.h"
#include "worker/source/row_watermarks.h"
#include "worker/source/source_table.h"
#include "worker/source/split_schedule.h"

namespace weir {
namespace {

// Enough to learn a split's watermark, and too few to weigh on state if it is far ahead.
constexpr size_t kSampleRows = 64;
constexpr int64_t kAlignmentPauseUs = 1000;
constexpr int64_t kMetricsIntervalUs = 100'000;

class SourceInput final : public TaskInput {
 public:
  SourceInput(Stage& head, std::unique_ptr<SourceTable> table, const SourceSetting& setting)
      : head_(head),
        context_(head.context()),
        spec_(context_.spec.source()),
        alignment_(setting.alignment),
        drill_(setting.crash_after_rows),
        table_(std::move(table)),
        splits_(table_->traits(), spec_, table_->reader(), context_.wake),
        enumerator_(table_->traits().shares_time && spec_.has_watermark(), setting.report) {}

  Status Open(const SourceSetting& setting) {
    WEIR_ASSIGN_OR_RETURN(operator_, TableOperator::Make(context_, table_->traits().versioning));
    if (spec_.has_watermark()) {
      WEIR_ASSIGN_OR_RETURN(watermarks_, RowWatermarks::Make(head_, operator_->output_type(), setting.need));
    }
    return Obey(setting.first_orders, head_);
  }

  Status Obey(const v1::ReaderOrders& orders, Stage& /*head*/) override {
    for (const std::string& warning : orders.warnings()) head_.Warn(RepairUtf8(warning));
    if (orders.has_failure()) return FromFailure(orders.failure());
    if (orders.idle() != enumerator_.idle()) head_.HideWatermark(orders.idle());
    enumerator_.Note(orders);
    if (orders.has_round()) round_.emplace(orders.round(), spec_.replays());
    expects_rows_ |= orders.has_round() && spec_.replays();
    for (const v1::Split& given : orders.splits()) {
      Split split = SplitFromProto(given);
      highest_watermark_ = std::max(highest_watermark_, split.watermark);
      splits_.Add(std::move(split));
    }
    recalls_.insert(recalls_.end(), orders.recalls().begin(), orders.recalls().end());
    if (enumerator_.last()) recalls_.clear();
    // Without splits of its own, it passes on the watermark of the others.
    expects_rows_ |= splits_.empty() && enumerator_.complete() && !enumerator_.idle() && !enumerator_.last();
    return OkStatus();
  }

  StatusOr<Progress> Step(Stage& /*head*/) override {
    using Kind = Progress::Kind;
    if (enumerator_.TakeRousing()) {
      said_idle_ = false;
      return Progress{Kind::kRoused};
    }
    if (expects_rows_ && !std::exchange(has_begun_, true)) return Progress{Kind::kBegan};
    if (drill_.AsksForCheckpoint()) return Progress{Kind::kWantsCheckpoint};
    if (drill_.paused() || ended_) return Progress{Kind::kWaiting};
    const int64_t now = SteadyMicros();
    splits_.WakeUp(now);
    if (now >= metrics_due_us_ || splits_.empty()) PublishMetrics(now);
    if (round_ && round_->is_over()) return round_->Step(head_, alignment_);
    if (IsExhausted()) {
      WEIR_RETURN_IF_ERROR(operator_->EndVersion(head_));
      ended_ = true;
      return Progress{Kind::kEnded};
    }

    Cursor* const next = splits_.Next();
    const bool pauses = next != nullptr && !operator_->gives_out() && recalls_.empty() && MustPause(*next);
    const bool works = operator_->gives_out() || !recalls_.empty() || (next != nullptr && !pauses);
    if (works) WEIR_RETURN_IF_ERROR(Work(next));
    if (operator_->gives_out() || IsExhausted()) return Progress{};

    if (operator_->owes_version_end() && enumerator_.complete() && splits_.HasCaughtUp())
      WEIR_RETURN_IF_ERROR(operator_->EndVersion(head_));
    const Millis lowest = splits_.LowestWatermark(now);
    enumerator_.Report(lowest, highest_watermark_, works, now);
    if (watermarks_ && !enumerator_.idle()) WEIR_RETURN_IF_ERROR(AdvanceTime(lowest));
    if (round_ && enumerator_.complete() && splits_.HasCaughtUp()) round_->OnCaughtUp(!splits_.empty());
    if (head_.FindPaused() != nullptr || (round_ && round_->is_over())) return Progress{};
    const bool was_idle = std::exchange(said_idle_, IsIdle(now));
    if (said_idle_ && !was_idle) return Progress{Kind::kBecameIdle};
    if (works) return Progress{};
    return Progress{Kind::kWaiting, pauses ? now + kAlignmentPauseUs : NextEventUs(now)};
  }

  void Snapshot(uint64_t checkpoint, v1::SubtaskState& state) override {
    drill_.OnBarrier(checkpoint);
    std::vector<Split> splits;
    for (const auto& [number, cursor] : splits_.cursors())
      SplitToProto(splits.emplace_back(cursor.Remaining()), state.add_splits());
    for (const Split& split : enumerator_.unanswered()) SplitToProto(split, state.add_splits());
    if (round_) return round_->Snapshot(state);
    table_->OnBarrier(checkpoint, std::move(splits));
  }

  void OnCheckpointComplete(uint64_t checkpoint) override {
    drill_.OnCheckpointComplete(checkpoint);
    table_->OnCheckpointComplete(checkpoint);
  }

 private:
  // Takes what the table's operator makes of one split's rows.
  class SplitOutput final : public Output {
   public:
    SplitOutput(SourceInput& input, Millis& split_watermark) : input_(input), split_watermark_(split_watermark) {}
    Status Emit(const Batch& batch) override { return input_.Emit(batch, split_watermark_); }
    Status EmitVersionEnd() override { return input_.head_.EmitVersionEnd(); }

   private:
    SourceInput& input_;
    Millis& split_watermark_;
  };

  [[nodiscard]] bool IsExhausted() const {
    return splits_.empty() && enumerator_.last() && !operator_->gives_out() && (!round_ || round_->may_end());
  }

  [[nodiscard]] Millis WatermarkLimit() const {
    return std::min(enumerator_.WatermarkLimit(), round_ ? round_->watermark_limit() : kMaxTime);
  }

  bool MustPause(const Cursor& next) {
    if (alignment_.MustPause()) return true;
    return watermarks_ && alignment_.matters() && splits_.BusyWatermark() < next.split.watermark;
  }

  Status Work(Cursor* next) {
    if (operator_->gives_out()) return GiveOut();
    return recalls_.empty() ? Read(*next) : ServeRecall();
  }

  // A split that is recalled again and again must still get on.
  Status ServeRecall() {
    Cursor* const cursor = splits_.Find(recalls_.front());
    if (cursor != nullptr && !cursor->was_read) return Read(*cursor);
    recalls_.pop_front();
    if (cursor != nullptr) enumerator_.Return(splits_.Remove(*cursor));
    if (watermarks_) alignment_.Report(splits_.BusyWatermark(), 0);
    return OkStatus();
  }

  Status Read(Cursor& cursor) {
    WEIR_RETURN_IF_ERROR(splits_.BeginRead(cursor));
    const bool samples =
        watermarks_ && cursor.split.watermark == kMinTime && splits_.cursors().size() > 1 && !operator_->takes_in();
    const size_t max_rows = drill_.Limit(std::min(context_.batch_rows, samples ? kSampleRows : SIZE_MAX));
    WEIR_ASSIGN_OR_RETURN(const ReadResult result, cursor.reader->Read(max_rows));
    splits_.NotePace(cursor, result.pace);
    expects_rows_ |= result.pace != ReadResult::Pace::kIncomplete;
    for (const std::string& warning : result.warnings) head_.Warn(RepairUtf8(warning));
    SplitOutput out(*this, cursor.split.watermark);
    WEIR_RETURN_IF_ERROR(head_.Call([&] { return operator_->Take(result, out); }));
    absent_fields_.Note(result);
    if (watermarks_) watermarks_->NameOrigin(cursor.split.name);
    WEIR_RETURN_IF_ERROR(table_->KeepUp(*cursor.reader, result.ended, cursor.lag));
    result.ended ? End(cursor) : splits_.EndRead(cursor, result);
    if (watermarks_) alignment_.Report(splits_.BusyWatermark(), result.batch.size);
    return OkStatus();
  }

  void End(Cursor& cursor) {
    Split split = splits_.Remove(cursor);
    split.ended = true;
    if (round_) round_->OnEnded(split);
    enumerator_.last() ? table_->OnEnded(std::move(split)) : enumerator_.Return(std::move(split));
  }

  // Staged rows belong to a table's one split if that reads it again and again, and else to a split that has ended.
  Status GiveOut() {
    Millis of_ended_split = kMinTime;
    const bool has_split = table_->traits().versioning != Versioning::kNone && !splits_.empty();
    SplitOutput out(*this, has_split ? splits_.cursors().begin()->second.split.watermark : of_ended_split);
    return head_.Call([&] { return operator_->WakeUp(WallMillis(), out); });
  }

  Status Emit(const Batch& batch, Millis& split_watermark) {
    if (watermarks_) {
      const Millis others = std::min(splits_.LowestWatermark(SteadyMicros()), WatermarkLimit());
      WEIR_RETURN_IF_ERROR(watermarks_->Emit(batch, split_watermark, operator_->gives_out() ? kMinTime : others));
      highest_watermark_ = std::max(highest_watermark_, split_watermark);
    } else {
      WEIR_RETURN_IF_ERROR(head_.Process(0, batch));
    }
    if (drill_.CountRows(batch.size)) return Unavailable("the drill crashed this task in the middle of its input");
    expects_rows_ = true;
    last_rows_us_ = SteadyMicros();
    return OkStatus();
  }

  // `lowest` is that of its own splits. When no split holds time back, it goes as far as any has come.
  Status AdvanceTime(Millis lowest) {
    Millis watermark = std::min(lowest, enumerator_.WatermarkLimit());
    if (watermark == kMaxTime) watermark = std::max(highest_watermark_, enumerator_.highest_watermark());
    watermark = std::min(watermark, WatermarkLimit());
    // Receivers take a watermark as a sign of life.
    if (watermark > context_.watermark) said_idle_ = false;
    return head_.AdvanceTo(watermark);
  }

  [[nodiscard]] int64_t QuietUntilUs() const {
    return spec_.idle_timeout_ms() == 0 ? INT64_MAX : SaturatingAdd(last_rows_us_, spec_.idle_timeout_ms() * 1000);
  }

  [[nodiscard]] bool IsIdle(int64_t now) const {
    if (enumerator_.idle()) return true;
    return QuietUntilUs() <= now && enumerator_.WatermarkLimit() == kMaxTime && splits_.AreIdle(now);
  }

  [[nodiscard]] int64_t NextEventUs(int64_t now) const {
    // What the last rows have shown is published before a long rest.
    const bool has_news = last_rows_us_ > metrics_due_us_ - kMetricsIntervalUs;
    return std::min({splits_.NextEventUs(now), QuietUntilUs() > now ? QuietUntilUs() : INT64_MAX,
                     has_news ? metrics_due_us_ : INT64_MAX});
  }

  void PublishMetrics(int64_t now) {
    metrics_due_us_ = now + kMetricsIntervalUs;
    v1::OperatorMetrics metrics;
    if (table_->traits().bounded) splits_.DescribeWeights(metrics);
    if (watermarks_ && highest_watermark_ != kMinTime) metrics.set_leading_watermark(highest_watermark_);
    if (watermarks_ && !IsIdle(now) && !enumerator_.last() && splits_.empty()) BlameTable(now, metrics);
    if (watermarks_) splits_.DescribeLaggard(now, metrics);
    if (watermarks_) watermarks_->Describe(metrics);
    absent_fields_.Describe(metrics);
    head_.ReportSplits(std::move(metrics));
  }

  // Where no split is being read, time waits for the table to bring one.
  void BlameTable(int64_t now, v1::OperatorMetrics& metrics) const {
    if (enumerator_.complete() && enumerator_.WatermarkLimit() != kMaxTime) return;
    v1::OperatorMetrics::Laggard& laggard = *metrics.mutable_laggard();
    laggard.set_name(RepairUtf8(table_->traits().origin));
    if (context_.watermark != kMinTime) laggard.set_watermark(context_.watermark);
    laggard.set_quiet_ms(std::max<int64_t>((now - last_rows_us_) / 1000, 1));
  }

  Stage& head_;
  OperatorContext& context_;
  const v1::SourceSpec& spec_;
  AlignmentGroup::Member& alignment_;
  CrashDrill drill_;
  const std::unique_ptr<SourceTable> table_;
  SplitSchedule splits_;
  EnumeratorLink enumerator_;
  // Only in a backfill.
  std::optional<BackfillRound> round_;
  // The ids of the splits that are yet to be given back.
  std::deque<std::string> recalls_;
  std::unique_ptr<TableOperator> operator_;
  // Absent if the table has no watermark.
  std::optional<RowWatermarks> watermarks_;
  AbsentFieldList absent_fields_;

  // Of any of its splits so far.
  Millis highest_watermark_ = kMinTime;
  int64_t last_rows_us_ = SteadyMicros();
  int64_t metrics_due_us_ = 0;
  bool expects_rows_ = false;
  bool has_begun_ = false;
  bool said_idle_ = false;
  bool ended_ = false;
};

}  // namespace

StatusOr<std::unique_ptr<TaskInput>> MakeSourceInput(Stage& head, const SourceSetting& setting) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<SourceTable> table, SourceTable::Open(head));
  auto input = std::make_unique<SourceInput>(head, std::move(table), setting);
  WEIR_RETURN_IF_ERROR(input->Open(setting));
  return input;
}

}  // namespace weir
