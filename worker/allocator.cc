#include "worker/allocator.h"

#include <malloc.h>

namespace weir {

void KeepFreedMemory() {
  constexpr int kLargestKeptBlock = 4 << 20;
  constexpr int kMostKeptInAnArena = 16 << 20;
  // NOLINTBEGIN(concurrency-mt-unsafe): it is unsafe only before the first allocation.
  mallopt(M_MMAP_THRESHOLD, kLargestKeptBlock);
  mallopt(M_TRIM_THRESHOLD, kMostKeptInAnArena);
  // NOLINTEND(concurrency-mt-unsafe)
}

void ReturnFreedMemory() { malloc_trim(0); }

}  // namespace weir
