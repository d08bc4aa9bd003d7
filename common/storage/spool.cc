#include "common/storage/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "common/base/mutex.h"

namespace weir {
namespace {

constexpr uint64_t kBlockBytes = 64 << 10;

// It is open while any block is taken, and so frees its space with the last. Thread-safe.
class SpoolFile {
 public:
  // Never destroyed, as threads may spool while the process exits.
  static SpoolFile& OfProcess() {
    static auto* const file = new SpoolFile;
    return *file;
  }

  void SetDirectory(std::string path) {
    const MutexLock lock(mutex_);
    directory_ = std::move(path);
  }

  StatusOr<uint32_t> TakeBlock() {
    const MutexLock lock(mutex_);
    if (block_count_ == 0) WEIR_RETURN_IF_ERROR(Open());
    if (free_.empty()) {
      // GiveBack is called by destructors, and must not allocate.
      if (free_.capacity() <= block_count_) free_.reserve(size_t{2} * (block_count_ + 1));
      return block_count_++;
    }
    const uint32_t block = free_.back();
    free_.pop_back();
    return block;
  }

  void GiveBack(uint32_t block) {
    const MutexLock lock(mutex_);
    free_.push_back(block);
    if (free_.size() < block_count_) return;
    ::close(descriptor_);
    free_.clear();
    block_count_ = 0;
  }

  // Calls pread or pwrite for bytes of one block that is taken, and gives how many it moved, which is at least one.
  template <typename Call, typename Byte>
  StatusOr<size_t> Transfer(Call call, uint32_t block, uint64_t position, std::span<Byte> bytes) {
    MutexLock lock(mutex_);
    const int descriptor = descriptor_;
    lock.Unlock();
    const uint64_t within = position % kBlockBytes;
    const size_t size = std::min<uint64_t>(bytes.size(), kBlockBytes - within);
    const ssize_t count = TEMP_FAILURE_RETRY(call(descriptor, bytes.data(), size, (block * kBlockBytes) + within));
    if (count > 0) return count;
    const int cause = count < 0 ? errno : EIO;
    lock.Lock();
    return SystemError(cause, "keep data in", directory_);
  }

 private:
  Status Open() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::error_code error;
    if (directory_.empty()) directory_ = std::filesystem::temp_directory_path(error);
    std::string path = directory_ + "/spool-XXXXXX";
    descriptor_ = ::mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) return SystemError(errno, "create a file in", directory_);
    ::unlink(path.c_str());
    return OkStatus();
  }

  Mutex mutex_;
  std::string directory_ ABSL_GUARDED_BY(mutex_);
  int descriptor_ ABSL_GUARDED_BY(mutex_) = -1;
  uint32_t block_count_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<uint32_t> free_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void SetSpoolDirectory(std::string path) { SpoolFile::OfProcess().SetDirectory(std::move(path)); }

Spool::~Spool() {
  for (size_t index = begin_ / kBlockBytes; index < blocks_.size(); ++index)
    SpoolFile::OfProcess().GiveBack(blocks_[index]);
}

Status Spool::Append(std::string_view bytes) {
  SpoolFile& file = SpoolFile::OfProcess();
  while (!bytes.empty()) {
    if (end_ == blocks_.size() * kBlockBytes) {
      WEIR_ASSIGN_OR_RETURN(const uint32_t block, file.TakeBlock());
      blocks_.push_back(block);
    }
    WEIR_ASSIGN_OR_RETURN(const size_t count, file.Transfer(::pwrite, blocks_.back(), end_, std::span(bytes)));
    end_ += count;
    bytes.remove_prefix(count);
  }
  return OkStatus();
}

StatusOr<size_t> Spool::Take(std::span<char> into) {
  SpoolFile& file = SpoolFile::OfProcess();
  const size_t total = std::min<uint64_t>(into.size(), size());
  for (into = into.first(total); !into.empty();) {
    const uint32_t block = blocks_[begin_ / kBlockBytes];
    WEIR_ASSIGN_OR_RETURN(const size_t count, file.Transfer(::pread, block, begin_, into));
    begin_ += count;
    into = into.subspan(count);
    if (begin_ % kBlockBytes == 0) file.GiveBack(block);
  }
  return total;
}

}  // namespace weir
