// The types that records are made of, beside those of the standard library.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>

#include "weir/abi.h"

// The inline namespace keeps these names apart from the engine's.
namespace weir::inline sdk {

using Duration = std::chrono::milliseconds;
// TIMESTAMP(3).
using Timestamp = std::chrono::sys_time<Duration>;
using Date = std::chrono::sys_days;

// DECIMAL(kPrecision, kScale).
template <int kPrecision, int kScale>
struct Decimal {
  static_assert(0 <= kScale && kScale <= kPrecision && 1 <= kPrecision && kPrecision <= 38);

  // The value times 10 to the power of kScale.
  __int128_t unscaled = 0;

  [[nodiscard]] double ToDouble() const {
    double divisor = 1;
    for (int i = 0; i < kScale; ++i) divisor *= 10;
    return static_cast<double>(unscaled) / divisor;
  }
  friend auto operator<=>(const Decimal&, const Decimal&) = default;
};

// BYTES. A std::string is text, and must be UTF-8.
struct Bytes {
  std::string data;

  friend auto operator<=>(const Bytes&, const Bytes&) = default;
};

// kInsert, kUpdateBefore, kUpdateAfter or kDelete.
using ChangeKind = abi::Change;

// A stream of these is the changelog of a table.
template <typename T>
struct Change {
  ChangeKind kind = ChangeKind::kInsert;
  T value{};

  [[nodiscard]] bool retracts() const { return kind == ChangeKind::kUpdateBefore || kind == ChangeKind::kDelete; }
  friend bool operator==(const Change&, const Change&) = default;
};

// Throw it to have the job restart from its last checkpoint. Any other exception fails the job.
using Transient = abi::Transient;

// One of the parallel instances of an operator.
struct Subtask {
  std::string job_id;
  // Rises with each restart.
  uint32_t attempt = 0;
  uint32_t index = 0;
  uint32_t count = 1;
};

}  // namespace weir::inline sdk
