#pragma once

#include <absl/base/config.h>

#include <array>
#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "worker/state/memory/pages.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace weir {

// The memory of one table: blocks by size class, aligned to 8, with a free list for each class.
// Everything goes at once when the table is evicted, so what lives here needs no destructor.
class Slab {
 public:
  void* Allocate(size_t size) {
    const size_t size_class = ClassOf(size);
    if (FreeBlock* block = free_[size_class]) {
      SetUsable(block, size_class, true);
      free_[size_class] = block->next;
      return block;
    }
    return AllocateForGood(SizeOf(size_class));
  }
  // For a block that is never freed, and so needs no class. It is aligned only if all sizes before it were.
  void* AllocateForGood(size_t size) {
    if (size > static_cast<size_t>(end_ - next_)) [[unlikely]]
      return AllocateInNewChunk(size);
    return std::exchange(next_, next_ + size);
  }
  // `size` is what was asked of Allocate.
  void Free(void* block, size_t size) {
    const size_t size_class = ClassOf(size);
    SetUsable(block, size_class, true);
    free_[size_class] = new (block) FreeBlock{free_[size_class]};
    SetUsable(block, size_class, false);
  }
  // A block that another thread may still read stays as it is until FreeDeferred.
  void FreeLater(void* block, size_t size) { deferred_.emplace_back(block, size); }
  bool has_deferred() const { return !deferred_.empty(); }
  void FreeDeferred();
  static bool SameClass(size_t a, size_t b) { return ClassOf(a) == ClassOf(b); }

  size_t allocated_bytes() const { return allocated_bytes_; }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  // Steps of 8 bytes up to kSmall, then four classes for each doubling.
  static constexpr size_t kSmall = 512;
  static constexpr size_t kSmallClasses = kSmall / 8;
  static size_t ClassOf(size_t size) {
    if (size <= kSmall) return size == 0 ? 0 : (size - 1) / 8;
    const size_t bits = std::bit_width(size - 1);
    return kSmallClasses + ((bits - 10) * 4) + (((size - 1) >> (bits - 3)) & 3);
  }
  static size_t SizeOf(size_t size_class) {
    if (size_class < kSmallClasses) return (size_class + 1) * 8;
    const size_t step = size_class - kSmallClasses;
    return (5 + (step % 4)) << (7 + (step / 4));
  }
  // Lets ASan see a use after Free, and clears the marks that Abseil's B-tree leaves on its nodes.
  static void SetUsable([[maybe_unused]] void* block, [[maybe_unused]] size_t size_class,
                        [[maybe_unused]] bool usable) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    (usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(block, SizeOf(size_class));
#endif
  }
  void* AllocateInNewChunk(size_t size);

  std::array<FreeBlock*, kSmallClasses + 128> free_ = {};
  std::vector<Pages> chunks_;
  std::vector<std::pair<void*, size_t>> deferred_;
  char* next_ = nullptr;
  char* end_ = nullptr;
  size_t allocated_bytes_ = 0;
};

// Lets a container live in a slab.
template <typename T>
struct SlabAllocator {
  using value_type = T;

  explicit SlabAllocator(Slab* memory) : slab(memory) {}
  template <typename U>
  SlabAllocator(const SlabAllocator<U>& other) : slab(other.slab) {}

  T* allocate(size_t count) { return static_cast<T*>(slab->Allocate(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { slab->Free(block, count * sizeof(T)); }
  friend bool operator==(SlabAllocator a, SlabAllocator b) = default;

  Slab* slab;
};

}  // namespace weir
