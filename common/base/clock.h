#pragma once

#include <chrono>
#include <cstdint>
#include <limits>

namespace weir {

// A duration, or a time since 1970, in milliseconds. Watermarks and timers are of this type.
using Millis = int64_t;
inline constexpr Millis kMinTime = std::numeric_limits<Millis>::min();
inline constexpr Millis kMaxTime = std::numeric_limits<Millis>::max();

inline Millis WallMillis() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

// These two never go back, and count from an arbitrary start.
inline int64_t SteadyMicros() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}
inline Millis SteadyMillis() { return SteadyMicros() / 1000; }

// Division and remainder that round down, as times before 1970 need. REQUIRES: divisor > 0.
template <typename T>
constexpr T FloorDiv(T value, std::type_identity_t<T> divisor) {
  return (value / divisor) - (value % divisor < 0 ? 1 : 0);
}
template <typename T>
constexpr T FloorMod(T value, std::type_identity_t<T> divisor) {
  const T rest = value % divisor;
  return rest < 0 ? rest + divisor : rest;
}

// a + b, held at kMinTime or kMaxTime rather than overflowing.
constexpr Millis SaturatingAdd(Millis a, Millis b) {
  Millis sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return b < 0 ? kMinTime : kMaxTime;
  return sum;
}

}  // namespace weir
