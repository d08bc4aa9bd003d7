#include "worker/state/memory/pages.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

#include "worker/memory/heap_share.h"

namespace weir {
namespace {

size_t RoundUp(size_t number, size_t unit) { return (number + unit - 1) / unit * unit; }

}  // namespace

void* AllocatePages(size_t size) {
  HeapShare::Advance(size);
  if (size < kHugePage) {
    void* const memory = std::malloc(size);
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
  }
  // One huge page more is mapped, so that the block can start where one does.
  const size_t whole = RoundUp(size, kHugePage);
  void* const mapped = mmap(nullptr, whole + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<uintptr_t>(mapped);
  const size_t skipped = RoundUp(address, kHugePage) - address;
  char* const memory = static_cast<char*>(mapped) + skipped;
  if (skipped > 0) munmap(mapped, skipped);
  munmap(memory + whole, kHugePage - skipped);
  madvise(memory, size - (size % kHugePage), MADV_HUGEPAGE);
  return memory;
}

void FreePages::operator()(void* memory) const {
  if (size < kHugePage) {
    std::free(memory);
  } else {
    munmap(memory, RoundUp(size, kHugePage));
  }
}

}  // namespace weir
