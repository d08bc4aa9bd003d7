#include "coordinator/server/serial_queues.h"

namespace weir {

SerialQueues::~SerialQueues() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void SerialQueues::Add(const std::string& key, std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  const auto [queue, is_new] = queues_.try_emplace(key);
  queue->second.push_back(std::move(work));
  if (!is_new) return;
  ready_.push_back(key);
  if (threads_.size() < queues_.size()) threads_.emplace_back([this] { Serve(); });
  wake_.notify_one();
}

void SerialQueues::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return closing_ || !ready_.empty(); });
    if (ready_.empty()) return;
    const auto queue = queues_.find(ready_.front());
    ready_.pop_front();
    while (!queue->second.empty()) {
      const std::function<void()> work = std::move(queue->second.front());
      queue->second.pop_front();
      lock.unlock();
      work();
      lock.lock();
    }
    queues_.erase(queue);
  }
}

}  // namespace weir
