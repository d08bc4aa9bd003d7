// Java's patterns for dates and times, such as "yyyy-MM-dd HH:mm:ss", in English.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/scalar_text.h"

namespace weir {

// A date and time as written, and its offset from UTC in seconds if it names one.
struct WrittenTime {
  Timestamp wall_clock;
  std::optional<int> offset;
};

// Immutable once compiled, so any thread may use it, each with a TimeZone of its own.
class TimePattern {
 public:
  // Flink uses DateTimeFormatter for timestamps, and the older SimpleDateFormat for epoch seconds and
  // text. In the older one, S counts milliseconds, u is the day of the week, and parsing is lenient.
  enum class Dialect : uint8_t { kModern, kLegacy };

  static StatusOr<TimePattern> Compile(std::string_view pattern, Dialect dialect);

  // Times in the same multiple of this many seconds are written alike. 0 if even those of one second are not.
  int64_t resolution() const { return resolution_; }
  void Write(Timestamp wall_clock, const TimeZone& zone, std::string& out) const;
  // Fields that the pattern lacks are those of 1970-01-01 00:00.
  std::optional<WrittenTime> Read(std::string_view text) const;

 private:
  // A run of one letter, a bracket around an optional part, or with no letter, text.
  struct Token {
    char letter = 0;
    int count = 0;
    std::string text;
  };
  class Reading;

  void WriteField(const Token& token, Timestamp time, const TimeZone& zone, std::string& out) const;

  std::vector<Token> tokens_;
  bool legacy_ = false;
  int64_t resolution_ = 0;
};

}  // namespace weir
