#include "worker/task/source_input.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "common/connector/connector.h"
#include "common/data/type_proto.h"
#include "worker/task/crash_drill.h"

namespace weir {
namespace {

constexpr size_t kMostOpenReaders = 64;
// Enough to learn a split's watermark, and too few to weigh on state if it is far ahead.
constexpr size_t kSampleRows = 64;
constexpr int64_t kAlignmentPauseUs = 1000;

class SourceInput final : public TaskInput {
 public:
  SourceInput(OperatorContext& context, AlignmentGroup::Member& alignment, uint64_t crash_after_rows)
      : context_(context), spec_(context.spec.source()), alignment_(alignment), drill_(crash_after_rows) {}

  Status Open(const google::protobuf::RepeatedPtrField<v1::Split>& splits) {
    WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(spec_.table()));
    WEIR_ASSIGN_OR_RETURN(source_, MakeSource(table));
    WEIR_ASSIGN_OR_RETURN(request_.read_type, TypeFromProto(spec_.read_type()));
    request_.zone = context_.eval.zone;
    std::vector<Field> fields(request_.read_type.fields().begin(), request_.read_type.fields().end());
    for (const v1::Field& field : spec_.metadata()) {
      WEIR_ASSIGN_OR_RETURN(Type type, TypeFromProto(field.type()));
      fields.push_back(request_.metadata.emplace_back(Field{field.name(), std::move(type)}));
    }
    Type output;
    WEIR_ASSIGN_OR_RETURN(
        project_, CompileProtos(nullptr, spec_.projections(), Type::Row(std::move(fields)), context_.eval, &output));
    WEIR_RETURN_IF_ERROR(context_.CheckOutput(output.fields()));
    if (spec_.has_watermark()) WEIR_RETURN_IF_ERROR(CompileWatermark(output));
    for (const v1::Split& split : splits) {
      cursors_.push_back(
          {{split.id(), split.position(), split.weight(), split.has_watermark() ? split.watermark() : kMinTime}});
      MakeReady(cursors_.size() - 1);
    }
    return OkStatus();
  }

  StatusOr<Progress> Step(Stage& head) override {
    if (drill_.AsksForCheckpoint()) return Progress{Progress::Kind::kWantsCheckpoint};
    if (drill_.paused() || ended_) return Progress{Progress::Kind::kWaiting};
    const int64_t now = SteadyMicros();
    while (!waiting_.empty() && waiting_.begin()->first <= now)
      MakeReady(waiting_.extract(waiting_.begin()).value().second);
    if (ready_.empty() && waiting_.empty()) {
      ended_ = true;
      return Progress{Progress::Kind::kEnded};
    }
    const bool reads = !ready_.empty();
    if (reads && alignment_.MustPause()) return Progress{Progress::Kind::kWaiting, now + kAlignmentPauseUs};
    if (reads) WEIR_RETURN_IF_ERROR(Read(ready_.extract(ready_.begin()).value().second, head));

    const Millis watermark = LowestWatermark(now);
    if (watermark != kMaxTime) {
      idle_ = false;
      if (watermark_) WEIR_RETURN_IF_ERROR(head.AdvanceTo(watermark));
    } else if (ready_.empty() && !waiting_.empty() && !std::exchange(idle_, true)) {
      return Progress{Progress::Kind::kBecameIdle};
    }
    return reads ? Progress{} : Progress{Progress::Kind::kWaiting, NextEvent(now)};
  }

  void Snapshot(uint64_t checkpoint, v1::SubtaskState& state) override {
    drill_.OnBarrier(checkpoint);
    for (const Cursor& cursor : cursors_) {
      if (cursor.ended) continue;
      const Split split = cursor.reader ? cursor.reader->Remaining() : cursor.split;
      v1::Split& stored = *state.add_splits();
      stored.set_id(split.id);
      stored.set_position(split.position);
      stored.set_weight(split.weight);
      if (cursor.split.watermark != kMinTime) stored.set_watermark(cursor.split.watermark);
    }
  }

  void OnCheckpointComplete(uint64_t checkpoint) override { drill_.OnCheckpointComplete(checkpoint); }

 private:
  struct Cursor {
    // Its position is stale while there is a reader.
    Split split;
    std::unique_ptr<SplitReader> reader;
    // Since when it has had nothing to read. Waiting for backpressure comes before this, and so never counts.
    int64_t dry_since_us = INT64_MAX;
    bool ended = false;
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

  // The split that is furthest behind comes first. Without watermarks, splits that end are read one
  // after another, and endless ones in turn.
  void MakeReady(size_t index) {
    const int64_t turn = source_->bounded() ? 0 : next_turn_++;
    ready_.emplace(watermark_ ? cursors_[index].split.watermark : turn, index);
  }

  int64_t IdleAt(const Cursor& cursor) const {
    return spec_.idle_timeout_ms() == 0 ? INT64_MAX
                                        : SaturatingAdd(cursor.dry_since_us, spec_.idle_timeout_ms() * 1000);
  }

  // Of the splits that are queued and not idle. kMaxTime if there is none.
  Millis LowestWatermark(int64_t now) const {
    Millis lowest = ready_.empty() ? kMaxTime : cursors_[ready_.begin()->second].split.watermark;
    for (const auto& [ready_at, index] : waiting_) {
      if (IdleAt(cursors_[index]) > now) lowest = std::min(lowest, cursors_[index].split.watermark);
    }
    return lowest;
  }

  int64_t NextEvent(int64_t now) const {
    int64_t next = waiting_.begin()->first;
    for (const auto& [ready_at, index] : waiting_) {
      if (const int64_t idle_at = IdleAt(cursors_[index]); idle_at > now) next = std::min(next, idle_at);
    }
    return next;
  }

  Status OpenReader(size_t index) {
    std::erase_if(open_, [&](size_t other) { return cursors_[other].ended; });
    if (open_.size() == kMostOpenReaders) {
      const auto ahead =
          std::ranges::max_element(open_, {}, [&](size_t other) { return cursors_[other].split.watermark; });
      Cursor& closed = cursors_[*ahead];
      const Millis watermark = closed.split.watermark;
      closed.split = std::exchange(closed.reader, nullptr)->Remaining();
      closed.split.watermark = watermark;
      open_.erase(ahead);
    }
    WEIR_ASSIGN_OR_RETURN(cursors_[index].reader, source_->Open(cursors_[index].split, request_));
    open_.push_back(index);
    return OkStatus();
  }

  Status Read(size_t index, Stage& head) {
    Cursor& cursor = cursors_[index];
    if (!cursor.reader) WEIR_RETURN_IF_ERROR(OpenReader(index));
    const bool samples = watermark_ && cursor.split.watermark == kMinTime && cursors_.size() > 1;
    WEIR_ASSIGN_OR_RETURN(
        const ReadResult result,
        cursor.reader->Read(drill_.Limit(std::min(context_.batch_rows, samples ? kSampleRows : SIZE_MAX))));
    context_.dropped.bad += result.bad_rows;
    WEIR_ASSIGN_OR_RETURN(const Batch batch, result.batch.size > 0 ? project_->Evaluate(result.batch) : Batch{});
    WEIR_RETURN_IF_ERROR(watermark_ && batch.size > 0 ? EmitInEventTime(batch, cursor.split.watermark, head)
                                                      : head.Process(0, batch));
    if (drill_.CountRows(batch.size)) return Unavailable("the drill crashed this task in the middle of its input");

    if (batch.size > 0 || result.ready_at_us == 0) cursor.dry_since_us = INT64_MAX;
    if (result.ended) {
      cursor = {.ended = true};
    } else if (result.ready_at_us == 0) {
      MakeReady(index);
    } else {
      cursor.dry_since_us = std::min(cursor.dry_since_us, SteadyMicros());
      waiting_.emplace(result.ready_at_us, index);
    }
    if (watermark_) alignment_.Report(ready_.empty() ? kMaxTime : ready_.begin()->first, batch.size);
    return OkStatus();
  }

  // For a watermark after each row, the batch is cut only before the rows that can tell the difference.
  Status EmitInEventTime(const Batch& batch, Millis& split_watermark, Stage& head) {
    WEIR_RETURN_IF_ERROR(EventTimes(batch.column(spec_.time_column()), times_));
    WEIR_ASSIGN_OR_RETURN(const Batch marks, watermark_->Evaluate(batch));
    const Column& column = marks.column(0);
    const Millis others = LowestWatermark(SteadyMicros());
    size_t first = 0;
    for (size_t row = 0; row < batch.size; ++row) {
      if (spec_.watermark_on_event() && row > first && times_[row] <= std::min(split_watermark, others)) {
        WEIR_RETURN_IF_ERROR(head.Process(0, batch.Slice(first, row - first)));
        WEIR_RETURN_IF_ERROR(head.AdvanceTo(std::min(split_watermark, others)));
        first = row;
      }
      if (!column.IsNull(row)) split_watermark = std::max(split_watermark, MillisAt(column, row));
    }
    return head.Process(0, batch.Slice(first, batch.size - first));
  }

  OperatorContext& context_;
  const v1::SourceSpec& spec_;
  AlignmentGroup::Member& alignment_;
  CrashDrill drill_;
  std::unique_ptr<Source> source_;
  ReadRequest request_;
  std::unique_ptr<Evaluator> project_;
  // Null if the table has none.
  std::unique_ptr<Evaluator> watermark_;
  std::vector<Cursor> cursors_;
  // Indexes of cursors: by their place in line, by when they have more to read, and those with a reader.
  std::set<std::pair<int64_t, size_t>> ready_;
  std::set<std::pair<int64_t, size_t>> waiting_;
  std::vector<size_t> open_;
  int64_t next_turn_ = 0;
  bool idle_ = false;
  bool ended_ = false;
  std::vector<Millis> times_;
};

}  // namespace

StatusOr<std::unique_ptr<TaskInput>> MakeSourceInput(OperatorContext& context,
                                                     const google::protobuf::RepeatedPtrField<v1::Split>& splits,
                                                     AlignmentGroup::Member& alignment, uint64_t crash_after_rows) {
  auto input = std::make_unique<SourceInput>(context, alignment, crash_after_rows);
  WEIR_RETURN_IF_ERROR(input->Open(splits));
  return input;
}

}  // namespace weir
