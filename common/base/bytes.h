// Reading and writing the numbers and strings of binary formats. Fixed widths are little-endian. For a
// big-endian format, pass them through htobe32, be32toh and their like.
#pragma once

#include <endian.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

namespace weir {

static_assert(std::endian::native == std::endian::little);

// These two need no alignment, and check no bounds.
template <typename T>
T Load(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
void Store(char* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

template <typename T>
void PutFixed(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

// A 32-bit length, then the bytes.
inline void PutSized(std::string& out, std::string_view bytes) {
  PutFixed(out, static_cast<uint32_t>(bytes.size()));
  out.append(bytes);
}

// Eight bytes that sort as the number does.
inline uint64_t ToOrdered(int64_t value) { return htobe64(value ^ INT64_MIN); }
inline int64_t FromOrdered(uint64_t bits) { return static_cast<int64_t>(be64toh(bits)) ^ INT64_MIN; }
inline void PutOrdered(std::string& out, int64_t value) { PutFixed(out, ToOrdered(value)); }
inline int64_t LoadOrdered(const char* from) { return FromOrdered(Load<uint64_t>(from)); }

// Equality without a call, for keys, most of which are a few words long.
inline bool SameBytes(std::string_view a, std::string_view b) {
  constexpr size_t kWord = sizeof(uint64_t);
  const size_t size = a.size();
  if (size != b.size() || size < kWord) return a == b;
  const auto differ = [&](size_t at) { return Load<uint64_t>(a.data() + at) != Load<uint64_t>(b.data() + at); };
  for (size_t at = 0; at + kWord < size; at += kWord) {
    if (differ(at)) return false;
  }
  return !differ(size - kWord);
}

// Copies without a call if there are few bytes, as in most keys. Gives the end of the copy.
inline char* CopyBytes(std::string_view bytes, char* to) {
  const char* from = bytes.data();
  const size_t size = bytes.size();
  // Two moves, which may overlap, cover any size from one width to twice that.
  const auto copy_ends = [&](auto width) {
    std::memcpy(to, from, width);
    std::memcpy(to + size - width, from + size - width, width);
  };
  if (size >= 8 && size <= 16) {
    copy_ends(std::integral_constant<size_t, 8>());
  } else if (size > 16 && size <= 32) {
    copy_ends(std::integral_constant<size_t, 16>());
  } else if (size > 0) {
    std::memcpy(to, from, size);
  }
  return to + size;
}

// Reads untrusted bytes. A read past the end gives zero or nothing, and clears ok() for good, so a caller may read
// a whole record and check once. It borrows the bytes, and its views point into them.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(size_t size) {
    if (size > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }
  template <typename T>
  T Fixed() {
    const std::string_view bytes = Bytes(sizeof(T));
    return ok_ ? Load<T>(bytes.data()) : T{};
  }
  std::string_view Sized() { return Bytes(Fixed<uint32_t>()); }

  std::string_view rest() const { return rest_; }
  bool ok() const { return ok_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

// XXH3 (64 bits). Stored formats depend on its values.
uint64_t HashBytes(std::string_view bytes);

}  // namespace weir
