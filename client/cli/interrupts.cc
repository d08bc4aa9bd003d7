#include "client/cli/interrupts.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <tuple>

#include "common/base/clock.h"

namespace weir {
namespace {

// `timeout` and its like signal both the process and its group, which is one request.
constexpr Millis kSameSignalWithin = 50;
constexpr Millis kStalledOutputPatience = 2000;
constexpr int kStallCheckInterval = 50;

bool HasRoom(int descriptor) {
  pollfd writable{.fd = descriptor, .events = POLLOUT};
  return poll(&writable, 1, 0) != 0;
}

}  // namespace

Interrupts::Interrupts(Console& console) : console_(console) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup ignores it.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signal_descriptor_ = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  wake_descriptor_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  WEIR_CHECK(signal_descriptor_ >= 0 && wake_descriptor_ >= 0);
  thread_ = std::jthread([this](const std::stop_token& done) { Watch(done); });
}

Interrupts::~Interrupts() {
  thread_.request_stop();
  Wake();
  thread_.join();
  close(signal_descriptor_);
  close(wake_descriptor_);
}

void Interrupts::WatchOutput(bool watch) {
  watch_output_ = watch;
  Wake();
}

void Interrupts::BeforeExit(std::function<void()> cleanup) {
  const MutexLock lock(cleanup_mutex_);
  cleanup_ = std::move(cleanup);
}

void Interrupts::Wake() const { eventfd_write(wake_descriptor_, 1); }

void Interrupts::Watch(const std::stop_token& done) {
  Millis signalled_at = 0;
  Millis output_moved_at = 0;
  uint64_t written = 0;
  while (!done.stop_requested()) {
    const bool ending = source_.stop_requested();
    // Asked for no events, the output still reports the loss of its reader.
    std::array<pollfd, 3> watched = {{{.fd = signal_descriptor_, .events = POLLIN},
                                      {.fd = wake_descriptor_, .events = POLLIN},
                                      {.fd = watch_output_ && !ending ? console_.output() : -1, .events = 0}}};
    poll(watched.data(), watched.size(), ending ? kStallCheckInterval : -1);
    const Millis now = SteadyMillis();
    eventfd_t wakes = 0;
    eventfd_read(wake_descriptor_, &wakes);

    signalfd_siginfo signal{};
    if (read(signal_descriptor_, &signal, sizeof(signal)) > 0) {
      if (!ending) {
        signalled_at = now;
        signal_ = signal.ssi_signo;
        source_.request_stop();
      } else if (now - signalled_at > kSameSignalWithin) {
        ExitAtOnce("interrupted again");
      }
    } else if (watched[2].revents != 0 && watch_output_) {
      source_.request_stop();
    }

    if (!ending || !watch_output_ || written != console_.bytes_written() || HasRoom(console_.output())) {
      output_moved_at = now;
      written = console_.bytes_written();
    } else if (now - output_moved_at > kStalledOutputPatience) {
      ExitAtOnce("interrupted while nobody reads the output");
    }
  }
}

void Interrupts::ExitAtOnce(std::string_view reason) {
  // Not through the console, where another thread may be stuck.
  const std::string line = fmt::format("weir: {}, so exiting at once\n", reason);
  if (HasRoom(console_.errors())) std::ignore = write(console_.errors(), line.data(), line.size());
  const MutexLock lock(cleanup_mutex_);
  if (cleanup_) cleanup_();
  std::_Exit(EXIT_FAILURE);
}

}  // namespace weir
