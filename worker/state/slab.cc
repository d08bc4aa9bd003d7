#include "worker/state/slab.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

namespace weir {

void AdviseHugePages([[maybe_unused]] void* memory, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (size >= kHugePage && std::align(page, page, memory, size) != nullptr)
    madvise(memory, size - (size % page), MADV_HUGEPAGE);
#endif
}

void* Slab::AllocateInNewChunk(size_t size) {
  constexpr size_t kFirstChunk = size_t{4} << 10;
  constexpr size_t kLargestChunk = size_t{16} << 20;
  const size_t usual = std::clamp(std::bit_floor(allocated_bytes_ / 4), kFirstChunk, kLargestChunk);
  // A large block gets a chunk of its own, so that the rest of the current one is not wasted.
  const bool alone = size > usual / 4;
  Buffer& chunk = chunks_.emplace_back();
  chunk.Resize(alone ? size : usual);
  AdviseHugePages(chunk.data(), chunk.size());
  allocated_bytes_ += chunk.size();
  if (!alone) {
    next_ = chunk.data() + size;
    end_ = chunk.data() + chunk.size();
  }
  return chunk.data();
}

}  // namespace weir
