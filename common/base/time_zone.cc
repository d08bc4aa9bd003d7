#include "common/base/time_zone.h"

#include <absl/time/civil_time.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "common/base/strings.h"

namespace weir {
namespace {

// "+8", "+08", "+530", "+0800", "+08:00" or "+08:00:30", in seconds.
std::optional<int> ParseZoneOffset(std::string_view text) {
  if (text.size() < 2 || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  std::vector<std::string_view> parts = SplitText(text.substr(1), ':');
  if (const std::string_view all = parts[0]; parts.size() == 1 && all.size() > 2)
    parts = {all.substr(0, all.size() - 2), all.substr(all.size() - 2)};
  if (parts.size() > 3) return std::nullopt;
  parts.resize(3, "0");
  int64_t seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::optional<int64_t> count = ToInteger(parts[i]);
    if (!count || *count < 0 || *count > (i == 0 ? 18 : 59)) return std::nullopt;
    seconds = (seconds * 60) + *count;
  }
  return static_cast<int>(text[0] == '-' ? -seconds : seconds);
}

// What java.time.ZoneId.SHORT_IDS makes of a name. Some surprise: BST is in Bangladesh.
std::string_view WithoutShortName(std::string_view name) {
  static constexpr auto kShortNames = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"ACT", "Australia/Darwin"},
      {"AET", "Australia/Sydney"},
      {"AGT", "America/Argentina/Buenos_Aires"},
      {"ART", "Africa/Cairo"},
      {"AST", "America/Anchorage"},
      {"BET", "America/Sao_Paulo"},
      {"BST", "Asia/Dhaka"},
      {"CAT", "Africa/Harare"},
      {"CNT", "America/St_Johns"},
      {"CST", "America/Chicago"},
      {"CTT", "Asia/Shanghai"},
      {"EAT", "Africa/Addis_Ababa"},
      {"ECT", "Europe/Paris"},
      {"EST", "-05:00"},
      {"HST", "-10:00"},
      {"IET", "America/Indiana/Indianapolis"},
      {"IST", "Asia/Kolkata"},
      {"JST", "Asia/Tokyo"},
      {"MIT", "Pacific/Apia"},
      {"MST", "-07:00"},
      {"NET", "Asia/Yerevan"},
      {"NST", "Pacific/Auckland"},
      {"PLT", "Asia/Karachi"},
      {"PNT", "America/Phoenix"},
      {"PRT", "America/Puerto_Rico"},
      {"PST", "America/Los_Angeles"},
      {"SST", "Pacific/Guadalcanal"},
      {"VST", "Asia/Ho_Chi_Minh"},
  });
  const auto* found = std::ranges::find(kShortNames, name, [](const auto& entry) { return entry.first; });
  return found == kShortNames.end() ? name : found->second;
}

// Abseil would open any path that it is given.
bool LooksLikeZoneName(std::string_view name) {
  constexpr std::string_view kAllowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_+-";
  return !name.empty() && name[0] != '/' && name.find_first_not_of(kAllowed) == std::string_view::npos;
}

}  // namespace

StatusOr<TimeZone> TimeZone::Load(std::string_view name) {
  TimeZone zone;
  if (name == "UTC" || name == "UT" || name == "GMT" || name == "Z") return zone;
  if (name == "default") {
    zone.zone_ = absl::LocalTimeZone();
    return zone;
  }
  name = WithoutShortName(name);
  size_t prefix = name.starts_with("UT") ? 2 : 0;
  if (name.starts_with("GMT") || name.starts_with("UTC")) prefix = 3;
  if (const std::optional<int> offset = ParseZoneOffset(name.substr(prefix))) {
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
