#include "formats/changelog/json_object.h"

#include <cstring>
#include <ranges>

#include "common/base/strings.h"

namespace weir::changelog {

const char* JsonObject::Read(const char* object, std::string_view known) {
  members_.clear();
  unescaped_names_.clear();
  if (object == nullptr || *object != '{') return object;
  return scanner_.ForEach(object, [&](const char* p) -> const char* {
    std::string_view name;
    p = scanner_.Key(p, name);
    if (p == nullptr) return nullptr;
    if (scanner_.IsUnescaped(name)) name = unescaped_names_.emplace_back(name);
    // The comparison stops at the padding.
    const bool is_known = !known.empty() && std::strncmp(p, known.data(), known.size()) == 0;
    const char* after = is_known ? p + known.size() : scanner_.SkipValue(p);
    if (after != nullptr) members_.push_back({name, {p, after}});
    return after;
  });
}

std::string_view JsonObject::Raw(std::string_view name) const {
  for (const Member& member : std::views::reverse(members_)) {
    if (member.name == name) return member.value;
  }
  return {};
}

const char* JsonObject::Find(std::string_view name) const {
  const std::string_view value = Raw(name);
  return value == "null" ? nullptr : value.data();
}

std::string_view JsonObject::Text(std::string_view name) const {
  std::string_view text = "";
  if (const std::string_view value = Raw(name); value.starts_with('"')) scanner_.String(value.data(), text);
  return text;
}

std::optional<int64_t> JsonObject::Integer(std::string_view name) const {
  const std::string_view value = Raw(name);
  return ToInteger(value.starts_with('"') ? Text(name) : value);
}

void FindElements(const char* array, JsonScanner& scanner, std::vector<const char*>& starts) {
  starts.clear();
  if (array == nullptr || *array != '[') return;
  scanner.ForEach(array, [&](const char* p) {
    starts.push_back(JsonScanner::IsNull(p) ? nullptr : p);
    return scanner.SkipValue(p);
  });
}

}  // namespace weir::changelog
