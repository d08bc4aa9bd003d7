#include "common/base/quantities.h"

#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace weir {

std::string CountText(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string RateText(double rate) {
  return rate > 0 && rate < 10 ? fmt::format("{:.1f}", rate) : CountText(static_cast<uint64_t>(std::llround(rate)));
}

std::string ElapsedText(Millis millis) {
  const int64_t seconds = millis / 1000;
  if (seconds < 1) return fmt::format("{} ms", std::max<Millis>(millis, 0));
  if (seconds < 60) return fmt::format("{} s", seconds);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  if (seconds < 86400) return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{} d {} h", seconds / 86400, seconds / 3600 % 24);
}

std::string SizeText(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, kUnits.at(unit));
}

std::string ShareText(double share) { return fmt::format("{:.0f}%", share * 100); }

std::string WatermarkText(Millis watermark) {
  if (watermark == kMinTime) return "";
  if (watermark == kMaxTime) return "end";
  return absl::FormatTime("%Y-%m-%d %H:%M:%E3S", absl::FromUnixMillis(watermark), absl::UTCTimeZone());
}

}  // namespace weir
