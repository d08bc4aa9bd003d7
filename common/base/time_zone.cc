#include "common/base/time_zone.h"

#include <absl/time/civil_time.h>

#include <optional>

#include "common/base/strings.h"

namespace weir {
namespace {

// "+8", "+08", "+0800" or "+08:00", in seconds.
std::optional<int> ParseZoneOffset(std::string_view text) {
  if (text.size() < 2 || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  std::string_view hour_text = text.substr(1);
  std::string_view minute_text = "0";
  if (const size_t colon = hour_text.find(':'); colon != std::string_view::npos || hour_text.size() == 4) {
    minute_text = hour_text.substr(colon == std::string_view::npos ? 2 : colon + 1);
    hour_text = hour_text.substr(0, std::min<size_t>(colon, 2));
  }
  const std::optional<int64_t> hours = ToInteger(hour_text);
  const std::optional<int64_t> minutes = ToInteger(minute_text);
  if (!hours || !minutes || *hours < 0 || *hours > 18 || *minutes < 0 || *minutes > 59) return std::nullopt;
  return static_cast<int>((*hours * 3600) + (*minutes * 60)) * (text[0] == '-' ? -1 : 1);
}

// Abseil would open any path that it is given.
bool LooksLikeZoneName(std::string_view name) {
  constexpr std::string_view kAllowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_+-";
  return !name.empty() && name[0] != '/' && name.find_first_not_of(kAllowed) == std::string_view::npos;
}

}  // namespace

StatusOr<TimeZone> TimeZone::Load(std::string_view name) {
  TimeZone zone;
  if (name == "UTC" || name == "GMT" || name == "Z") return zone;
  if (name == "default") {
    zone.zone_ = absl::LocalTimeZone();
    return zone;
  }
  const bool prefixed = name.starts_with("GMT") || name.starts_with("UTC");
  if (const std::optional<int> offset = ParseZoneOffset(name.substr(prefixed ? 3 : 0))) {
    zone.zone_ = absl::FixedTimeZone(*offset);
    return zone;
  }
  if (LooksLikeZoneName(name) && absl::LoadTimeZone(std::string(name), &zone.zone_)) return zone;
  return InvalidArgument("unknown time zone {}; use a name such as 'Asia/Tokyo' or an offset such as 'GMT+08:00'",
                         Quoted(name));
}

int64_t TimeZone::OffsetAtWallClock(int64_t seconds) const {
  // No clock change moves the wall clock by more than a day.
  constexpr int64_t kMargin = int64_t{2} * 86400;
  const int64_t offset = OffsetAtInstant(seconds);
  if (seconds - kMargin >= valid_from_ && seconds + kMargin < valid_until_) return offset;
  return seconds - absl::ToUnixSeconds(zone_.At(absl::CivilSecond(1970) + seconds).pre);
}

void TimeZone::Remember(int64_t seconds) const {
  const absl::Time instant = absl::FromUnixSeconds(seconds);
  offset_ = zone_.At(instant).offset;
  const auto instant_of = [&](const absl::TimeZone::CivilTransition& change) {
    return absl::ToUnixSeconds(zone_.At(change.to).trans);
  };
  absl::TimeZone::CivilTransition change;
  valid_from_ = zone_.PrevTransition(instant + absl::Seconds(1), &change) ? instant_of(change) : INT64_MIN;
  valid_until_ = zone_.NextTransition(instant, &change) ? instant_of(change) : INT64_MAX;
  // Abseil lists clock changes for some centuries only, and applies the zone's rule beyond them.
  constexpr int64_t kYear2400 = 13'569'465'600;
  if (seconds >= kYear2400) valid_from_ = seconds;
  valid_until_ = std::min(valid_until_, std::max(kYear2400, seconds + 1));
}

}  // namespace weir
