#include "common/storage/s3/s3_xml.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <optional>
#include <utility>

namespace weir {
namespace {

// Servers send what is not ASCII as it is.
std::optional<char> EntityValue(std::string_view name) {
  constexpr auto kNamed = std::to_array<std::pair<std::string_view, char>>(
      {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}});
  for (const auto& [known, value] : kNamed) {
    if (name == known) return value;
  }
  if (!name.starts_with('#')) return std::nullopt;
  const bool hex = name.starts_with("#x");
  name.remove_prefix(hex ? 2 : 1);
  unsigned code = 0;
  const auto [end, error] = std::from_chars(name.begin(), name.end(), code, hex ? 16 : 10);
  if (error != std::errc() || end != name.end() || code > 0x7F) return std::nullopt;
  return static_cast<char>(code);
}

}  // namespace

std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view name) {
  const std::string open = fmt::format("<{}>", name);
  const std::string close = fmt::format("</{}>", name);
  std::vector<std::string_view> elements;
  for (size_t start = xml.find(open); start != std::string_view::npos; start = xml.find(open, start)) {
    start += open.size();
    const size_t end = xml.find(close, start);
    if (end == std::string_view::npos) break;
    elements.push_back(xml.substr(start, end - start));
    start = end;
  }
  return elements;
}

std::string XmlText(std::string_view xml, std::string_view name) {
  constexpr size_t kLongestEntity = 12;
  const std::vector<std::string_view> elements = XmlElements(xml, name);
  std::string text;
  for (std::string_view rest = elements.empty() ? "" : elements.front(); !rest.empty();) {
    const size_t end = rest.front() == '&' ? rest.substr(0, kLongestEntity).find(';') : std::string_view::npos;
    const std::optional<char> entity =
        end == std::string_view::npos ? std::nullopt : EntityValue(rest.substr(1, end - 1));
    text += entity.value_or(rest.front());
    rest.remove_prefix(entity ? end + 1 : 1);
  }
  return text;
}

}  // namespace weir
