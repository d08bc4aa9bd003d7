#include "connectors/filesystem/read/byte_stream.h"

#include <algorithm>
#include <array>

#include "common/base/cancel.h"
#include "common/base/charset.h"
#include "common/base/strings.h"
#include "connectors/filesystem/write/staging_area.h"
#include "formats/compression/compression.h"

namespace weir {
namespace {

using std::string_view_literals::operator""sv;

// Small, as a stream that is suspended keeps its own.
constexpr size_t kFilterBufferBytes = 16 << 10;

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

  [[nodiscard]] size_t held_bytes() const final { return buffer_.size() + converter_bytes() + source_->held_bytes(); }

  void StopGrowing() final {
    growing_ = false;
    source_->StopGrowing();
  }

 protected:
  [[nodiscard]] virtual bool unpacks() const = 0;
  [[nodiscard]] virtual size_t converter_bytes() const = 0;
  // Takes what it used off the front of both.
  virtual Status Convert(std::string_view& from, std::span<char>& into) = 0;
  virtual bool may_end() const = 0;
  virtual Status CutShort() const = 0;

 private:
  std::unique_ptr<ByteStream> source_;
  bool growing_;
  std::vector<char> buffer_ = std::vector<char>(kFilterBufferBytes);
  std::string_view input_;
  Status damage_;
};

class UnpackedStream final : public FilterStream {
 public:
  UnpackedStream(std::unique_ptr<ByteStream> source, bool growing, Compression compression)
      : FilterStream(std::move(source), growing), decompressor_(Decompressor::Make(compression)) {}

 private:
  Status Convert(std::string_view& from, std::span<char>& into) override {
    Status status = decompressor_->Run(from, into);
    if (status.ok()) return status;
    return InvalidArgument("the file cannot be unpacked: {}\ncopy it again, or correct its extension", Message(status));
  }
  [[nodiscard]] bool unpacks() const override { return true; }
  [[nodiscard]] size_t converter_bytes() const override { return decompressor_->held_bytes(); }
  bool may_end() const override { return decompressor_->is_whole(); }
  Status CutShort() const override {
    return InvalidArgument("the compressed file is cut short\ncopy it again, or wait until it has been written");
  }

  std::unique_ptr<Decompressor> decompressor_;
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
  // The buffer of iconv.
  [[nodiscard]] size_t converter_bytes() const override { return 32 << 10; }
  bool may_end() const override { return true; }
  Status CutShort() const override {
    return InvalidArgument("the text is not {}\nname the file's real encoding, or save it as UTF-8", charset_);
  }

  std::string charset_;
  std::unique_ptr<CharsetConverter> converter_;
};

struct Signature {
  [[nodiscard]] bool Matches(std::string_view path, std::string_view start) const {
    return (!extension.empty() && path.ends_with(extension)) ||
           (!first_bytes.empty() && start.starts_with(first_bytes));
  }

  std::string_view name;
  std::string_view extension;
  std::string_view first_bytes;
  // Nothing for a kind of file that is refused by name.
  std::optional<Compression> compression = {};
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"gzip", ".gz", "\x1F\x8B", Compression::kGzip},
    {"gzip", ".gzip", "", Compression::kGzip},
    {"deflate", ".deflate", "", Compression::kGzip},
    {"Zstandard", ".zst", "\x28\xB5\x2F\xFD", Compression::kZstd},
    {"bzip2", ".bz2", ""},
    {"xz", ".xz", "\xFD\x37zXZ"},
    {"zip or Excel", ".zip", "PK\x03\x04"},
    {"Excel", "", "\xD0\xCF\x11\xE0"},
    {"Parquet", "", "PAR1\x15"},
});

// Nothing for a file that is not packed.
StatusOr<std::optional<Compression>> CompressionOf(const std::string& path, std::string_view first_bytes) {
  std::optional<Compression> compression;
  for (const Signature& signature : kSignatures) {
    if (!signature.Matches(path, first_bytes)) continue;
    if (!signature.compression) {
      return Unsupported("'{}' is a {} file, which is not supported; save it as text, or pack it with gzip or zstd",
                         path, signature.name);
    }
    compression = signature.compression;
  }
  return compression;
}

// Empty for a stream that cannot be read, which then fails with its place.
std::string FirstBytes(ByteStream& stream) {
  std::string bytes(ByteStream::kMinRead, '\0');
  bytes.resize(stream.Read(bytes).value_or(0));
  return bytes;
}

std::unique_ptr<ByteStream> Unpack(const std::shared_ptr<ReadableFile>& file, std::optional<Compression> compression,
                                   bool growing = false) {
  auto stream = std::make_unique<FileStream>(file);
  if (!compression) return stream;
  return std::make_unique<UnpackedStream>(std::move(stream), growing, *compression);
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
  if (!declared.empty()) return {declared};
  // UTF-16 needs no option, even without a mark. It then shows in every other byte being zero.
  std::string zeros;
  for (const char byte : bytes) zeros += byte == '\0' ? '0' : '.';
  if (zeros == ".0.0.0.0") return {"UTF-16LE"};
  if (zeros == "0.0.0.0.") return {"UTF-16BE"};
  return {};
}

}  // namespace

StatusOr<bool> ByteStream::Skip(uint64_t count) {
  std::vector<char> discarded(std::min<uint64_t>(count, kFilterBufferBytes));
  while (count > 0) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    WEIR_ASSIGN_OR_RETURN(const size_t size, Read({discarded.data(), std::min<uint64_t>(count, discarded.size())}));
    if (size == 0) return false;
    count -= size;
  }
  return true;
}

std::string_view WithoutPacking(std::string_view path) {
  for (const Signature& signature : kSignatures) {
    if (signature.compression && path.ends_with(signature.extension))
      return path.substr(0, path.size() - signature.extension.size());
  }
  return path;
}

StatusOr<std::unique_ptr<ByteStream>> OpenByteStream(const std::shared_ptr<ReadableFile>& file, const std::string& path,
                                                     const std::optional<std::string>& charset, bool growing) {
  // A value that Weir wrote may begin with any bytes.
  const bool sniffs = charset && !(charset->empty() && IsOwnFileName(path));
  std::string first_bytes = sniffs ? FirstBytes(*Unpack(file, std::nullopt)) : "";
  WEIR_ASSIGN_OR_RETURN(const std::optional<Compression> compression, CompressionOf(path, first_bytes));
  std::unique_ptr<ByteStream> stream = Unpack(file, compression, growing);
  if (!sniffs) return stream;

  if (compression) first_bytes = FirstBytes(*Unpack(file, compression));
  TextStart start = RecogniseText(first_bytes, *charset);
  WEIR_RETURN_IF_ERROR(stream->Skip(start.mark_size).status());
  if (start.charset.empty()) return stream;
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<CharsetConverter> converter, CharsetConverter::Make(start.charset));
  return std::make_unique<CharsetStream>(std::move(stream), growing, std::move(start.charset), std::move(converter));
}

}  // namespace weir
