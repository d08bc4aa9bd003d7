// Builds the JSON of `--format json` and of the dashboard.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "common/base/strings.h"

namespace weir {

inline std::string JsonText(std::string_view text) {
  std::string json;
  WriteJsonString(text, json);
  return json;
}

template <typename Items, typename Convert>
std::string JsonArray(const Items& items, Convert convert) {
  std::vector<std::string> elements;
  elements.reserve(items.size());
  for (const auto& item : items) elements.push_back(convert(item));
  return fmt::format("[{}]", JoinText(elements, ","));
}

class JsonObject {
 public:
  JsonObject& Json(std::string_view key, std::string_view json) {
    members_.push_back(fmt::format("\"{}\":{}", key, json));
    return *this;
  }
  JsonObject& Text(std::string_view key, std::string_view text) { return Json(key, JsonText(text)); }
  JsonObject& TextOrNull(std::string_view key, std::string_view text) {
    return Json(key, text.empty() ? "null" : JsonText(text));
  }
  // A number or a bool.
  template <typename T>
  JsonObject& Value(std::string_view key, T value, bool present = true) {
    return Json(key, present ? fmt::format("{}", value) : "null");
  }
  JsonObject& Fraction(std::string_view key, double value, bool present = true) {
    return Json(key, present ? fmt::format("{:.3f}", value) : "null");
  }
  std::string Finish() const { return fmt::format("{{{}}}", JoinText(members_, ",")); }

 private:
  std::vector<std::string> members_;
};

}  // namespace weir
