// The one account of a worker's memory. Each operator of each job has a share of the heap in it, and tables of state
// count beside those. An allocation that does not fit waits while state gives way and rows in hand move on. If that is
// not enough, the job that is most to blame fails, and no other.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/base/status.h"
#include "worker/memory/heap_share.h"

namespace weir {

class JobMemory;
class MemoryAccount;

// What an operator does with memory, in words for an error.
struct MemoryUse {
  std::string name;
  // Both last as long as the program. Such as "its lookup table", and what a user can do to need less.
  std::string_view purpose;
  std::string_view cure;
};

// The share of one subtask of an operator. Within its scopes, `new` throws a std::bad_alloc for a large block once its
// job has failed, or if the thread is cancelled while it waits. For the task's thread.
class MemoryHolder final : public HeapShare {
 public:
  MemoryHolder(JobMemory& job, MemoryUse use, std::function<void()> wake)
      : job_(job), use_(std::move(use)), wake_(std::move(wake)) {}

  // Waits while the account is overdrawn, as small blocks can leave it. Gives the job's failure, if it has one.
  Status Settle();
  // The job's failure, or OK. A library may have swallowed the exception, or made another error of it.
  Status failure() const;
  // The error for a std::bad_alloc, which is the system's own refusal unless the job has failed.
  Status Refusal() const;
  // What more it could take before anything has to give way. A cache keeps itself below this.
  int64_t spare_bytes() const;
  // The most rows of this size that a source should read at once. Each operator keeps some copies of a batch, so they
  // are fewer under a small budget, and fewer still once jobs hold over half of what they may.
  size_t RowsToRead(size_t row_bytes) const;

 private:
  friend class JobMemory;
  friend class MemoryAccount;

  void Admit(size_t size) override;

  JobMemory& job_;
  const MemoryUse use_;
  const std::function<void()> wake_;
  // What it waits for.
  std::atomic<int64_t> wanted_ = 0;
};

// A worker's part of one attempt of a job. Thread-safe.
class JobMemory {
 public:
  // `account` must outlive it.
  explicit JobMemory(MemoryAccount& account);
  JobMemory(const JobMemory&) = delete;
  JobMemory& operator=(const JobMemory&) = delete;
  // REQUIRES: no scope of its holders is open.
  ~JobMemory();

  // The holder lasts as long as this. So long, `wake` may be called, to have the task look after its state and settle.
  MemoryHolder& AddHolder(MemoryUse use, std::function<void()> wake);
  int64_t bytes() const;

 private:
  friend class MemoryHolder;
  friend class MemoryAccount;

  // With what its holders wait for. REQUIRES: the account's lock.
  int64_t Claim() const;

  MemoryAccount& account_;
  // The account's lock guards these two.
  std::deque<MemoryHolder> holders_;
  // Follows Claim() over some seconds.
  int64_t usual_bytes_ = 0;
  // Written once, before `failed_` is set.
  Status failure_;
  std::atomic<bool> failed_ = false;
};

// Thread-safe.
class MemoryAccount {
 public:
  struct Limits {
    // `worker.memory`, for errors.
    int64_t total = 0;
    // What all jobs' holders may take.
    int64_t for_jobs = 0;
    // What they and state may take together for a moment, until state has given way.
    int64_t with_state = 0;
    // How long an allocation waits while nothing is freed.
    Millis patience = 2000;
  };

  // `state_bytes` tells what state holds outside the heap's shares. Any thread calls it, often.
  MemoryAccount(Limits limits, std::function<int64_t()> state_bytes)
      : limits_(limits), state_bytes_(std::move(state_bytes)) {}

  int64_t used_bytes() const { return HeapShare::TotalBytes() + state_bytes_(); }
  // What allocations wait for.
  int64_t wanted_bytes() const { return wanted_; }
  // What the jobs and their waiting allocations leave to state. It may be negative.
  int64_t left_for_state() const { return limits_.for_jobs - HeapShare::TotalBytes() - wanted_; }

  // To be called several times a second. It notes what is usual for each job, and wakes the tasks of those that have
  // failed, or with `wakes_all` of all. Gives whether there is any job.
  bool Review(bool wakes_all);

 private:
  friend class JobMemory;
  friend class MemoryHolder;

  bool Fits(int64_t size) const;
  Status AwaitRoom(MemoryHolder& holder, int64_t size);
  // Fails the job that is most to blame, unless one that has failed can still be expected to leave.
  void FailCulprit();
  void Fail(JobMemory& job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Limits limits_;
  const std::function<int64_t()> state_bytes_;
  std::atomic<int64_t> wanted_ = 0;
  mutable Mutex mutex_;
  std::vector<JobMemory*> jobs_ ABSL_GUARDED_BY(mutex_);
  // In SteadyMillis().
  Millis last_failure_ ABSL_GUARDED_BY(mutex_) = kMinTime;
};

}  // namespace weir
