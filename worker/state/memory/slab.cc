#include "worker/state/memory/slab.h"

#include <algorithm>

namespace weir {

void Slab::FreeDeferred() {
  for (const auto& [block, size] : std::exchange(deferred_, {})) Free(block, size);
}

void* Slab::AllocateInNewChunk(size_t size) {
  constexpr size_t kFirstChunk = size_t{4} << 10;
  constexpr size_t kLargestChunk = size_t{16} << 20;
  const size_t least = allocated_bytes_ < 2 * kHugePage ? kFirstChunk : kHugePage;
  const size_t usual = std::clamp(std::bit_floor(allocated_bytes_ / 4), least, kLargestChunk);
  // A large block gets a chunk of its own, so that the rest of the current one is not wasted.
  const bool alone = size > usual / 4;
  auto* chunk = static_cast<char*>(chunks_.emplace_back(MakePages(alone ? size : usual)).get());
  allocated_bytes_ += alone ? size : usual;
  if (!alone) {
    next_ = chunk + size;
    end_ = chunk + usual;
  }
  return chunk;
}

}  // namespace weir
