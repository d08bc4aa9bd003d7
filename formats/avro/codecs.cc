#include "formats/avro/codecs.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <lzma.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>

#include "common/base/bytes.h"
#include "common/format/format.h"

namespace weir::avro {
namespace {

const uint8_t* Unsigned(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }
uint8_t* Unsigned(std::string& bytes) { return reinterpret_cast<uint8_t*>(bytes.data()); }

enum class Attempt : uint8_t { kDone, kNeedsRoom, kDamaged };

// Blocks do not say how large they are. attempt(size) unpacks into `out`, and leaves in `size` how much that took.
template <typename Try>
bool UnpackGrowing(std::string_view bytes, std::string& out, const Try& attempt) {
  for (size_t room = std::max<size_t>(128 << 10, bytes.size() * 8);; room *= 4) {
    out.resize(std::min(room, kMaxRecordBytes));
    size_t size = out.size();
    const Attempt result = attempt(size);
    if (result == Attempt::kNeedsRoom && out.size() < kMaxRecordBytes) continue;
    out.resize(result == Attempt::kDone ? size : 0);
    return result == Attempt::kDone;
  }
}

Attempt Outcome(bool done, bool needs_room) {
  return done ? Attempt::kDone : needs_room ? Attempt::kNeedsRoom : Attempt::kDamaged;
}

bool CopyBlock(std::string_view bytes, std::string& out) {
  out = bytes;
  return true;
}

// Deflate is raw, with no header or checksum.
bool PackDeflate(std::string_view bytes, std::string& out) {
  z_stream stream = {};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK) return false;
  out.resize(deflateBound(&stream, bytes.size()));
  stream.next_in = Unsigned(bytes);
  stream.avail_in = bytes.size();
  stream.next_out = Unsigned(out);
  stream.avail_out = out.size();
  const int result = deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return result == Z_STREAM_END;
}

bool UnpackDeflate(std::string_view bytes, std::string& out) {
  return UnpackGrowing(bytes, out, [&](size_t& size) {
    z_stream stream = {.next_in = Unsigned(bytes), .avail_in = static_cast<uInt>(bytes.size())};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return Attempt::kDamaged;
    stream.next_out = Unsigned(out);
    stream.avail_out = size;
    const int result = inflate(&stream, Z_FINISH);
    size = stream.total_out;
    inflateEnd(&stream);
    return Outcome(result == Z_STREAM_END, size == out.size());
  });
}

// It follows the packed bytes.
uint32_t SnappyChecksum(std::string_view bytes) { return __builtin_bswap32(crc32_z(0, Unsigned(bytes), bytes.size())); }

bool PackSnappy(std::string_view bytes, std::string& out) {
  snappy::Compress(bytes.data(), bytes.size(), &out);
  PutFixed(out, SnappyChecksum(bytes));
  return true;
}

bool UnpackSnappy(std::string_view bytes, std::string& out) {
  if (bytes.size() < sizeof(uint32_t)) return false;
  const size_t packed = bytes.size() - sizeof(uint32_t);
  size_t size = 0;
  return snappy::GetUncompressedLength(bytes.data(), packed, &size) && size <= kMaxRecordBytes &&
         snappy::Uncompress(bytes.data(), packed, &out) && SnappyChecksum(out) == Load<uint32_t>(bytes.data() + packed);
}

bool PackZstandard(std::string_view bytes, std::string& out) {
  out.resize(ZSTD_compressBound(bytes.size()));
  const size_t size = ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  out.resize(std::min(size, out.size()));
  return ZSTD_isError(size) == 0;
}

bool UnpackZstandard(std::string_view bytes, std::string& out) {
  return UnpackGrowing(bytes, out, [&](size_t& size) {
    size = ZSTD_decompress(out.data(), size, bytes.data(), bytes.size());
    return Outcome(ZSTD_isError(size) == 0, ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall);
  });
}

bool PackBzip2(std::string_view bytes, std::string& out) {
  unsigned size = bytes.size() + (bytes.size() / 100) + 601;
  out.resize(size);
  const int result = BZ2_bzBuffToBuffCompress(out.data(), &size, const_cast<char*>(bytes.data()), bytes.size(),
                                              /*blockSize100k=*/3, /*verbosity=*/0, /*workFactor=*/0);
  out.resize(size);
  return result == BZ_OK;
}

bool UnpackBzip2(std::string_view bytes, std::string& out) {
  return UnpackGrowing(bytes, out, [&](size_t& size) {
    unsigned length = size;
    const int result = BZ2_bzBuffToBuffDecompress(out.data(), &length, const_cast<char*>(bytes.data()), bytes.size(),
                                                  /*small=*/0, /*verbosity=*/0);
    size = length;
    return Outcome(result == BZ_OK, result == BZ_OUTBUFF_FULL);
  });
}

bool PackXz(std::string_view bytes, std::string& out) {
  // Higher presets mostly have a dictionary that is larger than any block.
  constexpr uint32_t kPreset = 1;
  out.resize(lzma_stream_buffer_bound(bytes.size()));
  size_t size = 0;
  const lzma_ret result = lzma_easy_buffer_encode(kPreset, LZMA_CHECK_CRC64, nullptr, Unsigned(bytes), bytes.size(),
                                                  Unsigned(out), &size, out.size());
  out.resize(size);
  return result == LZMA_OK;
}

bool UnpackXz(std::string_view bytes, std::string& out) {
  return UnpackGrowing(bytes, out, [&](size_t& size) {
    uint64_t most_memory = uint64_t{128} << 20;
    size_t read = 0;
    size = 0;
    const lzma_ret result = lzma_stream_buffer_decode(&most_memory, 0, nullptr, Unsigned(bytes), &read, bytes.size(),
                                                      Unsigned(out), &size, out.size());
    return Outcome(result == LZMA_OK, result == LZMA_BUF_ERROR);
  });
}

constexpr auto kCodecs = std::to_array<Codec>({
    {"null", CopyBlock, CopyBlock},
    {"deflate", PackDeflate, UnpackDeflate},
    {"snappy", PackSnappy, UnpackSnappy},
    {"zstandard", PackZstandard, UnpackZstandard},
    {"bzip2", PackBzip2, UnpackBzip2},
    {"xz", PackXz, UnpackXz},
});

}  // namespace

const Codec* FindCodec(std::string_view name) {
  const auto* const codec = std::ranges::find(kCodecs, name, &Codec::name);
  return codec == kCodecs.end() ? nullptr : codec;
}

}  // namespace weir::avro
