// The primitives of Avro's binary encoding.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/bytes.h"

namespace weir::avro {

// Reads untrusted bytes. A read past the end gives zero or nothing, and clears ok() for good.
class Input {
 public:
  explicit Input(std::string_view bytes)
      : next_(bytes.data()),
        end_(next_ + bytes.size()),
        allowance_(4096 + (2 * bytes.size()) + std::min(30 * bytes.size(), kMostValuesWithoutBytes)) {}

  int64_t Long() {
    uint64_t bits = 0;
    for (int shift = 0; next_ != end_ && shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(*next_++);
      bits |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return static_cast<int64_t>((bits >> 1) ^ -(bits & 1));
    }
    Fail();
    return 0;
  }
  std::string_view Bytes(uint64_t size) {
    if (size > static_cast<uint64_t>(end_ - next_)) [[unlikely]] {
      Fail();
      size = 0;
    }
    next_ += size;
    return {next_ - size, size};
  }
  std::string_view Sized() { return Bytes(Long()); }
  template <typename T>
  T Fixed() {
    const std::string_view bytes = Bytes(sizeof(T));
    return bytes.empty() ? T{} : Load<T>(bytes.data());
  }

  // The number of items in the next block of an array or a map, which is 0 after the last.
  uint64_t BlockCount() {
    const int64_t count = Long();
    if (count < 0) Long();  // The block's size in bytes.
    const uint64_t items = count < 0 ? -static_cast<uint64_t>(count) : count;
    return Spend(items) ? items : 0;
  }
  // Values can take no bytes at all, so a few bytes could ask for any amount of work. This counts them.
  bool Spend(uint64_t values) {
    if (values > allowance_) [[unlikely]] {
      Fail();
    } else {
      allowance_ -= values;
    }
    return ok_;
  }

  void Fail() {
    ok_ = false;
    next_ = end_;
  }
  bool ok() const { return ok_; }
  std::string_view rest() const { return {next_, end_}; }

 private:
  static constexpr size_t kMostValuesWithoutBytes = size_t{1} << 24;

  const char* next_;
  const char* end_;
  uint64_t allowance_;
  bool ok_ = true;
};

inline void WriteLong(int64_t value, std::string& out) {
  uint64_t bits = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
  for (; bits >= 0x80; bits >>= 7) out += static_cast<char>(bits | 0x80);
  out += static_cast<char>(bits);
}

inline void WriteSized(std::string_view bytes, std::string& out) {
  WriteLong(std::ssize(bytes), out);
  out += bytes;
}

}  // namespace weir::avro
