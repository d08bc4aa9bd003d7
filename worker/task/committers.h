// Runs the committers of an attempt's sinks and set-aside files. See common/connector/sink.h.
//
// Each runs on the worker of its operator's first subtask, so the coordinator needs no access to sinks, and they end
// with the attempt. That worker's tasks answer the coordinator through them. So no checkpoint completes before the one
// before it is committed, and a job does not end before its last commit, without the coordinator's waiting for anyone
// else.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/executor.h"
#include "common/base/mutex.h"
#include "common/connector/sink.h"
#include "weir/v1/worker.pb.h"

namespace weir {

// Thread-safe, and no call but Join waits. An error is reported as the failure of the operator's first task, and
// nothing is passed on after it.
class Committers {
 public:
  using Report = std::function<void(v1::TaskEvent)>;
  // An operator that it commits for, and the ways to the status of its first subtask.
  struct Writer {
    const v1::Operator* op;
    std::function<void(std::string)> warn;
    std::function<void(uint64_t)> count_refused;
  };

  // `plan` must outlive it. `report` is the way to the coordinator.
  Committers(const v1::Deploy& plan, std::vector<Writer> writers, const TimeZone& zone, Report report);
  ~Committers();

  // If `check` passes, recovers, and reports CommittersRecovered.
  void Start(std::function<Status()> check);
  // The tasks must hear of these two afterwards.
  void OnTrigger(uint64_t checkpoint, uint64_t last_completed);
  void OnComplete(v1::CheckpointComplete notice);
  // Reports a task's event. An answer to a checkpoint waits for the commits before it.
  void PassOn(v1::TaskEvent event);

  void Cancel() { cancel_.request_stop(); }
  void Join() { thread_.Drain(); }

 private:
  // A sink, or the set-aside files of an operator.
  struct Outlet {
    const v1::Operator* op;
    SinkContext context;
    std::unique_ptr<Sink> sink;
    // What its items begin with in a checkpoint.
    std::string_view tag;
    std::unique_ptr<Committer> committer = {};
    // These two have no tags.
    SinkItems given = {};
    Recovery left = {};
  };

  void Post(std::function<Status()> work);
  Status Recover();
  SinkContext ContextOf(const Writer& writer) const;
  Status AddOutlets(const Writer& writer);
  // Commits the LeftOutput among the operator's items.
  Status CommitLeftOutput(const Writer& writer) const;
  Status Commit(const v1::CheckpointComplete& notice);
  // Shares out the items of one operator among its outlets.
  void Give(const std::string& uid, const google::protobuf::RepeatedPtrField<std::string>& items);
  Status ForEachOutlet(const std::function<Status(Outlet&)>& work);
  void SendAcks();

  const v1::Deploy& plan_;
  const std::vector<Writer> writers_;
  const TimeZone zone_;
  const Report report_;
  std::stop_source cancel_;

  // These belong to `thread_`.
  std::vector<Outlet> outlets_;
  // The vertex to blame for a failure.
  uint32_t culprit_ = 0;
  uint64_t triggered_ = 0;
  uint64_t committed_ = 0;
  // A barrier from another worker can be faster than the coordinator's messages, and its answer then waits for them.
  std::vector<v1::TaskEvent> acks_;
  // Last, as its work uses the members above.
  Executor thread_;
};

// Where the tasks of any worker wait for the committers to recover. Thread-safe.
class RecoveryGate {
 public:
  // For the operators that it names.
  void Open(const v1::CommittersRecovered& recovered);
  // Gives what the operator's committers have handed back. Cancelled as soon as the caller is.
  StatusOr<SinkItems> Await(const std::string& uid);

 private:
  Mutex mutex_;
  std::condition_variable_any opened_;
  // By uid.
  std::map<std::string, SinkItems> handed_back_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
