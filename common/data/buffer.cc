#include "common/data/buffer.h"

#include <algorithm>

#include "common/data/buffer_allowance.h"

namespace weir {

void Buffer::Grow(size_t capacity) {
  capacity = std::max({capacity, capacity_ * 2, size_t{64}});
  BufferAllowance::Spend(capacity - capacity_);
  auto* grown = static_cast<char*>(::operator new(capacity));
  if (data_ != nullptr) std::memcpy(grown, data_, capacity_);
  ::operator delete(std::exchange(data_, grown));
  capacity_ = capacity;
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
