// Standard output, for results, and standard error, for all else.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/mutex.h"
#include "common/base/status.h"

namespace weir {

struct ScreenSize {
  size_t lines = 24;
  size_t columns = 80;
};

// Unbuffered and thread-safe. It does not own the descriptors.
class Console {
 public:
  Console(int output, int errors);

  // Waits for as long as the reader is not reading. Cancelled if the reader has gone.
  Status Write(std::string_view text);
  // "weir: <text>" on a line of its own, above the frame if there is one.
  void Note(std::string_view text);
  // The same, for lines that bring their own prefix.
  void NoteVerbatim(std::string_view lines);

  // Nothing unless the output is a terminal that can move its cursor.
  std::optional<ScreenSize> Screen() const;
  // Replaces the frame, which is the text at the foot of the terminal. Lines are clipped to its
  // width. REQUIRES: each ends in a newline, and they are fewer than the terminal has.
  Status ShowFrame(std::string_view lines);

  // Replaces the line of progress, which stands below all else. Without text, it is erased. It is shown
  // only if ShowsProgress: if standard error is a terminal that can move its cursor.
  void ShowProgress(std::string_view text);
  bool ShowsProgress() const;

  int output() const { return output_; }
  int errors() const { return errors_; }
  // Rises for as long as the reader of the output is reading.
  uint64_t bytes_written() const { return bytes_written_; }

 private:
  // Moves the cursor to where the frame begins.
  std::string Rewind() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(terminal_mutex_);
  Status WriteOutput(std::string_view text);
  // Erases the progress, calls `write`, and draws the progress again.
  template <typename Writer>
  Status AboveProgress(const Writer& write) ABSL_EXCLUSIVE_LOCKS_REQUIRED(terminal_mutex_);

  const int output_;
  const int errors_;
  const bool output_is_terminal_;
  std::atomic<uint64_t> bytes_written_ = 0;
  Mutex terminal_mutex_;
  std::string frame_ ABSL_GUARDED_BY(terminal_mutex_);
  std::string progress_ ABSL_GUARDED_BY(terminal_mutex_);
};

// The error of Write when nobody reads any more.
Status OutputClosed();

}  // namespace weir
