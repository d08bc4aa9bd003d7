// Raw memory for columns and encoded rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

namespace weir {

// Growable bytes that, unlike a vector's, start uninitialised. Aligned to 16. Growing moves them, which ends all
// pointers into them, and may throw as `new` does, which leaves them as they were. For one thread at a time.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Buffer() { ::operator delete(data_); }

  char* data() { return data_; }
  const char* data() const { return data_; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  std::string_view view() const { return {data_, size_}; }

  void Reserve(size_t capacity) {
    if (capacity > capacity_) [[unlikely]]
      Grow(capacity);
  }
  // Keeps the contents, but may move them.
  void Resize(size_t size) {
    Reserve(size);
    size_ = size;
  }
  // Adds `size` bytes and returns where they start.
  char* Extend(size_t size) {
    Resize(size_ + size);
    return data_ + size_ - size;
  }
  void Append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(Extend(bytes.size()), bytes.data(), bytes.size());
  }
  void Clear() { size_ = 0; }

 private:
  void Grow(size_t capacity);

  char* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Hands out unaligned bytes that stay in place until the arena is destroyed. One thread at a time may allocate, while
// any may read what was handed out before.
class Arena {
 public:
  char* Allocate(size_t size) {
    if (size > static_cast<size_t>(end_ - next_)) [[unlikely]]
      AddBlock(size);
    return std::exchange(next_, next_ + size);
  }
  std::string_view Copy(std::string_view bytes) {
    if (bytes.empty()) return {};
    return {static_cast<char*>(std::memcpy(Allocate(bytes.size()), bytes.data(), bytes.size())), bytes.size()};
  }
  // Takes back the last `size` bytes of the latest allocation.
  void Shrink(size_t size) { next_ -= size; }

  size_t allocated_bytes() const { return allocated_bytes_; }

 private:
  void AddBlock(size_t size);

  std::vector<Buffer> blocks_;
  char* next_ = nullptr;
  char* end_ = nullptr;
  size_t allocated_bytes_ = 0;
};

}  // namespace weir
