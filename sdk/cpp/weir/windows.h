// The kinds of windows, for KeyedStream::Window and Table::Window.
#pragma once

#include <cstdint>
#include <tuple>

#include "weir/record.h"

namespace weir::inline sdk {

struct Windows {
  enum class Kind : uint8_t { kSliding, kSession, kCount };

  // By the clock rather than by the rows' event time.
  [[nodiscard]] Windows InProcessingTime() const {
    Windows windows = *this;
    windows.clock = abi::Clock::kProcessing;
    return windows;
  }

  Kind kind = Kind::kSliding;
  // In milliseconds, or in rows. A session's size is its gap.
  int64_t size = 0;
  int64_t slide = 0;
  int64_t offset = 0;
  abi::Clock clock = abi::Clock::kEvent;
};

// These throw unless sizes are positive. Windows of time are aligned to 1970, plus `offset`.
Windows Tumbling(Duration size, Duration offset = {});
Windows Sliding(Duration size, Duration slide, Duration offset = {});
// Rows at most `gap` apart share a session, which ends `gap` after its last row.
Windows Sessions(Duration gap);
// Of a key's last `size` rows, after every `slide` rows; by default, `size`. Rows left over at the end give nothing.
Windows Counting(int64_t size, int64_t slide = 0);

// Why a window gives a result: before its end, at its end, or for a row that came after that.
enum class Firing : uint8_t { kEarly, kOnTime, kLate };

// It holds the times from `start` on and before `end`. For a count window, both are the time of its last row.
struct Window {
  Timestamp start;
  Timestamp end;
  Firing firing = Firing::kOnTime;
};

// What WindowedStream::Aggregate gives, unless it is told otherwise.
template <typename Key, typename Result>
struct Windowed {
  Key key{};
  Timestamp window_start;
  Timestamp window_end;
  Result value{};

  friend bool operator==(const Windowed&, const Windowed&) = default;
};

template <typename Key, typename Result>
constexpr auto WeirFields(const Windowed<Key, Result>* /*record*/) {
  using Self = Windowed<Key, Result>;
  return std::tuple{detail::Member{"key", &Self::key}, detail::Member{"window_start", &Self::window_start},
                    detail::Member{"window_end", &Self::window_end}, detail::Member{"value", &Self::value}};
}

// The aggregate that counts rows.
struct Count {
  int64_t rows = 0;

  void Add(const auto& /*record*/) { ++rows; }
  void Merge(const Count& other) { rows += other.rows; }
  [[nodiscard]] int64_t Result() const { return rows; }
};
WEIR_RECORD(Count, rows);

}  // namespace weir::inline sdk
