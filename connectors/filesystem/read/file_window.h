// The bytes of a file that have been fetched, and not yet decoded.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "connectors/filesystem/read/byte_stream.h"
#include "connectors/filesystem/read/content_mark.h"

namespace weir {

// Slides over a ByteStream, and hashes what it leaves behind.
class FileWindow {
 public:
  // `stream` has been read up to hasher.end(), and is never read past `limit`. `growing` is as for OpenByteStream.
  FileWindow(std::shared_ptr<ByteStream> stream, ContentHasher hasher, uint64_t limit, bool growing);

  // Once it has been extended, kScanPadding zero bytes follow them. They last as long as buffer() is held.
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] const std::shared_ptr<char[]>& buffer() const { return buffer_; }
  // Of the first of them, and of all before it.
  [[nodiscard]] uint64_t offset() const { return hasher_.end(); }
  [[nodiscard]] ContentMark mark() const { return hasher_.mark(); }
  [[nodiscard]] const ContentHasher& hasher() const { return hasher_; }

  [[nodiscard]] bool is_growing() const { return growing_; }
  // No bytes follow these.
  [[nodiscard]] bool is_last() const { return is_last_; }
  // The file is growing, and had no more at the last Extend.
  [[nodiscard]] bool is_dry() const { return is_dry_; }
  [[nodiscard]] StreamEnd ending() const { return stream_->ending(); }

  // Adds the stream's next bytes, in a new buffer. The bytes before a damage are added first, and the call after that
  // fails. offset() is then the place of the error.
  Status Extend();
  // Extends it as far as that takes, and copies its first `size` bytes, or all that there are.
  StatusOr<std::string> Peek(size_t size);
  // Leaves the first `count` bytes behind.
  void Pass(size_t count);
  void StopGrowing();

 private:
  std::shared_ptr<ByteStream> stream_;
  ContentHasher hasher_;
  const uint64_t limit_;
  bool growing_;
  std::shared_ptr<char[]> buffer_;
  std::string_view bytes_;
  bool is_last_ = false;
  bool is_dry_ = false;
  // Why the stream cannot be read past the window, if so.
  Status damage_;
};

}  // namespace weir
