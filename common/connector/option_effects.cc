// What the engine does with a table's options by their declarations, without making its source or sink.
#include <algorithm>

#include "common/base/options/written_options.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/format/format.h"
#include "common/storage/file_system.h"
#include "weir/v1/operators.pb.h"

namespace weir {
namespace {

const Connector* ConnectorNamed(std::string_view name) {
  const std::span<const Connector> all = RegisteredConnectors();
  const auto found = std::ranges::find(all, name, &Connector::name);
  return found == all.end() ? nullptr : &*found;
}

std::string ValueOf(const v1::Table& table, std::string_view key) {
  const auto found = table.options().find(std::string(key));
  return found == table.options().end() ? "" : found->second;
}

// A format's options follow its name, which may follow a word such as "key.".
const DeclaredOption* FindOptionOfFormat(std::string_view key) {
  for (const std::string_view rest : {key, key.substr(key.find('.') + 1)}) {
    const size_t dot = rest.find('.');
    for (const FormatFactory& format : RegisteredFormats()) {
      if (rest.substr(0, dot) == format.name) return FindOption(format.options, rest.substr(dot + 1));
    }
  }
  return nullptr;
}

const DeclaredOption* FindOptionOf(const Connector& connector, std::string_view key) {
  if (const DeclaredOption* common = FindOption(OptionsOfAnyTable(), key)) return common;
  if (const DeclaredOption* own = FindOption(connector.options, key)) return own;
  return FindOptionOfFormat(key);
}

bool ShareAnItem(std::string_view a, std::string_view b) {
  const std::vector<std::string_view> items = SplitText(a, ';');
  return std::ranges::any_of(SplitText(b, ';'), [&](std::string_view item) {
    return std::ranges::count(items, TrimSpace(item), TrimSpace) > 0;
  });
}

bool Voids(VoidsPositions when, std::string_view before, std::string_view after) {
  switch (when) {
    case VoidsPositions::kNever: break;
    case VoidsPositions::kOnChange: return before != after;
    case VoidsPositions::kOnSetOrUnset: return before.empty() != after.empty();
    case VoidsPositions::kOnWholeNewList: return !before.empty() && !after.empty() && !ShareAnItem(before, after);
  }
  return false;
}

}  // namespace

const Connector* ConnectorOf(const v1::Table& table) { return ConnectorNamed(ValueOf(table, "connector")); }

void ResolvePaths(TableSpec& table) {
  const Connector* connector = ConnectorNamed(table.Option("connector"));
  if (connector == nullptr) return;
  for (auto& [key, value] : table.options) {
    const DeclaredOption* option = FindOptionOf(*connector, key);
    if (option == nullptr || option->kind != DeclaredOption::Kind::kPath || value.empty()) continue;
    const bool is_reference = option->secrecy != Secrecy::kPlain && HasSecretReference(value);
    const bool is_word = std::ranges::count(SplitText(option->choices, '|'), value) > 0;
    if (!is_reference && !is_word) value = AbsolutePath(value);
  }
}

void PinDefaults(TableSpec& table) {
  const Connector* connector = ConnectorNamed(table.Option("connector"));
  if (connector == nullptr) return;
  for (const DeclaredOption& option : connector->options) {
    if (option.unpinned.empty() || table.options.contains(std::string(option.former_key))) continue;
    table.options.try_emplace(std::string(option.key), option.fallback);
  }
}

Secrecy SecrecyOf(std::string_view key, std::string_view connector) {
  if (IsSecretKey(key)) return Secrecy::kSecret;
  std::optional<Secrecy> declared;
  for (const Connector& candidate : RegisteredConnectors()) {
    if (!connector.empty() && candidate.name != connector) continue;
    const DeclaredOption* option = FindOptionOf(candidate, key);
    if (option == nullptr) continue;
    // A pattern also matches keys that its author did not think of, such as a URL's.
    const Secrecy least = option->is_pattern() ? SecrecyByName(key) : Secrecy::kPlain;
    declared = std::max({declared.value_or(Secrecy::kPlain), least, option->secrecy});
  }
  return declared.value_or(SecrecyByName(key));
}

void RemoveSecrets(v1::Table& table) {
  const std::string connector = ValueOf(table, "connector");
  for (auto& [key, value] : *table.mutable_options()) value = WithoutSecrets(SecrecyOf(key, connector), value);
}

std::optional<std::string> OptionThatVoidsPositions(const v1::Table& before, const v1::Table& after) {
  std::vector<DeclaredOption> options(OptionsOfAnyTable().begin(), OptionsOfAnyTable().end());
  if (const Connector* connector = ConnectorOf(after))
    options.insert(options.end(), connector->options.begin(), connector->options.end());
  for (const DeclaredOption& option : options) {
    if (Voids(option.voids_positions, ValueOf(before, option.key), ValueOf(after, option.key)))
      return std::string(option.key);
  }
  return std::nullopt;
}

}  // namespace weir
