// The JSON that Weir writes about itself and to other servers. Rows have a faster writer of their own, in
// common/format. A file that builds a value includes <nlohmann/json.hpp>, which is too heavy for a header.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

// An object keeps its members in the order in which they were added.
using Json = nlohmann::ordered_json;

// On one line, without a line break. Bytes that are not UTF-8 become the replacement character.
std::string DumpJson(const Json& json);

Json NullUnless(bool present, Json value);
// Null if it is empty.
Json TextOrNull(std::string_view text);
// A rate or a share, rounded to three decimals.
Json JsonFraction(double value);

template <typename Items, typename Convert>
auto JsonArrayOf(const Items& items, const Convert& convert) {
  std::vector<decltype(convert(*items.begin()))> array;
  array.reserve(items.size());
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

}  // namespace weir
