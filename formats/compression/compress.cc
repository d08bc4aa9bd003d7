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

const uint8_t* Unsigned(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }
uint8_t* Unsigned(std::string& bytes) { return reinterpret_cast<uint8_t*>(bytes.data()); }

// zlib takes the kind of header with the size of the window.
constexpr int kNoHeader = -MAX_WBITS;
constexpr int kGzipHeader = MAX_WBITS + 16;

bool Deflate(int header, std::string_view bytes, std::string& out) {
  z_stream stream = {};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, header, /*memLevel=*/8, Z_DEFAULT_STRATEGY) != Z_OK)
    return false;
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

bool CompressZstd(std::string_view bytes, std::string& out) {
  out.resize(ZSTD_compressBound(bytes.size()));
  const size_t size = ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  out.resize(std::min(size, out.size()));
  return ZSTD_isError(size) == 0;
}

bool CompressBzip2(std::string_view bytes, std::string& out) {
  // The most that bzip2's manual says it can take.
  unsigned size = bytes.size() + (bytes.size() / 100) + 601;
  out.resize(size);
  const int result = BZ2_bzBuffToBuffCompress(out.data(), &size, const_cast<char*>(bytes.data()), bytes.size(),
                                              /*blockSize100k=*/3, /*verbosity=*/0, /*workFactor=*/0);
  out.resize(size);
  return result == BZ_OK;
}

bool CompressXz(std::string_view bytes, std::string& out) {
  // Higher presets mostly have a dictionary that is larger than any block.
  constexpr uint32_t kPreset = 1;
  out.resize(lzma_stream_buffer_bound(bytes.size()));
  size_t size = 0;
  const lzma_ret result = lzma_easy_buffer_encode(kPreset, LZMA_CHECK_CRC64, nullptr, Unsigned(bytes), bytes.size(),
                                                  Unsigned(out), &size, out.size());
  out.resize(size);
  return result == LZMA_OK;
}

bool Compress(Compression compression, std::string_view bytes, std::string& out) {
  switch (compression) {
    case Compression::kDeflate: return Deflate(kNoHeader, bytes, out);
    case Compression::kGzip: return Deflate(kGzipHeader, bytes, out);
    case Compression::kZstd: return CompressZstd(bytes, out);
    case Compression::kBzip2: return CompressBzip2(bytes, out);
    case Compression::kXz: return CompressXz(bytes, out);
    case Compression::kSnappy: return snappy::Compress(bytes.data(), bytes.size(), &out) > 0;
  }
  return false;
}

}  // namespace

Status CompressBlock(Compression compression, std::string_view bytes, std::string& out) {
  return Compress(compression, bytes, out) ? OkStatus() : Unavailable("there is no memory to compress a block");
}

}  // namespace weir
