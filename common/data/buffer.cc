#include "common/data/buffer.h"

#include <algorithm>

#include "common/base/status.h"

namespace weir {

void Buffer::Grow(size_t capacity) {
  capacity_ = std::max({capacity, capacity_ * 2, size_t{64}});
  void* grown = std::realloc(data_, capacity_);
  WEIR_CHECK(grown != nullptr);
  data_ = static_cast<char*>(grown);
}

void Arena::AddBlock(size_t size) {
  constexpr size_t kFirstBlock = 256;
  constexpr size_t kLargestBlock = size_t{64} << 10;
  Buffer& block = blocks_.emplace_back();
  block.Resize(std::max(size, std::clamp(allocated_bytes_, kFirstBlock, kLargestBlock)));
  next_ = block.data();
  end_ = next_ + block.size();
  allocated_bytes_ += block.size();
}

}  // namespace weir
