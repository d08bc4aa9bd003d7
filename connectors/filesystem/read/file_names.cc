#include "connectors/filesystem/read/file_names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>
#include <string>
#include <tuple>

#include "common/base/strings.h"

namespace weir {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Sorts as the text does, but for numbers, which sort by their value.
std::string NaturalKey(std::string_view text) {
  std::string key;
  while (!text.empty()) {
    std::string_view number = text.substr(0, text.find_first_not_of(kDigits));
    if (number.empty()) key += text.front();
    text.remove_prefix(std::max<size_t>(number.size(), 1));
    if (number.empty()) continue;
    number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
    key += fmt::format("{:04}{}", number.size(), number);
  }
  return key;
}

// If so, any numbers in them are padded, and may be hexadecimal.
bool HaveOneShape(const std::vector<FileSplit>& files) {
  const auto alike = [](char a, char b) { return a == b || (absl::ascii_isxdigit(a) && absl::ascii_isxdigit(b)); };
  return std::ranges::all_of(
      files, [&](const FileSplit& file) { return std::ranges::equal(file.path, files[0].path, alike); });
}

// How many rotations ago "log.3" was "log". 0 if the suffix is no such count, as a date is.
int64_t RotationsAgo(std::string_view suffix) {
  constexpr size_t kLongestCount = 5;
  return suffix.starts_with('.') && suffix.size() <= kLongestCount ? ToInteger(suffix.substr(1)).value_or(0) : 0;
}

}  // namespace

std::vector<std::string_view> EarlierNames(std::string_view path) {
  std::vector<std::string_view> names;
  if (const std::string_view unpacked = WithoutPacking(path); unpacked != path) names.push_back(path = unpacked);
  while (true) {
    const size_t separator = path.find_last_not_of(kDigits);
    if (separator == std::string_view::npos || separator + 1 == path.size()) return names;
    if (path[separator] != '.' && path[separator] != '-' && path[separator] != '_') return names;
    names.push_back(path = path.substr(0, separator));
  }
}

bool IsEarlierName(std::string_view earlier, std::string_view path) {
  return path.starts_with(earlier) && std::ranges::count(EarlierNames(path), earlier) > 0;
}

std::string_view FirstName(std::string_view path) {
  const std::vector<std::string_view> names = EarlierNames(path);
  return names.empty() ? path : names.back();
}

void SortAsLog(std::vector<FileSplit>& files) {
  const bool by_bytes = HaveOneShape(files);
  const auto key_of = [&](std::string_view text) { return by_bytes ? std::string(text) : NaturalKey(text); };
  std::set<std::string_view> paths;
  for (const FileSplit& file : files) paths.insert(file.path);
  std::vector<std::tuple<std::string, bool, int64_t, std::string, uint64_t, size_t>> places;
  for (const FileSplit& file : files) {
    const std::string_view name = WithoutPacking(file.path);
    std::string_view current = name;
    for (const std::string_view earlier : EarlierNames(name)) current = paths.contains(earlier) ? earlier : current;
    const std::string_view suffix = name.substr(current.size());
    places.emplace_back(key_of(current), suffix.empty(), -RotationsAgo(suffix), key_of(suffix), file.end,
                        places.size());
  }
  std::ranges::sort(places);
  std::vector<FileSplit> sorted;
  sorted.reserve(files.size());
  for (const auto& place : places) sorted.push_back(std::move(files[std::get<5>(place)]));
  files = std::move(sorted);
}

}  // namespace weir
