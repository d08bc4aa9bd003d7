#include "worker/network/io_threads.h"

#include <pthread.h>

#include <chrono>
#include <ctime>
#include <utility>

#include "common/base/clock.h"

namespace weir {
namespace {

constexpr std::chrono::milliseconds kReviewPeriod{250};
// Of their time, on average. Tasks compete for the cores, so even a thread that never rests may get little more.
constexpr double kBusyShare = 0.5;

int64_t CpuMicros(std::jthread& thread) {
  clockid_t clock = 0;
  timespec used = {};
  if (pthread_getcpuclockid(thread.native_handle(), &clock) != 0 || clock_gettime(clock, &used) != 0) return 0;
  return (used.tv_sec * 1'000'000) + (used.tv_nsec / 1000);
}

}  // namespace

IoThreads::IoThreads(asio::io_context& io, size_t at_first) : io_(io), timer_(io), reviewed_us_(SteadyMicros()) {
  const MutexLock lock(mutex_);
  AwaitReview();
  while (threads_.size() < at_first) Add();
}

// A review that is under way takes the lock, so they are joined without it.
IoThreads::~IoThreads() {
  std::vector<std::jthread> ending;
  const MutexLock lock(mutex_);
  io_.stop();
  ending.swap(threads_);
}

void IoThreads::Add() {
  threads_.emplace_back([&io = io_] {
    pthread_setname_np(pthread_self(), "network");
    io.run();
  });
}

void IoThreads::AwaitReview() {
  timer_.expires_after(kReviewPeriod);
  timer_.async_wait([this](const std::error_code& /*error*/) { Review(); });
}

void IoThreads::Review() {
  const MutexLock lock(mutex_);
  if (io_.stopped()) return;
  int64_t used_us = 0;
  for (std::jthread& thread : threads_) used_us += CpuMicros(thread);
  const int64_t now_us = SteadyMicros();
  const int64_t available_us = (now_us - std::exchange(reviewed_us_, now_us)) * std::ssize(threads_);
  const bool are_busy =
      static_cast<double>(used_us - std::exchange(used_us_, used_us)) > kBusyShare * static_cast<double>(available_us);
  if (are_busy && threads_.size() < std::thread::hardware_concurrency()) Add();
  AwaitReview();
}

}  // namespace weir
