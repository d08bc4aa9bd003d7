#include "client/cli/shell/keyboard.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace weir {

std::optional<char> Keyboard::Next(const std::stop_token& stop, Millis patience) {
  constexpr Millis kStopCheckInterval = 20;
  constexpr size_t kChunkBytes = 4096;
  const Millis deadline = SaturatingAdd(SteadyMillis(), patience);
  while (taken_ == buffer_.size()) {
    const Millis left = deadline - SteadyMillis();
    if (ended_ || left <= 0 || stop.stop_requested()) return std::nullopt;
    pollfd readable{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(std::min(left, kStopCheckInterval))) <= 0) continue;
    // What was typed after Ctrl-C belongs to whatever comes next.
    if (stop.stop_requested()) return std::nullopt;
    buffer_.resize(kChunkBytes);
    const ssize_t size = read(STDIN_FILENO, buffer_.data(), buffer_.size());
    ended_ = size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN);
    buffer_.resize(std::max<ssize_t>(size, 0));
    taken_ = 0;
  }
  return buffer_[taken_++];
}

}  // namespace weir
