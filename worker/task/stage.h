// One operator in a task's chain.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/mutex.h"
#include "common/plugin/crash_guard.h"
#include "common/plugin/status_error.h"
#include "weir/v1/worker.pb.h"
#include "worker/memory/memory_account.h"
#include "worker/operators/changes/retraction_check.h"
#include "worker/operators/operator.h"
#include "worker/task/meters.h"
#include "worker/task/router.h"
#include "worker/task/set_aside_files.h"

namespace weir {

// Calls its operator, and is that operator's output: what it emits goes to the stages and routers that
// follow. It owns the operator, its state and its routers. The stage of a source or of constants has no operator, and
// emits what the task's input gives it. For the task's thread, but for Report. After an error it is only destroyed.
class Stage final : public Output {
 public:
  // `context.state` is `state`. `blame` is set to the first stage in which an error appears.
  Stage(uint32_t index, std::unique_ptr<StateBackend> state, OperatorContext context, const Stage*& blame);

  void AddSuccessor(Stage* stage) { successors_.push_back(stage); }
  void AddRouter(std::unique_ptr<Router> router) { routers_.push_back(std::move(router)); }
  OperatorContext& context() { return context_; }
  const std::string& name() const { return context_.spec.name(); }
  // Whether it had ended in the checkpoint that was restored.
  bool was_finished() const { return was_finished_; }
  bool ended() const { return ended_; }
  bool has_emitted_version() const { return emitted_version_ != 0; }
  // Whether a checkpoint must hold its state.
  bool needs_state() const { return keeps_state_ || !(ended_ || was_finished_); }
  // Whether its operator has work left from a call that paused: see Turn. Rows that come make it do all that first.
  bool paused() const { return advancing() || waking_at_ || (ending_ && !ended_); }
  bool ending() const { return ending_; }
  // The last that is paused, of this stage and those that follow. Null if there is none.
  Stage* FindPaused();
  // Whether some of its state, or of those that follow, is only on disk.
  bool reads_disk() const {
    return !state_->is_all_in_memory() || std::ranges::any_of(successors_, &Stage::reads_disk);
  }
  uint64_t rows_in() const { return in_.rows(); }
  // The mean of the last rows that it has emitted, and a guess before those. Never zero.
  size_t row_bytes() const { return row_bytes_; }
  Stopwatch& stopwatch() { return stopwatch_; }

  // Shows the text in the job's status and the log.
  void Warn(std::string text);
  // For a sink: rows that its committer has set aside. As with Warn, any thread may call it.
  void CountRefused(uint64_t rows) { refused_at_commit_ += rows; }
  // For a source: the rows that wait to be read now, and more rows that it has skipped to catch up.
  void ReportLag(uint64_t rows) { lag_rows_ = static_cast<int64_t>(std::min<uint64_t>(rows, INT64_MAX)); }
  void CountShed(uint64_t rows) { shed_rows_ += rows; }
  // For a source: the fields of its metrics that concern its splits.
  void ReportSplits(v1::OperatorMetrics splits);
  // For a source subtask that has no splits: its watermark is stale, as are those of the stages that follow.
  void HideWatermark(bool hidden);
  const Suspect& suspect() const { return suspect_; }

  // Restores the state, if `checkpoint` is not null, and makes the operator. `replays` says that the task
  // begins with what an unaligned checkpoint overtook.
  Status Open(const v1::CheckpointMetadata* checkpoint, bool replays);

  // Rows that share large values cost little until they are copied, so this cuts a batch of them into parts.
  Status Emit(const Batch& batch) override;
  Status EmitWatermark(Millis watermark) override;
  Status EmitVersionEnd() override;
  // These go on through the stages that follow.
  Status Process(int input, const Batch& batch);
  Status AdvanceTo(Millis watermark);
  Status EndVersion(uint64_t version);
  Status End();

  // These concern this stage alone, so the task calls them in the chain's order.
  Millis NextWakeUp() const { return operator_ && !ended_ ? operator_->NextWakeUp() : kMaxTime; }
  Status WakeUp(Millis now);
  // Gives the operator another turn. REQUIRES: it is paused.
  Status Resume();
  Status Flush();
  // REQUIRES: it is flushed.
  void Announce(const Element& element);
  Status Commit(uint64_t checkpoint);
  // Describes the state as it is now. The result adds the files, on the task's writer.
  StatusOr<StateBackend::Upload> Snapshot(const Barrier& barrier, v1::SubtaskState& state);

  // The error for a std::bad_alloc.
  Status OutOfMemory() const;
  void Report(v1::OperatorMetrics& metrics) const;

  // Runs work that uses the stage's state, and lays its time, its memory, its error or its crash to this stage.
  // Afterwards the state may spill, and rows that were set aside are written.
  template <typename Function>
  Status Call(const Function& function) {
    const CrashScope scope(&suspect_);
    const Stopwatch::Lap lap(stopwatch_);
    const HeapShare::Scope heap(context_.memory);
    try {
      return Settle(function());
    } catch (const std::bad_alloc&) {
      return Settle(OutOfMemory());
    } catch (const StatusError& error) {
      return Settle(error.status);
    }
  }

 private:
  bool advancing() const { return context_.settled_watermark < context_.watermark; }
  // As Call, for a call that may pause. Gives whether it has.
  template <typename Function>
  StatusOr<bool> CallForTurn(const Function& function);
  Status Advance(Millis watermark);
  Status CatchUp();
  Status Settle(const Status& status);
  Status SettleMemory() const { return context_.memory != nullptr ? context_.memory->Settle() : OkStatus(); }
  Status EmitInParts(const Batch& batch);
  Status PassOn(const Batch& batch);
  Status FlushRouters();
  Status Restore(const v1::CheckpointMetadata& checkpoint, bool replays);

  const uint32_t index_;
  std::unique_ptr<StateBackend> state_;
  OperatorContext context_;
  const Suspect suspect_;
  const Stage*& blame_;
  std::unique_ptr<Operator> operator_;
  // Null unless dropped rows are kept.
  std::unique_ptr<SetAsideFiles> set_aside_;
  std::optional<RetractionCheck> retractions_;
  std::vector<Stage*> successors_;
  std::vector<std::unique_ptr<Router>> routers_;
  size_t row_bytes_ = 1024;
  Millis passed_watermark_ = kMinTime;
  // The last that ended in its input, and in its output. See Element::version.
  uint64_t version_ = 0;
  uint64_t emitted_version_ = 0;
  bool was_finished_ = false;
  // End has been called, and has done all its work.
  bool ending_ = false;
  bool ended_ = false;
  // The time of a WakeUp that has paused.
  std::optional<Millis> waking_at_;
  const bool keeps_state_;
  // It has taken its last snapshot, so its state is not looked after any more.
  bool stopped_ = false;

  Stopwatch stopwatch_;
  FlowMeter in_;
  FlowMeter out_;
  KeySampler keys_;
  std::atomic<uint64_t> late_rows_ = 0;
  std::atomic<uint64_t> bad_rows_ = 0;
  std::atomic<uint64_t> unmatched_late_rows_ = 0;
  std::atomic<uint64_t> bad_fields_ = 0;
  std::atomic<uint64_t> refused_at_commit_ = 0;
  std::atomic<uint64_t> shed_rows_ = 0;
  // Negative while it is unknown.
  std::atomic<int64_t> lag_rows_ = -1;
  std::atomic<Millis> shown_watermark_ = kMinTime;
  std::atomic<bool> watermark_hidden_ = false;
  // Guards what follows.
  mutable Mutex report_mutex_;
  std::deque<v1::Warning> warnings_ ABSL_GUARDED_BY(report_mutex_);
  v1::OperatorMetrics splits_ ABSL_GUARDED_BY(report_mutex_);
  Millis splits_reported_at_ ABSL_GUARDED_BY(report_mutex_) = 0;
};

}  // namespace weir
