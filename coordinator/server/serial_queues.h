#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace weir {

// Runs the work of each key in order, and that of different keys side by side. It starts threads as
// needed, so work that blocks holds up no other key. Thread-safe.
class SerialQueues {
 public:
  SerialQueues() = default;
  SerialQueues(const SerialQueues&) = delete;
  SerialQueues& operator=(const SerialQueues&) = delete;
  // Finishes the work that was added. REQUIRES: no more is added.
  ~SerialQueues();

  void Add(const std::string& key, std::function<void()> work);

 private:
  void Serve();

  std::mutex mutex_;
  std::condition_variable wake_;
  // A key is here while it has work that is waiting or running.
  std::map<std::string, std::deque<std::function<void()>>> queues_;
  // Those keys that no thread has taken.
  std::deque<std::string> ready_;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace weir
