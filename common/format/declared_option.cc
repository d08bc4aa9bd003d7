#include "common/format/declared_option.h"

#include <algorithm>

namespace weir {

const DeclaredOption* FindOption(std::span<const DeclaredOption> options, std::string_view key) {
  const auto is_named = [&](const DeclaredOption& option) {
    return option.key == key || (!option.former_key.empty() && option.former_key == key);
  };
  const auto matches = [&](const DeclaredOption& option) {
    const size_t star = option.key.find('*');
    return option.is_pattern() && key.starts_with(option.key.substr(0, star)) &&
           key.substr(star).ends_with(option.key.substr(star + 1));
  };
  auto found = std::ranges::find_if(options, is_named);
  if (found == options.end()) found = std::ranges::find_if(options, matches);
  return found == options.end() ? nullptr : &*found;
}

}  // namespace weir
