// The engine's encodings of keys and of stored values. A value is a byte that is 0 for NULL, and then its content.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>

#include "weir/abi.h"

namespace weir::inline sdk {
namespace detail {

// Keys sort as their values do.
enum class Encoding : uint8_t { kKey, kStored };

[[noreturn]] void Fail(const std::string& message);

template <typename T>
void PutRaw(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

template <typename T>
T TakeRaw(std::string_view& in) {
  if (in.size() < sizeof(T)) Fail("a stored value is cut short");
  T value;
  std::memcpy(&value, in.data(), sizeof(T));
  in.remove_prefix(sizeof(T));
  return value;
}

inline bool TakeFlag(std::string_view& in) { return TakeRaw<char>(in) != 0; }

inline constexpr uint64_t kSignBit = uint64_t{1} << 63;
// Makes a double's bits sort as an integer's do, and back.
inline int64_t FlipNegative(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

void PutKeyText(std::string& out, std::string_view text);
void TakeKeyText(std::string_view& in, std::string& text);

// A cell is what a column holds: bool, int64_t, double, __int128_t or std::string_view.
template <Encoding kAs, typename Cell>
void PutCell(std::string& out, Cell cell) {
  if constexpr (std::is_same_v<Cell, std::string_view>) {
    if constexpr (kAs == Encoding::kKey) return PutKeyText(out, cell);
    PutRaw(out, static_cast<uint32_t>(cell.size()));
    out += cell;
  } else if constexpr (kAs == Encoding::kStored || std::is_same_v<Cell, bool>) {
    PutRaw(out, cell);
  } else if constexpr (std::is_same_v<Cell, int64_t>) {
    PutRaw(out, __builtin_bswap64(static_cast<uint64_t>(cell) ^ kSignBit));
  } else if constexpr (std::is_same_v<Cell, double>) {
    PutCell<kAs>(out, FlipNegative(std::bit_cast<int64_t>(std::isnan(cell) ? std::numeric_limits<double>::quiet_NaN()
                                                                           : cell + 0.0)));
  } else {
    PutCell<kAs>(out, static_cast<int64_t>(cell >> 64));
    PutRaw(out, __builtin_bswap64(static_cast<uint64_t>(cell)));
  }
}

// Not for text in a key.
template <Encoding kAs, typename Cell>
Cell TakeCell(std::string_view& in) {
  if constexpr (std::is_same_v<Cell, std::string_view>) {
    const auto size = TakeRaw<uint32_t>(in);
    if (in.size() < size) Fail("a stored value is cut short");
    const std::string_view text = in.substr(0, size);
    in.remove_prefix(size);
    return text;
  } else if constexpr (std::is_same_v<Cell, bool>) {
    return TakeFlag(in);
  } else if constexpr (kAs == Encoding::kStored) {
    return TakeRaw<Cell>(in);
  } else {
    const auto high = static_cast<int64_t>(__builtin_bswap64(TakeRaw<uint64_t>(in)) ^ kSignBit);
    if constexpr (std::is_same_v<Cell, int64_t>) return high;
    if constexpr (std::is_same_v<Cell, double>) return std::bit_cast<double>(FlipNegative(high));
    if constexpr (std::is_same_v<Cell, __int128_t>)
      return (__int128_t{high} << 64) | __builtin_bswap64(TakeRaw<uint64_t>(in));
  }
}

}  // namespace detail
}  // namespace weir::inline sdk
