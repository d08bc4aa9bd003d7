// One thread that runs one subtask of a chain of operators.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/executor.h"
#include "common/base/mutex.h"
#include "worker/task/read_pacer.h"
#include "worker/task/task_input.h"

namespace weir {

// Rows, barriers, timers and commands all reach the operators through one loop. A second thread, the writer, puts
// their state on disk, and a third, the uploader, answers checkpoints. The task owns its stages, and its deployment the
// channels between tasks.
//
// It reports `running` once it is restored, and then an `ack` or a `decline` for each barrier. After the end of its
// input it still takes barriers, until it is cancelled. Any error ends the loop, and is reported once as `failed`;
// the last completed checkpoint is untouched by it.
class Task {
 public:
  // `report` is called from the task's thread and from its uploader. `buffers` must outlive it.
  Task(v1::TaskId id, Millis buffer_timeout, BufferPool& buffers, std::function<void(v1::TaskEvent)> report);
  // REQUIRES: it was never started, or was cancelled.
  ~Task();

  // Setting up. Stages are added in the chain's order. `check` and `open_input` run on the task's
  // thread, before and after the stages are opened. `restore` may be null, and else must outlive the task.
  StateConfig BaseStateConfig();
  Stage& AddStage(uint32_t index, std::unique_ptr<StateBackend> state, OperatorContext context);
  Backpressure& backpressure() { return backpressure_; }
  using InputFactory = std::function<StatusOr<std::unique_ptr<TaskInput>>(Stage& head, InFlightLog replay)>;
  void Start(std::function<Status()> check, const v1::CheckpointMetadata* restore, InputFactory open_input);

  // The rest is thread-safe.
  void Wake();
  // Ignored unless the task has a source.
  void Trigger(const Barrier& barrier);
  // For a source. Orders and triggers take effect in the order of their calls, once the task runs.
  void Order(v1::ReaderOrders orders);
  void NotifyComplete(uint64_t checkpoint);
  // Ends the uploads of checkpoints up to this one, also of those whose barrier is yet to come. They get no answer.
  void NotifyAborted(uint64_t checkpoint);

  // Does not wait. The caller also fails the task's output channels, on which it may be waiting.
  void Cancel();
  void Join();
  void Report(v1::TaskMetrics& metrics) const;

 private:
  // What the task's thread takes at a barrier, and leaves to the uploader.
  struct Capture {
    // With a state for each stage, to which that stage's upload adds the files.
    v1::TaskEvent::CheckpointAck ack;
    std::vector<StateBackend::Upload> uploads;
    InFlightLog overtaken;
    // In SteadyMillis().
    Millis taken_at = 0;
  };

  void Post(std::function<Status()> command);
  Status Run(const v1::CheckpointMetadata* restore, const InputFactory& open_input);
  StatusOr<InFlightLog> OpenStages(const v1::CheckpointMetadata* restore);
  Status RunCommands();
  Status Proceed();
  Status Step();
  StatusOr<TaskInput::Progress> Read();
  StatusOr<TaskInput::Progress> Resume(Stage& paused);
  Status Rest(int64_t until_us);
  void AwaitWake(int64_t longest_us, Stopwatch& stopwatch);
  Status OnTrigger(const Barrier& barrier);
  Status Flush();
  Status Announce(const Element& element);
  Status Checkpoint(const Barrier& barrier, InFlightLog overtaken = {});
  // These run on the uploader.
  std::stop_token BeginUpload(uint64_t checkpoint);
  void Answer(Capture& capture);
  Status Upload(Capture& capture);
  Status Commit(uint64_t checkpoint);
  Millis NextWakeUp() const;
  void RequestCheckpoint();
  // The job need not wait for this task any more, though it may go on. Only the first call counts.
  void ReportCaughtUp();
  void ReportFinished();
  void Send(v1::TaskEvent event);

  const v1::TaskId id_;
  const int64_t buffer_timeout_us_;
  const int64_t debloat_target_us_;
  const std::function<void(v1::TaskEvent)> report_;
  const int64_t created_us_ = SteadyMicros();
  Stopwatch idle_;
  Backpressure backpressure_;
  std::stop_source cancel_;
  // No checkpoint will need what is being written.
  std::stop_source state_abandoned_;

  Mutex mutex_;
  std::condition_variable woken_;
  bool wake_pending_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::function<Status()>> commands_ ABSL_GUARDED_BY(mutex_);
  uint64_t aborted_up_to_ ABSL_GUARDED_BY(mutex_) = 0;
  // The checkpoint whose upload was begun last.
  uint64_t uploading_ ABSL_GUARDED_BY(mutex_) = 0;
  std::stop_source upload_stop_ ABSL_GUARDED_BY(mutex_);

  Executor writer_;
  Executor uploader_;
  std::vector<std::unique_ptr<Stage>> stages_;
  std::unique_ptr<TaskInput> input_;
  // For a source.
  std::optional<ReadPacer> pacer_;
  // The stage in which an error first appeared.
  const Stage* blame_ = nullptr;
  int64_t flushed_us_ = 0;
  uint64_t last_barrier_ = 0;
  bool input_ended_ = false;
  bool finished_ = false;
  // The last barrier has passed, so nothing more is read or emitted.
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace weir
