// Gives the state machines their lock, their clock and their storage threads.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "common/base/executor.h"
#include "common/base/mutex.h"
#include "coordinator/checkpoint/job_storage.h"
#include "coordinator/cluster/cluster.h"
#include "coordinator/server/awake_clock.h"
#include "coordinator/server/mandate.h"
#include "coordinator/sources/enumerator_threads.h"

namespace weir {

// The stream to one worker. Its methods are called under the shell's lock, so they must not block.
class WorkerLink {
 public:
  virtual ~WorkerLink() = default;
  virtual void Send(SendToWorker message) = 0;
  virtual void Close() = 0;
};

// Thread-safe. No storage or socket is waited for under its lock.
class Shell {
 public:
  // Holds the shell's lock, and gives access to all that it guards.
  class Access {
   public:
    explicit Access(Shell& shell) : shell_(shell), lock_(shell.mutex_) {}

    Cluster& cluster() ABSL_NO_THREAD_SAFETY_ANALYSIS { return shell_.cluster_; }
    // By worker id. The shell removes a link when it closes it.
    std::map<std::string, WorkerLink*>& links() ABSL_NO_THREAD_SAFETY_ANALYSIS { return shell_.links_; }
    Millis Now() ABSL_NO_THREAD_SAFETY_ANALYSIS { return shell_.clock_.Read(SteadyMillis()); }

    // Runs `event`, starts its actions, and wakes those who wait. Unavailable, with nothing done,
    // once the shell is closed or its mandate has run out.
    Status Apply(const std::function<Status(Step&)>& event);
    // Wakes those who wait, after a change that was not made through Apply.
    void Notify() { shell_.changed_.notify_all(); }
    // Gives up the lock until `done`. Fails if the shell closes, or if `abandoned`, which is asked every second.
    Status Await(const std::function<bool()>& done, const std::function<bool()>& abandoned);

   private:
    friend class Shell;

    Shell& shell_;
    std::unique_lock<std::mutex> lock_;
  };

  Shell(const ClusterConfig& config, JobStorage storage, Mandate mandate);
  // Waits for storage requests that have been made.
  ~Shell();

  // For reading, without the lock.
  const JobStorage& storage() const { return storage_; }

  // Freezes the state machines, so that the workers' leaving fails no job, and ends all waits.
  void Close();

 private:
  void Perform(Action action) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CancelOvertaken() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  StorageResult RunUntilOvertaken(const StorageRequest& request);
  void Store(const StorageRequest& request);
  void OnEnumerated(const EnumeratorTurn& turn, const StatusOr<Handout>& handout);
  void KeepTime();

  const JobStorage storage_;
  const Mandate mandate_;
  Mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable timer_wake_;
  Cluster cluster_ ABSL_GUARDED_BY(mutex_);
  AwakeClock clock_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, WorkerLink*> links_ ABSL_GUARDED_BY(mutex_);
  // The storage requests that are running.
  std::map<const StorageRequest*, std::stop_source> storing_ ABSL_GUARDED_BY(mutex_);
  Millis timer_sleeps_until_ ABSL_GUARDED_BY(mutex_) = kMinTime;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  // Last, as their threads use all of the above.
  EnumeratorThreads enumerators_{std::bind_front(&Shell::OnEnumerated, this)};
  Executor storage_lanes_;
  std::thread timer_;
};

}  // namespace weir
