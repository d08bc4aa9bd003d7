#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "weir/detail/lookup_operator.h"

namespace weir::inline sdk {
namespace detail {

struct LookupDesk::Shared {
  void Serve() {
    std::unique_lock lock(mutex);
    while (true) {
      ++idle;
      has_work.wait(lock, [&] { return host == nullptr || !work.empty(); });
      --idle;
      if (host == nullptr) return;
      const std::function<void()> next = std::move(work.front());
      work.pop_front();
      lock.unlock();
      runner(next);
      lock.lock();
    }
  }

  std::mutex mutex;
  std::condition_variable has_work;
  std::condition_variable has_news;
  // Null once the operator is gone.
  abi::Host* host = nullptr;
  abi::Host::Runner runner;
  std::deque<std::function<void()>> work;
  size_t threads_left = 0;
  size_t idle = 0;
  std::atomic<bool> news = false;
};

LookupDesk::LookupDesk(abi::Host& host, size_t most_threads) : shared_(std::make_shared<Shared>()) {
  shared_->host = &host;
  shared_->runner = host.MakeRunner();
  shared_->threads_left = most_threads;
}

LookupDesk::~LookupDesk() {
  const std::lock_guard lock(shared_->mutex);
  shared_->host = nullptr;
  shared_->work.clear();
  shared_->has_work.notify_all();
}

void LookupDesk::Post(Shared& shared, const std::function<void()>& change) {
  const std::lock_guard lock(shared.mutex);
  change();
  if (shared.news.exchange(true) || shared.host == nullptr) return;
  shared.has_news.notify_one();
  shared.host->Wake();
}

void LookupDesk::Inspect(const std::function<void()>& look) {
  const std::lock_guard lock(shared_->mutex);
  shared_->news = false;
  look();
}

bool LookupDesk::HasNews() const { return shared_->news; }

void LookupDesk::Await() {
  constexpr auto kMoment = std::chrono::milliseconds(20);
  std::unique_lock lock(shared_->mutex);
  shared_->has_news.wait_for(lock, kMoment, [&] { return HasNews(); });
}

void LookupDesk::Run(std::function<void()> work) {
  const std::lock_guard lock(shared_->mutex);
  shared_->work.push_back(std::move(work));
  shared_->has_work.notify_one();
  if (shared_->idle >= shared_->work.size() || shared_->threads_left == 0) return;
  --shared_->threads_left;
  // A lookup that hangs must not keep the task from ending.
  std::thread([shared = shared_] { shared->Serve(); }).detach();
}

}  // namespace detail
}  // namespace weir::inline sdk
