// Memory for what state holds in bulk. State is read at random and grows by gigabytes, so huge pages spare it
// most TLB misses and page faults.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace weir {

inline constexpr size_t kHugePage = size_t{2} << 20;

// Uninitialised and aligned to 16. From kHugePage up, it lies in huge pages where the system has them, and goes back to
// the system when it is freed. Throws as `new` does.
void* AllocatePages(size_t size);

struct FreePages {
  void operator()(void* memory) const;

  // As it was allocated.
  size_t size = 0;
};
using Pages = std::unique_ptr<void, FreePages>;

inline Pages MakePages(size_t size) { return {AllocatePages(size), FreePages{size}}; }

template <typename T>
struct PageAllocator {
  using value_type = T;

  // NOLINTNEXTLINE(bugprone-sizeof-expression): the elements may be pointers.
  T* allocate(size_t count) { return static_cast<T*>(AllocatePages(count * sizeof(T))); }
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  void deallocate(T* memory, size_t count) { FreePages{count * sizeof(T)}(static_cast<void*>(memory)); }
  friend bool operator==(PageAllocator a, PageAllocator b) = default;
};

// For a list with an element for each entry of a table.
template <typename T>
using PageVector = std::vector<T, PageAllocator<T>>;

}  // namespace weir
