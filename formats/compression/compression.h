// Compression, for whole files and for the blocks inside a format's files. Compressed bytes are never trusted.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

enum class Compression : uint8_t {
  // Raw, with no header or checksum.
  kDeflate,
  // When it is read, also zlib's own format.
  kGzip,
  kZstd,
  kBzip2,
  kXz,
  // Raw, and so only for blocks.
  kSnappy,
};

// Unpacks bytes as they arrive, within about 128 MB of memory whatever they ask for. Gzip and Zstandard may have
// several frames in a row. The others have one, and bytes after it are ignored. For one thread at a time.
class Decompressor {
 public:
  // REQUIRES: it is not only for blocks.
  static std::unique_ptr<Decompressor> Make(Compression compression);
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Takes what it used off the front of both. It uses neither only if it needs more of one. InvalidArgument if the
  // bytes are damaged: what came before the damage has been written, and it cannot go on.
  virtual Status Run(std::string_view& from, std::span<char>& into) = 0;
  // Whether the bytes may end here, and all of them have been unpacked.
  [[nodiscard]] virtual bool is_whole() const = 0;
  // The memory that it holds, roughly. This default is that of zlib, with its window.
  [[nodiscard]] virtual size_t held_bytes() const { return 40 << 10; }

 protected:
  Decompressor() = default;
};

// Replaces the contents of `out`. False, with `out` unspecified, if the block is damaged or cut short, or would unpack
// to more than `max_size` bytes.
[[nodiscard]] bool DecompressBlock(Compression compression, std::string_view block, size_t max_size, std::string& out);

// Replaces the contents of `out` with one whole frame. It fails only for want of memory. REQUIRES: there are under 2
// GB.
Status CompressBlock(Compression compression, std::string_view bytes, std::string& out);

}  // namespace weir
