#include "common/plugin/crash_guard.h"

#include <fmt/core.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>
#include <string_view>
#include <thread>

#include "common/base/mutex.h"
#include "common/base/status.h"

namespace weir {
namespace {

constexpr std::array kFatalSignals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
constexpr int kReportPatienceMs = 5000;

// A handler needs a stack of its own, as the crash may be an overflow.
class SignalStack {
 public:
  SignalStack() {
    const stack_t stack{.ss_sp = memory_.get(), .ss_size = sizeof(Memory)};
    sigaltstack(&stack, &before_);
  }
  ~SignalStack() { sigaltstack(&before_, nullptr); }

 private:
  using Memory = std::array<char, 64 << 10>;
  std::unique_ptr<Memory> memory_ = std::make_unique_for_overwrite<Memory>();
  stack_t before_{};
};

thread_local const Suspect* current_suspect = nullptr;

// Never destroyed, since its thread runs until the process ends.
struct Guard {
  std::array<struct sigaction, NSIG> previous{};
  sem_t crashed{};
  std::atomic<const Suspect*> culprit = nullptr;
  std::atomic<int> signal = 0;
  std::atomic<bool> reported = false;
  Mutex mutex;
  std::function<void(const Suspect&, const std::string&)> report ABSL_GUARDED_BY(mutex);
};

Guard& TheGuard() {
  static Guard& guard = *new Guard;
  return guard;
}

void PrintInHandler(std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) return;
  }
}

void OnFatalSignal(int number) {
  Guard& guard = TheGuard();
  if (const Suspect* suspect = current_suspect) {
    PrintInHandler({"error: ", suspect->job_id.empty() ? "" : "job ", suspect->job_id,
                    suspect->job_id.empty() ? "" : ": ", suspect->place, ": crashed with SIG", sigabbrev_np(number),
                    "\n"});
    const Suspect* none = nullptr;
    if (guard.culprit.compare_exchange_strong(none, suspect)) {
      guard.signal = number;
      sem_post(&guard.crashed);
    }
    const timespec pause{.tv_nsec = 1'000'000};
    for (int waited = 0; waited < kReportPatienceMs && !guard.reported; ++waited) nanosleep(&pause, nullptr);
  }
  sigaction(number, &guard.previous[number], nullptr);
  raise(number);
}

// Code that ends the process has crashed it, as far as the other jobs can tell.
void OnExit() {
  if (current_suspect == nullptr) return;
  PrintInHandler({"error: ", current_suspect->place, ": called exit\n"});
  std::abort();
}

void AwaitCrash(Guard& guard) {
  while (sem_wait(&guard.crashed) != 0) continue;
  const Suspect& culprit = *guard.culprit;
  const MutexLock lock(guard.mutex);
  if (guard.report)
    guard.report(culprit, fmt::format("{}: crashed its worker with SIG{}", culprit.place, sigabbrev_np(guard.signal)));
  guard.reported = true;
}

}  // namespace

CrashScope::CrashScope(const Suspect* suspect) : outer_(std::exchange(current_suspect, suspect)) {
  thread_local const SignalStack stack;
}

CrashScope::~CrashScope() { current_suspect = outer_; }

const Suspect* CrashScope::Current() { return current_suspect; }

void GuardAgainstCrashes() {
  static std::once_flag once;
  std::call_once(once, [] {
    Guard& guard = TheGuard();
    sem_init(&guard.crashed, 0, 0);
    // A new thread must not take the signals that another waits for, even for a moment.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    std::thread(AwaitCrash, std::ref(guard)).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    struct sigaction action{};
    action.sa_handler = OnFatalSignal;
    action.sa_flags = SA_ONSTACK;
    for (const int number : kFatalSignals) sigaction(number, &action, &guard.previous[number]);
    WEIR_CHECK(std::atexit(OnExit) == 0 && std::at_quick_exit(OnExit) == 0);
  });
}

void ReportCrashesTo(std::function<void(const Suspect&, const std::string&)> report) {
  const MutexLock lock(TheGuard().mutex);
  TheGuard().report = std::move(report);
}

}  // namespace weir
