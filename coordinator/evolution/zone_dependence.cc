#include "coordinator/evolution/zone_dependence.h"

#include <algorithm>
#include <array>

#include "common/base/options/option_list.h"
#include "common/base/time_zone.h"

namespace weir {
namespace {

// These only compare instants or hand them on. Any other function of one is taken to look at the wall clock.
constexpr auto kBlindToZone = std::to_array<std::string_view>(
    {"=", "<>", "<", "<=", ">", ">=", "IN", "IS NULL", "IS NOT NULL", "IS DISTINCT FROM", "IS NOT DISTINCT FROM",
     "CASE", "COALESCE", "ROW", "ARRAY", "ITEM"});

bool HoldsInstants(const Type& type) {
  return type.id() == TypeId::kTimestampLtz || std::ranges::any_of(type.fields(), HoldsInstants, &Field::type);
}

}  // namespace

std::string ZoneOf(const v1::JobGraph& graph) {
  const auto option = graph.options().find(std::string(opt::kLocalTimeZone.key));
  if (option == graph.options().end()) return std::string(opt::kLocalTimeZone.default_value);
  const StatusOr<TimeZone> zone = TimeZone::Load(option->second);
  return zone.ok() && (zone->is_utc() || zone->rules().name() == "Etc/UTC") ? "UTC" : option->second;
}

bool DependsOnZone(std::string_view function, const Terms& arguments, const Type& result) {
  if (function == "FROM_UNIXTIME" || function == "UNIX_TIMESTAMP") return true;
  const auto takes = [&](const auto& holds) { return std::ranges::any_of(arguments, holds, &Term::type); };
  if (function.ends_with("CAST")) return takes(HoldsInstants) != HoldsInstants(result);
  if (!takes(HoldsInstants)) return false;
  if (function == "+" || function == "-")
    return takes([](const Type& type) { return type.id() == TypeId::kIntervalMonths; });
  return std::ranges::find(kBlindToZone, function) == kBlindToZone.end();
}

}  // namespace weir
