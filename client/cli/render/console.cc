#include "client/cli/render/console.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "client/cli/render/text_table.h"
#include "common/base/strings.h"

namespace weir {
namespace {

// Returns 0, or the error's number.
int WriteFully(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      // Whoever shares the descriptor has made it non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

std::optional<ScreenSize> ScreenOf(int descriptor) {
  const char* terminal = std::getenv("TERM");
  if (isatty(descriptor) == 0 || (terminal != nullptr && std::string_view(terminal) == "dumb")) return std::nullopt;
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) return ScreenSize{};
  return ScreenSize{size.ws_row, size.ws_col};
}

}  // namespace

Status OutputClosed() { return Cancelled("the output was closed"); }

Console::Console(int output, int errors) : output_(output), errors_(errors), output_is_terminal_(isatty(output) != 0) {}

template <typename Writer>
Status Console::AboveProgress(const Writer& write) {
  if (!progress_.empty()) WriteFully(errors_, "\r\x1b[K");
  Status status = write();
  WriteFully(errors_, progress_);
  return status;
}

// A pipe may stay full for long, and notes must get through meanwhile.
Status Console::Write(std::string_view text) {
  if (!output_is_terminal_) return WriteOutput(text);
  const MutexLock lock(terminal_mutex_);
  return AboveProgress([&] { return WriteOutput(text); });
}

Status Console::WriteOutput(std::string_view text) {
  // In pieces, so that a slow reader can be told from one that has stopped.
  constexpr size_t kPiece = 32 << 10;
  for (size_t start = 0; start < text.size(); start += kPiece) {
    const std::string_view piece = text.substr(start, kPiece);
    const int error = WriteFully(output_, piece);
    if (error == EPIPE) return OutputClosed();
    if (error != 0) return Internal("cannot write the output: {}", std::generic_category().message(error));
    bytes_written_ += piece.size();
  }
  return OkStatus();
}

void Console::Note(std::string_view text) { NoteVerbatim(fmt::format("weir: {}", text)); }

void Console::NoteVerbatim(std::string_view lines) {
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  std::string text;
  // A message may quote the data, which must not reach the terminal as commands.
  for (const std::string_view line : SplitText(lines, '\n')) {
    for (const std::string_view part : SplitText(line, '\t')) text.append(Printable(part)).append("\t");
    if (text.ends_with('\t')) text.pop_back();
    text += '\n';
  }
  const MutexLock lock(terminal_mutex_);
  AboveProgress([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(terminal_mutex_) {
    if (!frame_.empty()) WriteFully(output_, Rewind() + "\x1b[J");
    WriteFully(errors_, text);
    WriteFully(output_, frame_);
    return OkStatus();
  }).IgnoreError();
}

std::optional<ScreenSize> Console::Screen() const { return ScreenOf(output_); }

bool Console::ShowsProgress() const { return ScreenOf(errors_).has_value(); }

void Console::ShowProgress(std::string_view text) {
  const std::optional<ScreenSize> screen = ScreenOf(errors_);
  const MutexLock lock(terminal_mutex_);
  if (!screen || (text.empty() && progress_.empty())) return;
  // The cursor stays at the line's start, where a frame expects it.
  progress_ = text.empty() ? "" : Clip(Printable(text), screen->columns - 1) + "\r";
  WriteFully(errors_, "\r\x1b[K" + progress_);
}

Status Console::ShowFrame(std::string_view lines) {
  const size_t width = Screen().value_or(ScreenSize{}).columns;
  std::string frame;
  for (size_t end = lines.find('\n'); end != std::string_view::npos; end = lines.find('\n')) {
    // Erasing line by line, rather than the whole frame first, keeps it from flickering.
    frame.append("\x1b[2K").append(Clip(lines.substr(0, end), width)).append("\n");
    lines.remove_prefix(end + 1);
  }
  const MutexLock lock(terminal_mutex_);
  if (frame == frame_) return OkStatus();
  const std::string text = Rewind() + frame + "\x1b[J";
  frame_ = std::move(frame);
  return AboveProgress([&] { return WriteOutput(text); });
}

std::string Console::Rewind() const {
  return frame_.empty() ? "" : fmt::format("\r\x1b[{}A", std::ranges::count(frame_, '\n'));
}

}  // namespace weir
