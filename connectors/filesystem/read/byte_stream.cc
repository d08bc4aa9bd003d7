#include "connectors/filesystem/read/byte_stream.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "common/format/charset.h"
#include "connectors/filesystem/write/staging_area.h"

namespace weir {
namespace {

using std::string_view_literals::operator""sv;

constexpr size_t kFilterBufferBytes = 64 << 10;

class FileStream final : public ByteStream {
 public:
  explicit FileStream(std::shared_ptr<ReadableFile> file) : file_(std::move(file)) {}

  StatusOr<size_t> Read(std::span<char> into) override {
    WEIR_ASSIGN_OR_RETURN(const size_t count, file_->ReadAt(offset_, into));
    offset_ += count;
    return count;
  }

  StatusOr<bool> Skip(uint64_t count) override {
    if (count == 0) return true;
    offset_ += count;
    char last = 0;
    WEIR_ASSIGN_OR_RETURN(const size_t found, file_->ReadAt(offset_ - 1, {&last, 1}));
    return found == 1;
  }

  [[nodiscard]] std::optional<uint64_t> file_offset() const override { return offset_; }

 private:
  std::shared_ptr<ReadableFile> file_;
  uint64_t offset_ = 0;
};

// Turns the bytes of another stream into its own.
class FilterStream : public ByteStream {
 public:
  FilterStream(std::unique_ptr<ByteStream> source, bool growing) : source_(std::move(source)), growing_(growing) {}
  FilterStream(const FilterStream&) = delete;
  FilterStream& operator=(const FilterStream&) = delete;

  StatusOr<size_t> Read(std::span<char> into) final {
    while (true) {
      std::span<char> room = into;
      const size_t waiting = input_.size();
      // What came before the damage is given first, so that the error has its exact place.
      if (damage_.ok()) damage_ = Convert(input_, room);
      if (room.size() < into.size()) return into.size() - room.size();
      WEIR_RETURN_IF_ERROR(damage_);
      if (input_.size() < waiting) continue;
      std::ranges::copy(input_, buffer_.begin());
      WEIR_ASSIGN_OR_RETURN(const size_t count, source_->Read(std::span(buffer_).subspan(waiting)));
      input_ = {buffer_.data(), waiting + count};
      if (count > 0) continue;
      if (growing_ || (waiting == 0 && may_end())) return 0;
      return CutShort();
    }
  }

  [[nodiscard]] StreamEnd ending() const final {
    if (!input_.empty() || !may_end()) return StreamEnd::kCutShort;
    return unpacks() ? StreamEnd::kSealed : source_->ending();
  }

  void StopGrowing() final {
    growing_ = false;
    source_->StopGrowing();
  }

 protected:
  [[nodiscard]] virtual bool unpacks() const { return true; }
  // Takes what it used off the front of both.
  virtual Status Convert(std::string_view& from, std::span<char>& into) = 0;
  virtual bool may_end() const = 0;
  virtual Status CutShort() const {
    return InvalidArgument("the compressed file is cut short\ncopy it again, or wait until it has been written");
  }
  static Status Damaged(std::string_view why) {
    return InvalidArgument("the file cannot be unpacked: {}\ncopy it again, or correct its extension", why);
  }

 private:
  std::unique_ptr<ByteStream> source_;
  bool growing_;
  std::vector<char> buffer_ = std::vector<char>(kFilterBufferBytes);
  std::string_view input_;
  Status damage_;
};

// Also zlib's own format. Like gunzip, it reads members that follow one another.
class GzipStream final : public FilterStream {
 public:
  GzipStream(std::unique_ptr<ByteStream> source, bool growing) : FilterStream(std::move(source), growing) {
    constexpr int kDetectHeader = 32;
    WEIR_CHECK(inflateInit2(&zlib_, MAX_WBITS + kDetectHeader) == Z_OK);
  }
  ~GzipStream() override { inflateEnd(&zlib_); }

 private:
  Status Convert(std::string_view& from, std::span<char>& into) override {
    zlib_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(from.data()));
    zlib_.avail_in = from.size();
    zlib_.next_out = reinterpret_cast<Bytef*>(into.data());
    zlib_.avail_out = into.size();
    const int result = inflate(&zlib_, Z_NO_FLUSH);
    from.remove_prefix(from.size() - zlib_.avail_in);
    into = into.last(zlib_.avail_out);
    if (result == Z_STREAM_END) inflateReset(&zlib_);
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR) return OkStatus();
    return Damaged(zlib_.msg != nullptr ? zlib_.msg : zError(result));
  }
  bool may_end() const override { return zlib_.total_in == 0; }

  z_stream zlib_ = {};
};

class ZstdStream final : public FilterStream {
 public:
  using FilterStream::FilterStream;
  ~ZstdStream() override { ZSTD_freeDStream(zstd_); }

 private:
  Status Convert(std::string_view& from, std::span<char>& into) override {
    if (from.empty() && between_frames_) return OkStatus();
    ZSTD_inBuffer in = {.src = from.data(), .size = from.size(), .pos = 0};
    ZSTD_outBuffer out = {.dst = into.data(), .size = into.size(), .pos = 0};
    const size_t result = ZSTD_decompressStream(zstd_, &out, &in);
    from.remove_prefix(in.pos);
    into = into.subspan(out.pos);
    between_frames_ = result == 0;
    return ZSTD_isError(result) != 0 ? Damaged(ZSTD_getErrorName(result)) : OkStatus();
  }
  bool may_end() const override { return between_frames_; }

  ZSTD_DStream* zstd_ = ZSTD_createDStream();
  bool between_frames_ = true;
};

class CharsetStream final : public FilterStream {
 public:
  CharsetStream(std::unique_ptr<ByteStream> source, bool growing, std::string charset,
                std::unique_ptr<CharsetConverter> converter)
      : FilterStream(std::move(source), growing), charset_(std::move(charset)), converter_(std::move(converter)) {}

 private:
  Status Convert(std::string_view& from, std::span<char>& into) override {
    return converter_->Convert(from, into) ? OkStatus() : CutShort();
  }
  [[nodiscard]] bool unpacks() const override { return false; }
  bool may_end() const override { return true; }
  Status CutShort() const override {
    return InvalidArgument("the text is not {}\nname the file's real encoding, or save it as UTF-8", charset_);
  }

  std::string charset_;
  std::unique_ptr<CharsetConverter> converter_;
};

enum class Packing : uint8_t { kNone, kGzip, kZstd, kUnsupported };

struct Signature {
  std::string_view name;
  std::string_view extension;
  std::string_view first_bytes;
  Packing packing;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"gzip", ".gz", "\x1F\x8B", Packing::kGzip},
    {"gzip", ".gzip", "", Packing::kGzip},
    {"deflate", ".deflate", "", Packing::kGzip},
    {"Zstandard", ".zst", "\x28\xB5\x2F\xFD", Packing::kZstd},
    {"bzip2", ".bz2", "", Packing::kUnsupported},
    {"xz", ".xz", "\xFD\x37zXZ", Packing::kUnsupported},
    {"zip or Excel", ".zip", "PK\x03\x04", Packing::kUnsupported},
    {"Excel", "", "\xD0\xCF\x11\xE0", Packing::kUnsupported},
    {"Parquet", "", "PAR1\x15", Packing::kUnsupported},
});

// Empty for a stream that cannot be read, which then fails with its place.
std::string FirstBytes(ByteStream& stream) {
  std::string bytes(ByteStream::kMinRead, '\0');
  bytes.resize(stream.Read(bytes).value_or(0));
  return bytes;
}

std::unique_ptr<ByteStream> Unpack(const std::shared_ptr<ReadableFile>& file, Packing packing, bool growing = false) {
  auto stream = std::make_unique<FileStream>(file);
  if (packing == Packing::kGzip) return std::make_unique<GzipStream>(std::move(stream), growing);
  if (packing == Packing::kZstd) return std::make_unique<ZstdStream>(std::move(stream), growing);
  return stream;
}

struct TextStart {
  std::string charset;
  size_t mark_size = 0;
};

TextStart RecogniseText(std::string_view bytes, const std::string& declared) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return {"", 3};
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return {"UTF-32LE", 4};
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return {"UTF-32BE", 4};
  if (bytes.starts_with("\xFF\xFE")) return {"UTF-16LE", 2};
  if (bytes.starts_with("\xFE\xFF")) return {"UTF-16BE", 2};
  if (declared.empty() && bytes.size() == ByteStream::kMinRead) {
    // UTF-16 without a mark shows in every other byte being zero.
    unsigned zeros = 0;
    for (size_t i = 0; i < bytes.size(); ++i) zeros |= (bytes[i] == '\0' ? 1U : 0U) << i;
    if (zeros == 0xAA || zeros == 0x55) return {zeros == 0xAA ? "UTF-16LE" : "UTF-16BE"};
  }
  return {declared};
}

}  // namespace

StatusOr<bool> ByteStream::Skip(uint64_t count) {
  std::vector<char> discarded(std::min<uint64_t>(count, kFilterBufferBytes));
  while (count > 0) {
    WEIR_ASSIGN_OR_RETURN(const size_t size, Read({discarded.data(), std::min<uint64_t>(count, discarded.size())}));
    if (size == 0) return false;
    count -= size;
  }
  return true;
}

std::string_view WithoutPacking(std::string_view path) {
  for (const Signature& signature : kSignatures) {
    if (signature.packing != Packing::kUnsupported && path.ends_with(signature.extension))
      return path.substr(0, path.size() - signature.extension.size());
  }
  return path;
}

StatusOr<std::unique_ptr<ByteStream>> OpenByteStream(const std::shared_ptr<ReadableFile>& file, const std::string& path,
                                                     const std::optional<std::string>& charset, bool growing) {
  // A value that Weir wrote may begin with any bytes.
  const bool sniffs = charset && !(charset->empty() && IsOwnFileName(path));
  std::string first_bytes = sniffs ? FirstBytes(*Unpack(file, Packing::kNone)) : "";
  Packing packing = Packing::kNone;
  for (const Signature& signature : kSignatures) {
    if ((signature.extension.empty() || !path.ends_with(signature.extension)) &&
        (signature.first_bytes.empty() || !first_bytes.starts_with(signature.first_bytes))) {
      continue;
    }
    if (signature.packing == Packing::kUnsupported) {
      return Unsupported("'{}' is a {} file, which is not supported; save it as text, or pack it with gzip or zstd",
                         path, signature.name);
    }
    packing = signature.packing;
  }
  std::unique_ptr<ByteStream> stream = Unpack(file, packing, growing);
  if (!sniffs) return stream;

  if (packing != Packing::kNone) first_bytes = FirstBytes(*Unpack(file, packing));
  TextStart start = RecogniseText(first_bytes, *charset);
  WEIR_RETURN_IF_ERROR(stream->Skip(start.mark_size).status());
  if (start.charset.empty()) return stream;
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<CharsetConverter> converter, CharsetConverter::Make(start.charset));
  return std::make_unique<CharsetStream>(std::move(stream), growing, std::move(start.charset), std::move(converter));
}

}  // namespace weir
