#include "connectors/filesystem/read/file_window.h"

#include <algorithm>

#include "common/base/scan.h"
#include "common/format/format.h"
#include "connectors/filesystem/read/read_buffer.h"

namespace weir {

FileWindow::FileWindow(std::shared_ptr<ByteStream> stream, ContentHasher hasher, uint64_t limit, bool growing)
    : stream_(std::move(stream)), hasher_(std::move(hasher)), limit_(limit), growing_(growing) {}

Status FileWindow::Extend() {
  if (!damage_.ok()) {
    Pass(bytes_.size());
    return damage_;
  }
  if (bytes_.size() > kMaxRecordBytes) {
    return InvalidArgument(
        "the record is longer than the limit of {} MB\nlook for a quote that is never closed, and check the table's "
        "'format'",
        kMaxRecordBytes >> 20);
  }
  // Batches may point into the old buffer.
  const size_t capacity = std::clamp(bytes_.size() * 2, kReadBufferBytes, kMaxRecordBytes + kReadBufferBytes);
  std::shared_ptr<char[]> buffer = TakeReadBuffer(capacity);
  std::ranges::copy(bytes_, buffer.get());
  size_t size = bytes_.size();
  is_dry_ = false;
  while (!is_last_ && !is_dry_ && capacity - size >= ByteStream::kMinRead) {
    const size_t room = std::min<uint64_t>(capacity - size, limit_ - offset() - size);
    const StatusOr<size_t> count = room > 0 ? stream_->Read({buffer.get() + size, room}) : size_t{0};
    if (!count.ok()) {
      damage_ = count.status();
      break;
    }
    is_dry_ = *count == 0 && growing_;
    is_last_ = *count == 0 && !growing_;
    size += *count;
  }
  std::fill_n(buffer.get() + size, kScanPadding, '\0');
  bytes_ = {buffer.get(), size};
  buffer_ = std::move(buffer);
  return OkStatus();
}

StatusOr<std::string> FileWindow::Peek(size_t size) {
  while (bytes_.size() < size && !is_last_) {
    WEIR_RETURN_IF_ERROR(Extend());
    if (is_dry_) break;
  }
  return std::string(bytes_.substr(0, size));
}

void FileWindow::Pass(size_t count) {
  hasher_.Add(bytes_.substr(0, count));
  bytes_.remove_prefix(count);
}

void FileWindow::StopGrowing() {
  growing_ = false;
  stream_->StopGrowing();
}

}  // namespace weir
