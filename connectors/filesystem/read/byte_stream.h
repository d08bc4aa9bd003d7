// A file's contents as a decoder wants them: unpacked, in UTF-8, and without a byte order mark.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/storage/file_system.h"

namespace weir {

// What the last bytes of a growing file say.
enum class StreamEnd : uint8_t {
  kUnknown,
  // They are in the middle of a character or of packed data.
  kCutShort,
  // They complete its packed data.
  kSealed,
};

class ByteStream {
 public:
  // The least room that Read needs, as it gives whole characters.
  static constexpr size_t kMinRead = 8;

  virtual ~ByteStream() = default;
  // Gives 0 only at the end. InvalidArgument, without the place, if the file is damaged there; the
  // message is as that of a Decoder.
  virtual StatusOr<size_t> Read(std::span<char> into) = 0;
  // Passes over `count` bytes that an earlier stream gave. False if the stream is now shorter.
  virtual StatusOr<bool> Skip(uint64_t count);

  // REQUIRES: Read has just given 0.
  [[nodiscard]] virtual StreamEnd ending() const { return StreamEnd::kUnknown; }
  // No more will be written to the file.
  virtual void StopGrowing() {}

  // If it gives the file's own bytes, the offset in the file of the next.
  [[nodiscard]] virtual std::optional<uint64_t> file_offset() const { return std::nullopt; }
  // The memory that it holds, roughly.
  [[nodiscard]] virtual size_t held_bytes() const { return 0; }
};

// The path without the extension of a packing that can be read.
std::string_view WithoutPacking(std::string_view path);

// Gzip and Zstandard are recognised by the file's extension and, for text, by its first bytes.
// `charset` is as Format::charset() gives it. If the file is `growing`, it may end inside a character or
// a compressed block, and Read may give more after it has given 0.
StatusOr<std::unique_ptr<ByteStream>> OpenByteStream(const std::shared_ptr<ReadableFile>& file, const std::string& path,
                                                     const std::optional<std::string>& charset, bool growing = false);

}  // namespace weir
