#include "connectors/filesystem/read/resumable_stream.h"

#include <algorithm>
#include <utility>

#include "common/base/cancel.h"
#include "connectors/filesystem/read/read_buffer.h"

namespace weir {

// The source keeps this, while the file behind it comes and goes.
class ResumableStream::Handle final : public ReadableFile {
 public:
  StatusOr<size_t> ReadAt(uint64_t offset, std::span<char> into) override { return file->ReadAt(offset, into); }
  StatusOr<FileInfo> Stat() override { return file->Stat(); }

  std::shared_ptr<ReadableFile> file;
};

ResumableStream::ResumableStream(std::string path, std::optional<std::string> charset, bool growing)
    : path_(std::move(path)), charset_(std::move(charset)), growing_(growing), handle_(std::make_shared<Handle>()) {}

StatusOr<std::unique_ptr<ResumableStream>> ResumableStream::Open(std::shared_ptr<ReadableFile> file, std::string path,
                                                                 std::optional<std::string> charset, bool growing) {
  std::unique_ptr<ResumableStream> stream(new ResumableStream(std::move(path), std::move(charset), growing));
  stream->Resume(std::move(file));
  WEIR_RETURN_IF_ERROR(stream->OpenSource());
  return stream;
}

Status ResumableStream::OpenSource() {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<ByteStream> source, OpenByteStream(handle_, path_, charset_, growing_));
  WEIR_ASSIGN_OR_RETURN(const bool is_long_enough, source->Skip(source_offset_));
  if (!is_long_enough) return DataLoss("'{}' has become shorter while it was read; put it back as it was", path_);
  source_ = std::move(source);
  return OkStatus();
}

StatusOr<size_t> ResumableStream::Read(std::span<char> into) {
  while (!spooled_.empty() && spooled_.front().size() == 0) spooled_.pop_front();
  return spooled_.empty() ? ReadSource(into) : spooled_.front().Take(into);
}

StatusOr<size_t> ResumableStream::ReadSource(std::span<char> into) {
  if (!source_ && source_ended_) return 0;
  if (!source_) WEIR_RETURN_IF_ERROR(OpenSource());
  WEIR_ASSIGN_OR_RETURN(const size_t count, source_->Read(into));
  source_offset_ += count;
  source_ended_ = count == 0 && !growing_;
  return count;
}

StatusOr<bool> ResumableStream::Skip(uint64_t count) {
  if (!source_ || !spooled_.empty()) return ByteStream::Skip(count);
  source_offset_ += count;
  return source_->Skip(count);
}

void ResumableStream::StopGrowing() {
  growing_ = false;
  if (source_) source_->StopGrowing();
}

std::optional<uint64_t> ResumableStream::file_offset() const {
  return source_ && spooled_.empty() ? source_->file_offset() : std::nullopt;
}

Status ResumableStream::Unread(std::string_view bytes) {
  if (source_ended_) source_.reset();
  return spooled_.emplace_front().Append(bytes);
}

Status ResumableStream::SpoolAhead(uint64_t least_bytes) {
  constexpr uint64_t kGrowth = 8;
  if (!source_) return OkStatus();
  const uint64_t end = std::max(kGrowth * source_offset_, source_offset_ + least_bytes);
  Spool& ahead = spooled_.emplace_back();
  const std::shared_ptr<char[]> buffer = TakeReadBuffer(kReadBufferBytes);
  while (source_offset_ < end) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    // An error is met again when the reader gets there, and so has its place.
    const size_t count = ReadSource({buffer.get(), kReadBufferBytes}).value_or(0);
    if (count == 0) break;
    WEIR_RETURN_IF_ERROR(ahead.Append({buffer.get(), count}));
  }
  source_.reset();
  return OkStatus();
}

void ResumableStream::LetGoOfFile() { handle_->file.reset(); }

void ResumableStream::Resume(std::shared_ptr<ReadableFile> file) { handle_->file = std::move(file); }

}  // namespace weir
