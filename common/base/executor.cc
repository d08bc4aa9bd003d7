#include "common/base/executor.h"

namespace weir {

Executor::~Executor() {
  Drain();
  MutexLock lock(mutex_);
  closing_ = true;
  has_work_.notify_all();
  std::vector<std::thread> threads = std::move(threads_);
  lock.Unlock();
  for (std::thread& thread : threads) thread.join();
}

void Executor::Post(const std::string& lane, std::function<void()> work) {
  const MutexLock lock(mutex_);
  const auto [queue, was_idle] = lanes_.try_emplace(lane);
  queue->second.push_back(std::move(work));
  if (!was_idle) return;
  ready_.push_back(lane);
  if (threads_.size() < lanes_.size()) threads_.emplace_back([this] { Serve(); });
  has_work_.notify_one();
}

void Executor::Drain() {
  MutexLock lock(mutex_);
  while (!lanes_.empty()) drained_.wait(lock);
}

void Executor::Serve() {
  MutexLock lock(mutex_);
  while (true) {
    while (!closing_ && ready_.empty()) has_work_.wait(lock);
    if (ready_.empty()) return;
    const auto lane = lanes_.find(ready_.front());
    ready_.pop_front();
    while (!lane->second.empty()) {
      std::function<void()> work = std::move(lane->second.front());
      lane->second.pop_front();
      lock.Unlock();
      work();
      work = nullptr;
      lock.Lock();
    }
    lanes_.erase(lane);
    drained_.notify_all();
  }
}

}  // namespace weir
