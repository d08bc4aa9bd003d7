#include "worker/state/memory/pages.h"

#include <sys/mman.h>

#include "common/base/status.h"

namespace weir {

void* AllocatePages(size_t size) {
  const bool huge = size >= kHugePage;
  void* memory = nullptr;
  WEIR_CHECK(posix_memalign(&memory, huge ? kHugePage : alignof(std::max_align_t), size) == 0);
  if (huge) madvise(memory, size - (size % kHugePage), MADV_HUGEPAGE);
  return memory;
}

}  // namespace weir
