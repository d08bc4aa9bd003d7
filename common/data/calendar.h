// The proleptic Gregorian calendar, on days since 1970.
#pragma once

#include <cstdint>

#include "common/base/clock.h"

namespace weir {

inline constexpr int64_t kSecondsPerDay = 86'400;
inline constexpr int64_t kMillisPerDay = 86'400'000;

struct CivilDate {
  int64_t year = 1970;
  int month = 1;
  int day = 1;
};

constexpr bool IsLeapYear(int64_t year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

constexpr int DaysInMonth(int64_t year, int month) {
  if (month == 2) return IsLeapYear(year) ? 29 : 28;
  return 30 + ((month + (month / 8)) % 2);
}

// Both conversions count in 400-year cycles of years that start in March, so that leap days come last.
inline constexpr int64_t kDaysPerCycle = 146'097;
inline constexpr int64_t kDaysFromMarchOfYearZero = 719'468;

constexpr int64_t DaysFromCivil(CivilDate date) {
  const int64_t year = date.year - (date.month <= 2 ? 1 : 0);
  const int64_t cycle = FloorDiv(year, 400);
  const auto years = static_cast<uint32_t>(year - (cycle * 400));
  const auto months = static_cast<uint32_t>(date.month > 2 ? date.month - 3 : date.month + 9);
  const uint32_t days = (years * 365) + (years / 4) - (years / 100) + (((153 * months) + 2) / 5);
  return (cycle * kDaysPerCycle) + days + date.day - 1 - kDaysFromMarchOfYearZero;
}

constexpr CivilDate CivilFromDays(int64_t days) {
  const int64_t cycle = FloorDiv(days + kDaysFromMarchOfYearZero, kDaysPerCycle);
  const auto rest = static_cast<uint32_t>(days + kDaysFromMarchOfYearZero - (cycle * kDaysPerCycle));
  const uint32_t years = (rest - (rest / 1460) + (rest / 36'524) - (rest / 146'096)) / 365;
  const uint32_t day_of_year = rest - ((years * 365) + (years / 4) - (years / 100));
  const uint32_t months = ((5 * day_of_year) + 2) / 153;
  return {.year = (cycle * 400) + years + (months >= 10 ? 1 : 0),
          .month = static_cast<int>(months < 10 ? months + 3 : months - 9),
          .day = static_cast<int>(day_of_year - (((153 * months) + 2) / 5) + 1)};
}

// From 1 for Monday to 7 for Sunday.
constexpr int IsoWeekday(int64_t days) { return static_cast<int>(FloorMod(days + 3, 7)) + 1; }

}  // namespace weir
