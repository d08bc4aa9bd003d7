#include "common/base/work_pool.h"

#include <algorithm>
#include <string>
#include <utility>

#include "common/base/cancel.h"

namespace weir {

WorkPool::WorkPool(size_t width) : width_(width) {
  for (size_t lane = 0; lane < width; ++lane) free_lanes_.push_back(lane);
}

void WorkPool::Post(std::function<void()> work) {
  const MutexLock lock(mutex_);
  waiting_.push_back(std::move(work));
  if (free_lanes_.empty()) return;
  const size_t lane = free_lanes_.back();
  free_lanes_.pop_back();
  executor_.Post(std::to_string(lane), [this, lane] { Serve(lane); });
}

void WorkPool::Serve(size_t lane) {
  MutexLock lock(mutex_);
  while (!waiting_.empty()) {
    std::function<void()> work = std::move(waiting_.front());
    waiting_.pop_front();
    lock.Unlock();
    std::exchange(work, nullptr)();
    lock.Lock();
  }
  free_lanes_.push_back(lane);
}

Status WorkPool::ForEach(size_t count, const std::function<Status(size_t)>& work) {
  Mutex mutex;
  size_t next = 0;
  Status status;
  const auto take_turns = [&] {
    MutexLock lock(mutex);
    while (status.ok() && next < count) {
      const size_t index = next++;
      lock.Unlock();
      const Status done = work(index);
      lock.Lock();
      status.Update(done);
    }
  };
  if (const size_t threads = std::min(count, width_); threads <= 1) {
    take_turns();
  } else {
    WorkGroup group(CancelToken());
    for (size_t i = 0; i < threads; ++i) group.Post(*this, take_turns);
    group.Await();
  }
  return status;
}

WorkGroup::~WorkGroup() {
  stop_.request_stop();
  Await();
}

void WorkGroup::Post(WorkPool& pool, std::function<void()> work) {
  {
    const MutexLock lock(mutex_);
    ++unfinished_;
  }
  pool.Post([this, work = std::move(work)]() mutable {
    const CancelScope scope(stop_.get_token());
    std::exchange(work, nullptr)();
    const MutexLock lock(mutex_);
    if (--unfinished_ == 0) ended_.notify_all();
  });
}

void WorkGroup::Await() {
  MutexLock lock(mutex_);
  while (unfinished_ > 0) ended_.wait(lock);
}

}  // namespace weir
