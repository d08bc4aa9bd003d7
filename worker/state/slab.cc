#include "worker/state/slab.h"

#include <algorithm>

namespace weir {

void* Slab::AllocateInNewChunk(size_t size) {
  constexpr size_t kFirstChunk = size_t{4} << 10;
  constexpr size_t kLargestChunk = size_t{4} << 20;
  const size_t usual = std::clamp(std::bit_floor(allocated_bytes_ / 8), kFirstChunk, kLargestChunk);
  // A large block gets a chunk of its own, so that the rest of the current one is not wasted.
  const bool alone = size > usual / 4;
  Buffer& chunk = chunks_.emplace_back();
  chunk.Resize(alone ? size : usual);
  allocated_bytes_ += chunk.size();
  if (!alone) {
    next_ = chunk.data() + size;
    end_ = chunk.data() + chunk.size();
  }
  return chunk.data();
}

}  // namespace weir
