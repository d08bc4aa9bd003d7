#include "worker/memory/memory_account.h"

#include <algorithm>
#include <map>

#include "common/base/cancel.h"
#include "common/base/options/option_list.h"

namespace weir {
namespace {

constexpr Millis kPollInterval = 2;
// Less than this that is freed is no reason to wait longer.
constexpr int64_t kLeastProgress = int64_t{1} << 20;
// The times `patience` that a failed job gets to leave.
constexpr int kPatienceWithFailedJobs = 5;

int64_t Megabytes(int64_t bytes) { return (bytes + (1 << 19)) >> 20; }

}  // namespace

void MemoryHolder::Admit(size_t size) {
  const auto bytes = static_cast<int64_t>(size);
  if (!job_.failed_.load(std::memory_order_relaxed) && job_.account_.Fits(bytes)) [[likely]]
    return;
  if (!job_.account_.AwaitRoom(*this, bytes).ok()) throw std::bad_alloc();
}

Status MemoryHolder::Settle() {
  if (HeapShare::TotalBytes() <= job_.account_.limits_.for_jobs) [[likely]]
    return failure();
  const Scope uncounted(nullptr);
  return job_.account_.AwaitRoom(*this, 0);
}

Status MemoryHolder::failure() const { return job_.failed_ ? job_.failure_ : OkStatus(); }

Status MemoryHolder::Refusal() const {
  WEIR_RETURN_IF_ERROR(failure());
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  return FailedPrecondition(
      "the system refused memory for {}, though {} ({} MB) has room; set that below the limit of the process, or {}",
      use_.purpose, opt::kWorkerMemory.key, Megabytes(job_.account_.limits_.total), use_.cure);
}

int64_t MemoryHolder::spare_bytes() const { return job_.account_.left_for_state() - job_.account_.state_bytes_(); }

size_t MemoryHolder::RowsToRead(size_t row_bytes) const {
  constexpr int64_t kBatchesInBudget = 128;
  constexpr size_t kRowsWhileScarce = 256;
  const int64_t for_jobs = job_.account_.limits_.for_jobs;
  const size_t rows = std::max<size_t>(for_jobs / kBatchesInBudget / row_bytes, 1);
  return HeapShare::TotalBytes() > for_jobs / 2 ? std::min((rows + 3) / 4, kRowsWhileScarce) : rows;
}

JobMemory::JobMemory(MemoryAccount& account) : account_(account) {
  const MutexLock lock(account_.mutex_);
  account_.jobs_.push_back(this);
}

JobMemory::~JobMemory() {
  const MutexLock lock(account_.mutex_);
  std::erase(account_.jobs_, this);
}

MemoryHolder& JobMemory::AddHolder(MemoryUse use, std::function<void()> wake) {
  const MutexLock lock(account_.mutex_);
  return holders_.emplace_back(*this, std::move(use), std::move(wake));
}

int64_t JobMemory::bytes() const {
  const MutexLock lock(account_.mutex_);
  int64_t bytes = 0;
  for (const MemoryHolder& holder : holders_) bytes += holder.bytes();
  return bytes;
}

int64_t JobMemory::Claim() const {
  int64_t bytes = 0;
  for (const MemoryHolder& holder : holders_) bytes += holder.bytes() + holder.wanted_;
  return bytes;
}

bool MemoryAccount::Review(bool wakes_all) {
  constexpr int64_t kReviewsToFollow = 64;
  const MutexLock lock(mutex_);
  for (JobMemory* job : jobs_) {
    if (wanted_ == 0) job->usual_bytes_ += (job->Claim() - job->usual_bytes_) / kReviewsToFollow;
    if (!wakes_all && !job->failed_) continue;
    for (const MemoryHolder& holder : job->holders_) holder.wake_();
  }
  return !jobs_.empty();
}

bool MemoryAccount::Fits(int64_t size) const {
  const int64_t held = HeapShare::TotalBytes();
  return size <= limits_.for_jobs - held && size <= limits_.with_state - held - state_bytes_();
}

Status MemoryAccount::AwaitRoom(MemoryHolder& holder, int64_t size) {
  // Far beyond any machine, and still safe to add up.
  size = std::min(size, int64_t{1} << 50);
  holder.wanted_ = size;
  if (size > limits_.for_jobs) {
    const MutexLock lock(mutex_);
    Fail(holder.job_);
  }
  wanted_ += size;
  int64_t lowest = used_bytes();
  Millis progressed_at = SteadyMillis();
  Status status;
  while ((status = holder.failure()).ok() && !Fits(size) && (status = Pause(kPollInterval)).ok()) {
    if (const int64_t used = used_bytes(); used < lowest - kLeastProgress) {
      lowest = used;
      progressed_at = SteadyMillis();
    } else if (SteadyMillis() - progressed_at >= limits_.patience) {
      FailCulprit();
    }
  }
  wanted_ -= size;
  holder.wanted_ = 0;
  return status;
}

// A job that has long held much is less to blame than one that has just grown.
void MemoryAccount::FailCulprit() {
  const MutexLock lock(mutex_);
  const bool one_leaves = std::ranges::any_of(jobs_, [](const JobMemory* job) { return job->failed_.load(); });
  if (SteadyMillis() < last_failure_ + (limits_.patience * (one_leaves ? kPatienceWithFailedJobs : 1))) return;
  JobMemory* culprit = nullptr;
  int64_t most_blame = INT64_MIN;
  for (JobMemory* job : jobs_) {
    const int64_t claim = job->Claim();
    const int64_t blame = std::max<int64_t>(claim - job->usual_bytes_, 0) + (claim / 8);
    if (job->failed_ || blame <= most_blame) continue;
    culprit = job;
    most_blame = blame;
  }
  if (culprit != nullptr) Fail(*culprit);
}

void MemoryAccount::Fail(JobMemory& job) {
  if (job.failed_) return;
  std::map<std::string_view, int64_t> by_name;
  for (const MemoryHolder& holder : job.holders_) by_name[holder.use_.name] += holder.bytes() + holder.wanted_;
  const auto largest =
      std::ranges::max_element(job.holders_, {}, [&](const MemoryHolder& holder) { return by_name[holder.use_.name]; });
  if (largest == job.holders_.end()) return;
  const MemoryUse& use = largest->use_;
  int64_t others = 0;
  for (const JobMemory* other : jobs_) others += other == &job ? 0 : other->Claim();
  const std::string_view cure = others > 4 * job.Claim() ? "run fewer jobs on this worker" : use.cure;
  job.failure_ = FailedPrecondition(
      "out of memory: {} needs at least {} MB for {}, and the whole job {} MB. Of {} ({} MB), {} MB are for all jobs, "
      "and other jobs and state hold {} MB. Raise {}, or {}",
      use.name, Megabytes(by_name[use.name]), use.purpose, Megabytes(job.Claim()), opt::kWorkerMemory.key,
      Megabytes(limits_.total), Megabytes(limits_.for_jobs), Megabytes(others + state_bytes_()), opt::kWorkerMemory.key,
      cure);
  job.failed_ = true;
  last_failure_ = SteadyMillis();
}

}  // namespace weir
