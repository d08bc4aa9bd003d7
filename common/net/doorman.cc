#include "common/net/doorman.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "common/base/cancel.h"
#include "common/base/options/option_list.h"
#include "common/net/security.h"

namespace weir {
namespace {

ino_t InodeOf(int descriptor) {
  struct stat info{};
  return fstat(descriptor, &info) == 0 ? info.st_ino : 0;
}

}  // namespace

Doorman::Doorman(ListeningSocket socket, std::function<void(int, int)> admit)
    : socket_(std::move(socket)),
      admit_(std::move(admit)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Doorman::~Doorman() {
  thread_.request_stop();
  // This ends the poll.
  shutdown(socket_.descriptor(), SHUT_RDWR);
}

void Doorman::Run(const std::stop_token& stop) {
  constexpr Millis kPauseAfterError = 100;
  while (!stop.stop_requested()) {
    pollfd readable{.fd = socket_.descriptor(), .events = POLLIN};
    poll(&readable, 1, -1);
    const int connection = accept4(socket_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0) {
      const int error = errno;
      if (error != EAGAIN && error != ECONNABORTED && PauseFor(kPauseAfterError, stop))
        WarnOfRefusal(socket_.address(), std::generic_category().message(error));
    } else if (HasRoom()) {
      const int on = 1;
      setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
      admitted_[connection] = InodeOf(connection);
      admit_(socket_.descriptor(), connection);
    } else {
      WarnOfRefusal(socket_.address(), fmt::format("{} are open; see {}", admitted_.size(), opt::kMaxConnections.key));
      close(connection);
    }
  }
}

bool Doorman::HasRoom() {
  const size_t most = Security::Current().max_connections;
  if (admitted_.size() >= most)
    std::erase_if(admitted_, [](const auto& entry) { return InodeOf(entry.first) != entry.second; });
  return admitted_.size() < most;
}

}  // namespace weir
