// What ends a command early: Ctrl-C, SIGTERM, SIGHUP, and an output that nobody reads any more.
#pragma once

#include <atomic>
#include <csignal>
#include <functional>
#include <stop_token>
#include <string_view>
#include <thread>

#include "client/cli/render/console.h"
#include "common/base/mutex.h"

namespace weir {

// The first interrupt asks for an orderly end. The process exits at once, with status 1, at a second
// signal, or if the end is held up by an output that stays full. Make it before any thread is
// started, as only those that inherit its signal mask leave the signals to it.
class Interrupts {
 public:
  explicit Interrupts(Console& console);
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  // Stop is requested at the first interrupt.
  std::stop_token token() const { return source_.get_token(); }
  // Whether that was a signal, rather than a closed output.
  bool signalled() const { return signal_ != 0; }
  // Whether it was one that asks more than Ctrl-C does: that the program end, and not only its present work.
  bool terminated() const { return signalled() && signal_ != SIGINT; }

  // Says whether the command now depends on the output. If not, its state is of no concern.
  void WatchOutput(bool watch);
  // Sets what runs, on another thread, before the process exits at once.
  void BeforeExit(std::function<void()> cleanup);

 private:
  void Watch(const std::stop_token& done);
  void Wake() const;
  [[noreturn]] void ExitAtOnce(std::string_view reason);

  Console& console_;
  std::stop_source source_;
  std::atomic<uint32_t> signal_ = 0;
  std::atomic<bool> watch_output_ = false;
  int signal_descriptor_ = -1;
  int wake_descriptor_ = -1;
  Mutex cleanup_mutex_;
  std::function<void()> cleanup_ ABSL_GUARDED_BY(cleanup_mutex_);
  std::jthread thread_;
};

}  // namespace weir
