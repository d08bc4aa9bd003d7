#include "connectors/filesystem/read/read_buffer.h"

#include <vector>

#include "common/base/mutex.h"
#include "common/base/scan.h"

namespace weir {
namespace {

class ReadBufferPool {
 public:
  std::unique_ptr<char[]> Take() {
    const MutexLock lock(mutex_);
    if (spare_.empty()) return std::make_unique_for_overwrite<char[]>(kReadBufferBytes + kScanPadding);
    std::unique_ptr<char[]> buffer = std::move(spare_.back());
    spare_.pop_back();
    return buffer;
  }

  void GiveBack(std::unique_ptr<char[]> buffer) {
    const MutexLock lock(mutex_);
    if (spare_.size() < kMaxSpareBytes / kReadBufferBytes) spare_.push_back(std::move(buffer));
  }

 private:
  static constexpr size_t kMaxSpareBytes = 4 << 20;

  Mutex mutex_;
  std::vector<std::unique_ptr<char[]>> spare_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<char[]> TakeReadBuffer(size_t size) {
  if (size != kReadBufferBytes) return std::make_unique_for_overwrite<char[]>(size + kScanPadding);
  static thread_local const auto pool = std::make_shared<ReadBufferPool>();
  return {pool->Take().release(), [owner = pool](char* buffer) { owner->GiveBack(std::unique_ptr<char[]>(buffer)); }};
}

}  // namespace weir
