#include "worker/source/source_input.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "common/base/utf8.h"
#include "worker/operators/rows/change_times.h"
#include "worker/operators/versions/table_operator.h"
#include "worker/source/crash_drill.h"
#include "worker/source/source_calls.h"
#include "worker/source/source_table.h"

namespace weir {
namespace {

// Enough to learn a split's watermark, and too few to weigh on state if it is far ahead.
constexpr size_t kSampleRows = 64;
constexpr int64_t kAlignmentPauseUs = 1000;
constexpr int64_t kReportIntervalUs = 100'000;
// A smaller lag may be only the markers of transactions, which are not worth a wait.
constexpr uint64_t kBacklogRows = 1000;

using Pace = ReadResult::Pace;

class SourceInput final : public TaskInput {
 public:
  SourceInput(Stage& head, WatermarkNeed need, AlignmentGroup::Member& alignment, uint64_t crash_after_rows)
      : context_(head.context()),
        spec_(context_.spec.source()),
        need_(need),
        alignment_(alignment),
        drill_(crash_after_rows),
        table_(head) {}

  Status Open(const google::protobuf::RepeatedPtrField<v1::Split>& splits) {
    WEIR_RETURN_IF_ERROR(table_.Open());
    WEIR_ASSIGN_OR_RETURN(operator_, TableOperator::Make(context_, table_.source().versioning()));
    if (spec_.has_watermark()) WEIR_RETURN_IF_ERROR(CompileWatermark(operator_->output_type()));
    for (const v1::Split& split : splits)
      Add({split.id(), split.position(), split.weight(), split.has_watermark() ? split.watermark() : kMinTime});
    return OkStatus();
  }

  StatusOr<Progress> Step(Stage& head) override {
    if (expects_rows_ && !std::exchange(has_begun_, true)) return Progress{Progress::Kind::kBegan};
    if (drill_.AsksForCheckpoint()) return Progress{Progress::Kind::kWantsCheckpoint};
    if (drill_.paused() || ended_) return Progress{Progress::Kind::kWaiting};
    const int64_t now = SteadyMicros();
    WakeUpTo(now);
    for (const size_t number : calls_.Take()) Wake(number);
    if (now >= report_at_us_ || cursors_.empty()) ReportSplits(now, head);
    const bool gives_out = operator_->gives_out();
    if (cursors_.empty() && !gives_out) {
      WEIR_RETURN_IF_ERROR(operator_->EndVersion(head));
      ended_ = true;
      return Progress{Progress::Kind::kEnded};
    }
    const bool reads = gives_out || !ready_.empty();
    if (gives_out) {
      WEIR_RETURN_IF_ERROR(GiveOut(head));
    } else if (reads) {
      if (MustPause()) return Progress{Progress::Kind::kWaiting, now + kAlignmentPauseUs};
      WEIR_RETURN_IF_ERROR(Read(ready_.extract(ready_.begin()).value().second, head));
    }
    if (operator_->gives_out()) return Progress{};

    if (operator_->owes_version_end() && HasCaughtUp()) WEIR_RETURN_IF_ERROR(operator_->EndVersion(head));
    const Millis watermark = LowestWatermark(now);
    if (watermark_ && !cursors_.empty())
      WEIR_RETURN_IF_ERROR(head.AdvanceTo(watermark != kMaxTime ? watermark : highest_watermark_));
    if (!IsIdle(now)) {
      idle_ = false;
    } else if (!std::exchange(idle_, true)) {
      return Progress{Progress::Kind::kBecameIdle};
    }
    return reads ? Progress{} : Progress{Progress::Kind::kWaiting, NextEvent(now)};
  }

  void Snapshot(uint64_t checkpoint, v1::SubtaskState& state) override {
    drill_.OnBarrier(checkpoint);
    std::vector<Split> splits;
    for (const auto& [number, cursor] : cursors_) {
      const Split& split = splits.emplace_back(cursor.reader ? cursor.reader->Remaining() : cursor.split);
      v1::Split& stored = *state.add_splits();
      stored.set_id(split.id);
      stored.set_position(split.position);
      stored.set_weight(split.weight);
      if (cursor.split.watermark != kMinTime) stored.set_watermark(cursor.split.watermark);
    }
    table_.OnBarrier(checkpoint, std::move(splits));
  }

  void OnCheckpointComplete(uint64_t checkpoint) override {
    drill_.OnCheckpointComplete(checkpoint);
    table_.OnCheckpointComplete(checkpoint);
  }

 private:
  struct Cursor {
    // Its position is stale while there is a reader.
    Split split;
    std::unique_ptr<SplitReader> reader;
    // Since when it has had nothing to read. Waiting for backpressure comes before this, and so never counts.
    int64_t dry_since_us = INT64_MAX;
    // Its place in waiting_.
    int64_t ready_at_us = 0;
    uint64_t lag = 0;
    Pace pace = Pace::kSteady;
    // Whether it has ever read all that there was.
    bool caught_up = false;
    bool discovers = false;

    [[nodiscard]] bool passive() const { return pace == Pace::kPassive || pace == Pace::kVacant; }
  };

  // Takes what the table's operator makes of one split's rows.
  class SplitOutput final : public Output {
   public:
    SplitOutput(SourceInput& input, Stage& head, Millis& split_watermark)
        : input_(input), head_(head), split_watermark_(split_watermark) {}
    Status Emit(const Batch& batch) override { return input_.Emit(batch, split_watermark_, head_); }
    Status EmitVersionEnd() override { return head_.EmitVersionEnd(); }

   private:
    SourceInput& input_;
    Stage& head_;
    Millis& split_watermark_;
  };

  Status CompileWatermark(const Type& output) {
    google::protobuf::RepeatedPtrField<v1::Expression> expressions;
    *expressions.Add() = spec_.watermark();
    Type result;
    WEIR_ASSIGN_OR_RETURN(watermark_, CompileProtos(nullptr, expressions, output, context_.eval, &result));
    if (spec_.time_column() >= output.fields().size() || !output.child(spec_.time_column()).is_timestamp() ||
        !result.child(0).is_timestamp()) {
      return InvalidArgument("malformed job graph: a watermark and its column must be timestamps");
    }
    return OkStatus();
  }

  void Add(Split split) {
    ids_.insert(split.id);
    first_weight_ += split.weight;
    weight_ += split.weight;
    highest_watermark_ = std::max(highest_watermark_, split.watermark);
    cursors_[next_number_] = {std::move(split)};
    MakeReady(next_number_++);
  }

  // The split that is furthest behind comes first. Without watermarks, splits that end are read one
  // after another, and endless ones in turn.
  void MakeReady(size_t number) {
    const int64_t turn = table_.source().bounded() ? 0 : next_turn_++;
    ready_.emplace(watermark_ ? cursors_.at(number).split.watermark : turn, number);
  }

  void WakeUpTo(int64_t until_us) {
    while (!waiting_.empty() && waiting_.begin()->first <= until_us)
      MakeReady(waiting_.extract(waiting_.begin()).value().second);
  }

  void Wake(size_t number) {
    const auto cursor = cursors_.find(number);
    if (cursor != cursors_.end() && waiting_.erase({cursor->second.ready_at_us, number}) > 0) MakeReady(number);
  }

  // The lowest watermark of the splits that have rows at hand, or many on their way. kMaxTime if there is none.
  [[nodiscard]] Millis BusyWatermark() const {
    Millis lowest = ready_.empty() ? kMaxTime : ready_.begin()->first;
    for (const auto& [ready_at, number] : waiting_) {
      const Cursor& cursor = cursors_.at(number);
      if (cursor.lag > kBacklogRows) lowest = std::min(lowest, cursor.split.watermark);
    }
    return lowest;
  }

  // REQUIRES: a split is ready.
  bool MustPause() {
    if (alignment_.MustPause()) return true;
    return watermark_ && alignment_.matters() && BusyWatermark() < ready_.begin()->first;
  }

  [[nodiscard]] bool HasCaughtUp() const {
    const auto caught_up = [&](const auto& entry) { return cursors_.at(entry.second).caught_up; };
    return ready_.empty() && incomplete_.empty() && std::ranges::all_of(waiting_, caught_up);
  }

  // A passive split counts as busy whenever another is, since it may be what brings them.
  [[nodiscard]] int64_t IdleAt(const Cursor& cursor) const {
    if (cursor.pace == Pace::kVacant) return 0;
    if (spec_.idle_timeout_ms() == 0) return INT64_MAX;
    return SaturatingAdd(cursor.passive() ? last_rows_us_ : cursor.dry_since_us, spec_.idle_timeout_ms() * 1000);
  }

  [[nodiscard]] bool IsIdle(int64_t now) const {
    const auto timed_out = [&](const auto& entry) { return IdleAt(cursors_.at(entry.second)) <= now; };
    return ready_.empty() && incomplete_.empty() && !waiting_.empty() && std::ranges::all_of(waiting_, timed_out);
  }

  // kMaxTime if no split holds time back.
  [[nodiscard]] Millis LowestWatermark(int64_t now) const {
    if (!incomplete_.empty() || operator_->gives_out()) return kMinTime;
    Millis lowest = ready_.empty() ? kMaxTime : cursors_.at(ready_.begin()->second).split.watermark;
    for (const auto& [ready_at, number] : waiting_) {
      const Cursor& cursor = cursors_.at(number);
      if (!cursor.passive() && IdleAt(cursor) > now) lowest = std::min(lowest, cursor.split.watermark);
    }
    return lowest;
  }

  void ReportSplits(int64_t now, Stage& head) {
    report_at_us_ = now + kReportIntervalUs;
    v1::OperatorMetrics metrics;
    if (table_.source().bounded()) {
      uint64_t left = weight_;
      for (const size_t number : open_)
        left += cursors_.at(number).reader->Remaining().weight - cursors_.at(number).split.weight;
      metrics.set_input_weight(std::max<uint64_t>(first_weight_, 1));
      metrics.set_input_weight_left(left);
    }
    if (watermark_ && highest_watermark_ != kMinTime) metrics.set_leading_watermark(highest_watermark_);
    if (watermark_ && !cursors_.empty()) DescribeLaggard(now, metrics);
    head.ReportSplits(std::move(metrics));
  }

  // Where only a passive split is left, such as the watch on a directory, time waits for that to bring others.
  void DescribeLaggard(int64_t now, v1::OperatorMetrics& metrics) const {
    const auto rank = [&](const auto& entry) {
      return std::tuple(IdleAt(entry.second) <= now, entry.second.passive(), entry.second.split.watermark);
    };
    const Cursor& cursor = std::ranges::min_element(cursors_, {}, rank)->second;
    if (idle_ || IdleAt(cursor) <= now) return;
    const Millis watermark = cursor.passive() ? context_.watermark : cursor.split.watermark;
    const int64_t quiet_since = cursor.passive() ? last_rows_us_ : cursor.dry_since_us;
    v1::OperatorMetrics::Laggard& laggard = *metrics.mutable_laggard();
    laggard.set_name(RepairUtf8(table_.source().NameOf(cursor.split)));
    if (watermark != kMinTime) laggard.set_watermark(watermark);
    if (quiet_since < now) laggard.set_quiet_ms((now - quiet_since) / 1000);
  }

  [[nodiscard]] int64_t NextEvent(int64_t now) const {
    int64_t next = waiting_.begin()->first;
    for (const auto& [ready_at, number] : waiting_) {
      if (const int64_t idle_at = IdleAt(cursors_.at(number)); idle_at > now) next = std::min(next, idle_at);
    }
    return next;
  }

  Status OpenReader(size_t number) {
    if (open_.size() == table_.source().most_open_readers()) {
      // A reader that discovers splits remembers more than its position.
      const auto ahead = std::ranges::max_element(open_, {}, [&](size_t other) {
        return std::pair(!cursors_.at(other).discovers, cursors_.at(other).split.watermark);
      });
      Cursor& closed = cursors_.at(*ahead);
      const Millis watermark = closed.split.watermark;
      weight_ -= closed.split.weight;
      closed.split = std::exchange(closed.reader, nullptr)->Remaining();
      weight_ += closed.split.weight;
      closed.split.watermark = watermark;
      open_.erase(ahead);
    }
    Cursor& cursor = cursors_.at(number);
    WEIR_ASSIGN_OR_RETURN(cursor.reader, table_.OpenSplit(cursor.split));
    cursor.reader->WakeWith([this, number] {
      calls_.Add(number);
      context_.wake();
    });
    open_.insert(number);
    return OkStatus();
  }

  Status Read(size_t number, Stage& head) {
    Cursor& cursor = cursors_.at(number);
    if (!cursor.reader) WEIR_RETURN_IF_ERROR(OpenReader(number));
    const bool samples =
        watermark_ && cursor.split.watermark == kMinTime && cursors_.size() > 1 && !operator_->takes_in();
    WEIR_ASSIGN_OR_RETURN(
        ReadResult result,
        cursor.reader->Read(drill_.Limit(std::min(context_.batch_rows, samples ? kSampleRows : SIZE_MAX))));
    cursor.pace = result.pace;
    expects_rows_ |= result.batch.size > 0 || (result.pace != Pace::kIncomplete && result.pace != Pace::kVacant);
    if (result.resets_watermark) cursor.split.watermark = kMinTime;
    cursor.caught_up |= result.pace != Pace::kBehind || (result.batch.size > 0 && result.lag == 0);
    cursor.discovers |= !result.discovered.empty();
    incomplete_.erase(number);
    if (result.pace == Pace::kIncomplete) incomplete_.insert(number);
    for (const std::string& warning : result.warnings) head.Warn(RepairUtf8(warning));
    SplitOutput out(*this, head, cursor.split.watermark);
    WEIR_RETURN_IF_ERROR(head.Call([&] { return operator_->Take(result, out); }));
    WEIR_RETURN_IF_ERROR(table_.KeepUp(*cursor.reader, result, cursor.lag));
    Discover(result.discovered);
    Requeue(number, result, result.batch.size > 0);
    if (watermark_) alignment_.Report(BusyWatermark(), result.batch.size);
    return OkStatus();
  }

  // Staged rows belong to a table's one split if that reads it again and again, and else to a split that has ended.
  Status GiveOut(Stage& head) {
    Millis of_ended_split = kMinTime;
    const bool has_split = table_.source().versioning() != Versioning::kNone && !cursors_.empty();
    SplitOutput out(*this, head, has_split ? cursors_.begin()->second.split.watermark : of_ended_split);
    return head.Call([&] { return operator_->WakeUp(WallMillis(), out); });
  }

  Status Emit(const Batch& batch, Millis& split_watermark, Stage& head) {
    WEIR_RETURN_IF_ERROR(watermark_ ? EmitInEventTime(batch, split_watermark, head) : head.Process(0, batch));
    if (drill_.CountRows(batch.size)) return Unavailable("the drill crashed this task in the middle of its input");
    expects_rows_ = true;
    last_rows_us_ = SteadyMicros();
    return OkStatus();
  }

  void Discover(std::vector<Split>& splits) {
    std::erase_if(splits, [&](const Split& split) { return ids_.contains(split.id); });
    // What was written to the old splits came before the new ones.
    if (!splits.empty()) WakeUpTo(INT64_MAX);
    for (Split& split : splits) Add(std::move(split));
  }

  void Requeue(size_t number, const ReadResult& result, bool had_rows) {
    Cursor& cursor = cursors_.at(number);
    if (had_rows || result.ready_at_us == 0) cursor.dry_since_us = INT64_MAX;
    if (result.ended) {
      table_.OnEnded(*cursor.reader);
      ids_.erase(cursor.split.id);
      weight_ -= cursor.split.weight;
      open_.erase(number);
      cursors_.erase(number);
    } else if (result.ready_at_us == 0) {
      MakeReady(number);
    } else {
      cursor.dry_since_us = result.pace == Pace::kBehind ? INT64_MAX : std::min(cursor.dry_since_us, SteadyMicros());
      cursor.ready_at_us = result.ready_at_us;
      waiting_.emplace(result.ready_at_us, number);
    }
  }

  // For a watermark after each row, the batch is cut only before the rows that can tell the difference.
  Status EmitInEventTime(const Batch& batch, Millis& split_watermark, Stage& head) {
    WEIR_RETURN_IF_ERROR(ChangeTimes(batch, spec_.time_column(), times_));
    WEIR_ASSIGN_OR_RETURN(const Batch marks, watermark_->Evaluate(batch));
    const Column& column = marks.column(0);
    const Millis others = LowestWatermark(SteadyMicros());
    const bool exact = spec_.watermark_on_event() && need_.step != 0;
    Millis news = exact ? need_.NextAfter(context_.watermark) : kMaxTime;
    Millis own = split_watermark;
    size_t first = 0;
    for (size_t row = 0; row < batch.size; ++row) {
      if (const Millis watermark = std::min(own, others);
          watermark >= news && exact && CanTell(batch, row, watermark)) {
        WEIR_RETURN_IF_ERROR(head.Process(0, batch.Slice(first, row - first)));
        WEIR_RETURN_IF_ERROR(head.AdvanceTo(watermark));
        news = need_.NextAfter(watermark);
        first = row;
      }
      // The halves of an update meet the same watermark.
      if (!column.IsNull(row) && batch.change(row) != Change::kUpdateBefore) own = std::max(own, MillisAt(column, row));
    }
    split_watermark = own;
    highest_watermark_ = std::max(highest_watermark_, own);
    return head.Process(0, batch.Slice(first, batch.size - first));
  }

  // Whether the row must be told of a watermark that is news. The first half of an update asks for the second.
  [[nodiscard]] bool CanTell(const Batch& batch, size_t row, Millis watermark) const {
    if (need_.for_all_rows) return true;
    const Millis time = times_[batch.change(row) == Change::kUpdateBefore && row + 1 < batch.size ? row + 1 : row];
    return time <= watermark && need_.NextAfter(SaturatingAdd(time, -1)) <= watermark;
  }

  OperatorContext& context_;
  const v1::SourceSpec& spec_;
  const WatermarkNeed need_;
  AlignmentGroup::Member& alignment_;
  CrashDrill drill_;
  SourceTable table_;
  std::unique_ptr<TableOperator> operator_;
  // Null if the table has none.
  std::unique_ptr<Evaluator> watermark_;

  // It outlives the readers, which call it.
  SourceCalls calls_;
  // The splits that have not ended, numbered as they came, and their ids.
  std::map<size_t, Cursor> cursors_;
  size_t next_number_ = 0;
  std::set<std::string> ids_;
  // Numbers of cursors: by their place in line, by when they have more to read, with a reader, and incomplete.
  std::set<std::pair<int64_t, size_t>> ready_;
  std::set<std::pair<int64_t, size_t>> waiting_;
  std::set<size_t> open_;
  std::set<size_t> incomplete_;
  int64_t next_turn_ = 0;
  // Of all splits as they came, and of those in cursors_ as they are stored there.
  uint64_t first_weight_ = 0;
  uint64_t weight_ = 0;
  int64_t report_at_us_ = 0;

  // Of any split so far. Time goes there when none holds it back.
  Millis highest_watermark_ = kMinTime;
  int64_t last_rows_us_ = SteadyMicros();
  bool expects_rows_ = false;
  bool has_begun_ = false;
  bool idle_ = false;
  bool ended_ = false;
  std::vector<Millis> times_;
};

}  // namespace

StatusOr<std::unique_ptr<TaskInput>> MakeSourceInput(Stage& head,
                                                     const google::protobuf::RepeatedPtrField<v1::Split>& splits,
                                                     WatermarkNeed need, AlignmentGroup::Member& alignment,
                                                     uint64_t crash_after_rows) {
  auto input = std::make_unique<SourceInput>(head, need, alignment, crash_after_rows);
  WEIR_RETURN_IF_ERROR(input->Open(splits));
  return input;
}

}  // namespace weir
