#define ZLIB_CONST
#include <bzlib.h>
#include <lzma.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>

#include "formats/compression/compression.h"

namespace weir {
namespace {

// zlib, bzip2 and liblzma describe their buffers alike. Calls `step` with them set, and gives its result.
template <typename Stream, typename Step>
auto RunOn(Stream& stream, std::string_view& from, std::span<char>& into, const Step& step) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(from.data()));
  stream.avail_in = from.size();
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(into.data());
  stream.avail_out = into.size();
  const auto result = step();
  from.remove_prefix(from.size() - stream.avail_in);
  into = into.last(stream.avail_out);
  return result;
}

// For the formats of one frame.
class SingleFrame : public Decompressor {
 public:
  Status Run(std::string_view& from, std::span<char>& into) final {
    if (!ended_) {
      WEIR_ASSIGN_OR_RETURN(ended_, RunToEnd(from, into));
    }
    if (ended_) from = {};
    return OkStatus();
  }
  [[nodiscard]] bool is_whole() const final { return ended_; }

 private:
  // As Run. True if the frame has ended.
  virtual StatusOr<bool> RunToEnd(std::string_view& from, std::span<char>& into) = 0;

  bool ended_ = false;
};

// Gives true at the end of a frame.
StatusOr<bool> Inflate(z_stream& stream, std::string_view& from, std::span<char>& into) {
  const int result = RunOn(stream, from, into, [&] { return inflate(&stream, Z_NO_FLUSH); });
  if (result == Z_OK || result == Z_BUF_ERROR || result == Z_STREAM_END) return result == Z_STREAM_END;
  return InvalidArgument("{}", stream.msg != nullptr ? stream.msg : zError(result));
}

class DeflateDecompressor final : public SingleFrame {
 public:
  DeflateDecompressor() { WEIR_CHECK(inflateInit2(&stream_, -MAX_WBITS) == Z_OK); }
  ~DeflateDecompressor() override { inflateEnd(&stream_); }

 private:
  StatusOr<bool> RunToEnd(std::string_view& from, std::span<char>& into) override {
    return Inflate(stream_, from, into);
  }

  z_stream stream_ = {};
};

class GzipDecompressor final : public Decompressor {
 public:
  GzipDecompressor() {
    constexpr int kEitherHeader = 32;
    WEIR_CHECK(inflateInit2(&stream_, MAX_WBITS + kEitherHeader) == Z_OK);
  }
  ~GzipDecompressor() override { inflateEnd(&stream_); }

  Status Run(std::string_view& from, std::span<char>& into) override {
    WEIR_ASSIGN_OR_RETURN(const bool frame_ended, Inflate(stream_, from, into));
    if (frame_ended) inflateReset(&stream_);
    return OkStatus();
  }
  [[nodiscard]] bool is_whole() const override { return stream_.total_in == 0; }

 private:
  z_stream stream_ = {};
};

class ZstdDecompressor final : public Decompressor {
 public:
  ZstdDecompressor() { WEIR_CHECK(stream_ != nullptr); }
  ~ZstdDecompressor() override { ZSTD_freeDStream(stream_); }

  Status Run(std::string_view& from, std::span<char>& into) override {
    if (from.empty() && between_frames_) return OkStatus();
    ZSTD_inBuffer in = {.src = from.data(), .size = from.size(), .pos = 0};
    ZSTD_outBuffer out = {.dst = into.data(), .size = into.size(), .pos = 0};
    const size_t result = ZSTD_decompressStream(stream_, &out, &in);
    from.remove_prefix(in.pos);
    into = into.subspan(out.pos);
    between_frames_ = result == 0;
    return ZSTD_isError(result) != 0 ? InvalidArgument("{}", ZSTD_getErrorName(result)) : OkStatus();
  }
  [[nodiscard]] bool is_whole() const override { return between_frames_; }
  [[nodiscard]] size_t held_bytes() const override { return ZSTD_sizeof_DStream(stream_); }

 private:
  ZSTD_DStream* const stream_ = ZSTD_createDStream();
  bool between_frames_ = true;
};

class Bzip2Decompressor final : public SingleFrame {
 public:
  Bzip2Decompressor() { WEIR_CHECK(BZ2_bzDecompressInit(&stream_, /*verbosity=*/0, /*small=*/0) == BZ_OK); }
  ~Bzip2Decompressor() override { BZ2_bzDecompressEnd(&stream_); }

  // For the largest blocks.
  [[nodiscard]] size_t held_bytes() const override { return 4 << 20; }

 private:
  StatusOr<bool> RunToEnd(std::string_view& from, std::span<char>& into) override {
    const int result = RunOn(stream_, from, into, [&] { return BZ2_bzDecompress(&stream_); });
    if (result == BZ_OK || result == BZ_STREAM_END) return result == BZ_STREAM_END;
    return InvalidArgument("it is not valid bzip2 data");
  }

  bz_stream stream_ = {};
};

class XzDecompressor final : public SingleFrame {
 public:
  XzDecompressor() {
    constexpr uint64_t kMostMemory = uint64_t{128} << 20;
    WEIR_CHECK(lzma_stream_decoder(&stream_, kMostMemory, /*flags=*/0) == LZMA_OK);
  }
  ~XzDecompressor() override { lzma_end(&stream_); }

  [[nodiscard]] size_t held_bytes() const override { return lzma_memusage(&stream_); }

 private:
  StatusOr<bool> RunToEnd(std::string_view& from, std::span<char>& into) override {
    const lzma_ret result = RunOn(stream_, from, into, [&] { return lzma_code(&stream_, LZMA_RUN); });
    if (result == LZMA_OK || result == LZMA_BUF_ERROR || result == LZMA_STREAM_END) return result == LZMA_STREAM_END;
    return InvalidArgument("it is not valid xz data, or needs too much memory");
  }

  lzma_stream stream_ = {};
};

bool DecompressSnappy(std::string_view block, size_t max_size, std::string& out) {
  size_t size = 0;
  return snappy::GetUncompressedLength(block.data(), block.size(), &size) && size <= max_size &&
         snappy::Uncompress(block.data(), block.size(), &out);
}

// Such a block need not tell its size, so `out` doubles until it fits. One byte too many shows that it never will.
bool DecompressGrowing(Decompressor& decompressor, std::string_view block, size_t max_size, std::string& out) {
  constexpr size_t kLeastRoom = 128 << 10;
  size_t size = 0;
  out.clear();
  do {
    if (size == out.size()) out.resize(std::min(std::max(2 * size, kLeastRoom), max_size + 1));
    const size_t unread = block.size();
    std::span<char> room = std::span(out).subspan(size);
    if (!decompressor.Run(block, room).ok()) return false;
    const size_t written = out.size() - room.size() - size;
    size += written;
    const bool is_stuck = written == 0 && block.size() == unread && !decompressor.is_whole();
    if (is_stuck || size > max_size) return false;
  } while (!block.empty() || !decompressor.is_whole());
  out.resize(size);
  return true;
}

}  // namespace

std::unique_ptr<Decompressor> Decompressor::Make(Compression compression) {
  switch (compression) {
    case Compression::kDeflate: return std::make_unique<DeflateDecompressor>();
    case Compression::kGzip: return std::make_unique<GzipDecompressor>();
    case Compression::kZstd: return std::make_unique<ZstdDecompressor>();
    case Compression::kBzip2: return std::make_unique<Bzip2Decompressor>();
    case Compression::kXz: return std::make_unique<XzDecompressor>();
    case Compression::kSnappy: break;
  }
  CheckFailed(__FILE__, __LINE__, "the compression is not only for blocks");
}

bool DecompressBlock(Compression compression, std::string_view block, size_t max_size, std::string& out) {
  if (compression == Compression::kSnappy) return DecompressSnappy(block, max_size, out);
  return DecompressGrowing(*Decompressor::Make(compression), block, max_size, out);
}

}  // namespace weir
