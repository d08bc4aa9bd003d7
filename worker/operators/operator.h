// What an operator is to its task. It knows nothing of threads, sockets or files of checkpoints.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/connector/sink.h"
#include "common/data/batch.h"
#include "common/expr/evaluator.h"
#include "weir/v1/job_graph.pb.h"
#include "worker/operators/dropped_rows.h"
#include "worker/state/state_backend.h"

namespace weir {

class MemoryHolder;

// Where an operator's rows go. It is lent for one call of the operator. An error, such as Cancelled, comes from further
// down the chain, and the operator returns it at once.
class Output {
 public:
  virtual ~Output() = default;
  // Runs the rest of the chain, and waits while the next task is behind. So an operator with much
  // to say emits it a batch at a time, and holds only one. An empty batch is dropped.
  virtual Status Emit(const Batch& batch) = 0;
  // For an operator whose watermark also moves between those of its input. One that is no higher is dropped.
  virtual Status EmitWatermark(Millis /*watermark*/) { return OkStatus(); }
  // The rows so far make a whole table. Only for an operator whose edges are of the kind VERSIONS.
  virtual Status EmitVersionEnd() { return OkStatus(); }
};

// One subtask of a step of a job. Its task owns it, and makes every call from its one thread, so it needs no locks.
//
// All that must outlive a crash lies in OperatorContext::state, which the task captures between two calls, after
// Flush. It may spill there too, so no handle or view of state lasts from call to call.
//
// An error fails the task, and no call follows. The state may be left half changed, as the next attempt makes new
// operators from the last checkpoint. A long wait gives up when its thread is cancelled (see cancel.h).
//
// AdvanceTo, WakeUp and Finish may pause, so that long work does not hold up a checkpoint: see Turn.
class Operator {
 public:
  virtual ~Operator() = default;

  // `batch` is not empty, and is lent for the call. Its columns never change, so a copy of it may be kept.
  virtual Status Process(int input, const Batch& batch, Output& out) = 0;

  // No row with an event time at or before `watermark` is expected on any input. Emits what that
  // makes final. Watermarks only rise, and reach kMaxTime when all inputs have ended.
  virtual Status AdvanceTo(Millis /*watermark*/, Output& /*out*/) { return OkStatus(); }
  // The rows that have come over its edge of versions make a whole table. An operator that consults the table
  // switches to them, and any other passes the news on. Each attempt brings a first version, before Finish.
  virtual Status EndVersion(Output& out) { return out.EmitVersionEnd(); }

  // The watermark to pass on. Lower than the input's if rows with earlier times can still be emitted.
  virtual Millis OutputWatermark(Millis input_watermark) const { return input_watermark; }

  // The WallMillis() at which WakeUp should be called. Asked again after every call.
  virtual Millis NextWakeUp() const { return kMaxTime; }
  virtual Status WakeUp(Millis /*now*/, Output& /*out*/) { return OkStatus(); }

  // Emits the rows that it holds outside its state. Comes before each barrier, when the task has
  // nothing more to read, and at the buffer timeout.
  virtual Status Flush(Output& /*out*/) { return OkStatus(); }
  // Puts into its state what it keeps at hand between calls and cannot emit. Comes just before that is captured.
  virtual Status SaveState() { return OkStatus(); }
  // All inputs have ended, and AdvanceTo(kMaxTime) is done. Emits whatever is left. No checkpoint
  // holds the operator's keyed state after this.
  virtual Status Finish(Output& /*out*/) { return OkStatus(); }

  // For sinks; see SinkWriter.
  virtual StatusOr<std::vector<std::string>> Prepare(uint64_t /*checkpoint*/, bool /*last*/) {
    return std::vector<std::string>();
  }
  virtual Status Commit(uint64_t /*checkpoint*/) { return OkStatus(); }
  // See SubtaskState.owes_rows.
  virtual bool owes_rows() const { return false; }
};

// An object that the subtasks of one operator share within a worker, for one attempt. Thread-safe.
class SharedSlot {
 public:
  // REQUIRES: all callers ask for the same type.
  template <typename T>
  T& Get() {
    std::call_once(made_, [this] { object_ = std::make_shared<T>(); });
    return *static_cast<T*>(object_.get());
  }

 private:
  std::once_flag made_;
  std::shared_ptr<void> object_;
};

// The way to the attached client. For the task's thread.
class ResultChannel {
 public:
  virtual ~ResultChannel() = default;
  // Returns once the client has the rows, or the task is cancelled.
  virtual Status Deliver(uint64_t after_checkpoint, std::string batch) = 0;
};

// How long a call of AdvanceTo, WakeUp or Finish may keep its task's thread. Between the steps of long work, the
// operator asks ShouldPause. Once that is true it emits what it holds and returns, and its state alone must tell what
// is left to do. It is then called again, with the same time or a later one, before it gets any rows, and also after a
// restore from a checkpoint that was taken in between. Meanwhile its watermark is held back.
class Turn {
 public:
  // Never true in other calls. REQUIRES: this call has done some work, or it might never end.
  bool ShouldPause() { return paused_ = paused_ || SteadyMicros() >= ends_us_; }
  // Whether ShouldPause has been true in this call, so that its remaining work must be left.
  bool paused() const { return paused_; }

  // The rest is for the task. End gives whether the call has paused.
  void set_length_us(int64_t length_us) { length_us_ = length_us; }
  void Begin() { ends_us_ = SteadyMicros() + length_us_; }
  bool End() {
    ends_us_ = INT64_MAX;
    return std::exchange(paused_, false);
  }

 private:
  int64_t length_us_ = 20'000;
  int64_t ends_us_ = INT64_MAX;
  bool paused_ = false;
};

// Everything that an operator is made from. The task owns it, and it outlives the operator, as does all that it points
// to. For the task's thread, but for `wake` and `shared`.
struct OperatorContext {
  const v1::Operator& spec;
  // ROW types.
  std::vector<Type> input_types;
  Type output_type;
  // Already restored.
  StateBackend& state;
  // Whether the restore has given the stored rows other columns, so that their hashes are no longer what they were.
  bool rows_were_migrated = false;
  // For Keys.
  uint32_t key_group_count = 0;
  // Emit batches of about this many rows at most.
  size_t batch_rows = 0;
  EvalContext eval;
  // The latest input watermark, restored ones included. During AdvanceTo it is already the new one.
  Millis watermark = kMinTime;
  // The latest for which AdvanceTo has run to its end. It is lower only during that call, and while it is paused.
  Millis settled_watermark = kMinTime;
  Turn turn;
  DroppedRows dropped;
  // The rows in hand are those of a lookup's table that a restore sends again, so any bad ones are known.
  bool replays = false;
  SharedSlot* shared = nullptr;
  // What the operator's allocations count for. Null outside a worker.
  MemoryHolder* memory = nullptr;
  // Makes the task ask for NextWakeUp again.
  std::function<void()> wake;
  // Shows the text in the job's status and the log.
  std::function<void(std::string)> warn;
  // As in SinkContext.
  bool untried = false;

  // For sinks.
  std::string job_id;
  // The job's own.
  std::string checkpoint_dir;
  uint32_t attempt = 0;
  uint32_t subtask = 0;
  uint32_t parallelism = 1;
  uint64_t restored_checkpoint = 0;
  // What Prepare gave, in all subtasks. For a sink, only what its committer has handed back.
  std::vector<std::string> restored_items;
  // Set if the operator writes output. Waits until its committers have recovered, and gives those items.
  std::function<StatusOr<SinkItems>()> await_committers;
  ResultChannel* results = nullptr;

  [[nodiscard]] WriteRequest ForSink() const;

  // A job graph can come from any client, so factories check what it says before they use it.
  // These give InvalidArgument if there is no such input or column.
  StatusOr<Type> ColumnType(size_t input, uint32_t column) const;
  StatusOr<Type> ColumnsType(size_t input, std::span<const uint32_t> columns) const;
  // Also checks that it is a timestamp.
  Status CheckTimeColumn(size_t input, uint32_t column) const;
  // InvalidArgument unless the output's columns have exactly these types.
  Status CheckOutput(std::span<const Field> fields) const;
};

inline std::span<const uint32_t> SpanOf(const google::protobuf::RepeatedField<uint32_t>& columns) {
  return {columns.data(), static_cast<size_t>(columns.size())};
}

using OperatorOr = StatusOr<std::unique_ptr<Operator>>;

// Any operator that has inputs, ready to process rows. InvalidArgument for a malformed spec, and FailedPrecondition
// if the restored state does not fit it.
OperatorOr MakeOperator(OperatorContext& context);

// Compiles a filter, which may be null, and projections over a row of `input`. The result's type goes
// to `output`, if given.
StatusOr<std::unique_ptr<Evaluator>> CompileProtos(
    const v1::Expression* filter, const google::protobuf::RepeatedPtrField<v1::Expression>& projections,
    const Type& input, const EvalContext& context, Type* output = nullptr);

// The value of a timestamp column in milliseconds.
inline Millis MillisAt(const Column& column, size_t row) {
  if (column.layout() == Layout::kInt64) [[likely]]
    return FloorDiv(column.at<int64_t>(row), 1000);
  return static_cast<Millis>(FloorDiv(column.at<Int128>(row), 1'000'000));
}

// Replaces `times` with the column's values in milliseconds. InvalidArgument if one is NULL.
Status EventTimes(const Column& column, std::vector<Millis>& times);

}  // namespace weir
