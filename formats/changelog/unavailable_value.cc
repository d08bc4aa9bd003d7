#include "formats/changelog/unavailable_value.h"

#include "common/data/scalar_text.h"

namespace weir::changelog {
namespace {

constexpr std::string_view kText = "__debezium_unavailable_value";
constexpr std::string_view kBase64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
// The name-based UUID of kText.
constexpr std::string_view kUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
// An hstore, as the text of a map.
constexpr std::string_view kMapText = R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})";

bool IsPlaceholderString(const char* p, JsonScanner& scanner) {
  std::string_view text;
  return *p == '"' && scanner.String(p, text) != nullptr &&
         (text == kText || text == kBase64 || text == kUuid || text == kMapText);
}

// One element for each byte of the text.
bool IsPlaceholderNumbers(const char* array, JsonScanner& scanner) {
  size_t count = 0;
  const char* end = scanner.ForEach(array, [&](const char* p) -> const char* {
    const char* after = scanner.SkipValue(p);
    const size_t place = count++;
    return place < kText.size() && ParseDouble({p, after}) == kText[place] ? after : nullptr;
  });
  return end != nullptr && count == kText.size();
}

}  // namespace

bool IsUnavailableValue(std::string_view value, JsonScanner& scanner) {
  constexpr size_t kLongest = 1024;
  if (value.size() < kText.size() || value.size() > kLongest) return false;
  if (value.front() != '[' && value.front() != '{') return IsPlaceholderString(value.data(), scanner);
  // The only element of an array, or the only key of a map.
  const char* first = JsonScanner::SkipSpace(value.data() + 1);
  if (IsPlaceholderString(first, scanner)) return value.find(',') == std::string_view::npos;
  return value.front() == '[' && IsPlaceholderNumbers(value.data(), scanner);
}

}  // namespace weir::changelog
