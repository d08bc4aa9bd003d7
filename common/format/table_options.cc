#include "common/format/table_options.h"

#include <algorithm>
#include <cmath>

#include "common/base/options/options.h"
#include "common/base/strings.h"
#include "common/data/scalar_text.h"

namespace weir {
namespace {

using Kind = DeclaredOption::Kind;

template <typename T>
std::optional<T> IfOk(const StatusOr<T>& value) {
  return value.ok() ? std::optional(*value) : std::nullopt;
}

}  // namespace

void TableOptions::Declare(std::span<const DeclaredOption> declared, std::string prefix) {
  groups_.push_back({declared, std::move(prefix)});
}

TableOptions::Setting TableOptions::Find(const std::string& key) {
  known_.insert(key);
  for (const auto& [declared, prefix] : groups_) {
    const DeclaredOption* option = key.starts_with(prefix) ? FindOption(declared, key.substr(prefix.size())) : nullptr;
    if (option == nullptr) continue;
    Setting setting = {*option, key};
    if (!option->former_key.empty()) {
      const std::string& former = *known_.insert(prefix + std::string(option->former_key)).first;
      if (!values_.contains(key) && values_.contains(former)) setting.key = former;
    }
    if (values_.contains(setting.key)) setting.value = &values_.at(setting.key);
    return setting;
  }
  Fail(Internal("the option '{}' is read, but not declared", key));
  return {.key = key};
}

template <typename Parse>
auto TableOptions::Read(const std::string& key, std::string_view problem, Parse parse) {
  const Setting setting = Find(key);
  if (setting.value != nullptr) {
    if (auto value = parse(*setting.value)) return value;
    Reject(key, problem);
  }
  const DeclaredOption& declared = setting.declared;
  const std::string_view fallback = declared.unpinned.empty() ? declared.fallback : declared.unpinned;
  return fallback.empty() ? std::nullopt : parse(fallback);
}

bool TableOptions::Has(const std::string& key) { return Find(key).value != nullptr; }

std::optional<std::string> TableOptions::Text(const std::string& key) {
  return Read(key, "", [](std::string_view text) { return std::optional<std::string>(text); });
}

std::string TableOptions::Required(const std::string& key) {
  std::optional<std::string> text = Text(key);
  if (!text) {
    missing_.push_back(key);
  } else if (text->empty()) {
    Reject(key, "must not be empty");
  }
  return std::move(text).value_or("");
}

bool TableOptions::Switch(const std::string& key) {
  const auto parse = [](std::string_view text) { return IfOk(ParseSwitch(text)); };
  return Read(key, "must be 'true' or 'false'", parse).value_or(false);
}

std::optional<int64_t> TableOptions::Integer(const std::string& key, int64_t min, int64_t max) {
  const DeclaredOption declared = Find(key).declared;
  min = std::max(min, declared.min);
  max = std::min(max, declared.max);
  return Read(key, fmt::format("must be an integer from {} to {}", min, max), [&](std::string_view text) {
    const std::optional<int64_t> value = ToInteger(TrimSpace(text));
    return value && *value >= min && *value <= max ? value : std::nullopt;
  });
}

std::optional<double> TableOptions::Number(const std::string& key) {
  return Read(key, "must be a number", [](std::string_view text) {
    const std::optional<double> value = ParseDouble(TrimSpace(text));
    return value && std::isfinite(*value) ? value : std::nullopt;
  });
}

std::optional<Millis> TableOptions::Duration(const std::string& key) {
  return Read(key, "must be a duration, such as '30 s' or '5 min'",
              [](std::string_view text) { return IfOk(ParseDuration(text)); });
}

std::optional<int64_t> TableOptions::ByteSize(const std::string& key) {
  return Read(key, "must be a size above zero, such as '64 kb' or '128mb'", [](std::string_view text) {
    const std::optional<int64_t> value = IfOk(ParseByteSize(text));
    return value > 0 ? value : std::nullopt;
  });
}

std::string_view TableOptions::Choice(const std::string& key) {
  const std::vector<std::string_view> choices = SplitText(Find(key).declared.choices, '|');
  std::vector<std::string> quoted(choices.size());
  std::ranges::transform(choices, quoted.begin(), Quoted);
  const auto parse = [&](std::string_view text) -> std::optional<std::string_view> {
    for (const std::string_view choice : choices) {
      if (EqualsIgnoreCase(text, choice)) return choice;
    }
    return std::nullopt;
  };
  return Read(key, "must be one of " + JoinText(quoted, ", "), parse).value_or("");
}

std::map<std::string, std::string> TableOptions::WithPrefix(const std::string& prefix) {
  std::map<std::string, std::string> found;
  for (auto at = values_.lower_bound(prefix); at != values_.end() && at->first.starts_with(prefix); ++at) {
    const Kind kind = Find(at->first).declared.kind;
    if (kind == Kind::kOnlyTunesFlink || kind == Kind::kRefused) continue;
    found.emplace(at->first.substr(prefix.size()), at->second);
  }
  return found;
}

void TableOptions::NotSupported(const std::string& key, std::string_view instead) {
  if (Has(key)) Fail(Unsupported("the option '{}' is not supported; {}", key, instead));
}

void TableOptions::Reject(const std::string& key, std::string_view problem) {
  const Setting setting = Find(key);
  const Secrecy secrecy = std::max(setting.declared.secrecy, SecrecyByName(key));
  const std::string value = setting.value != nullptr ? " = " + Quoted(ShownValue(secrecy, *setting.value)) : "";
  Fail(InvalidArgument("the option '{}'{} {}", setting.key, value, problem));
}

void TableOptions::Check(const DeclaredOption& option, const std::string& key) {
  if (option.required) Required(key);
  if (!Has(key)) return;
  switch (option.kind) {
    case Kind::kText:
    case Kind::kPath: break;
    case Kind::kSwitch: Switch(key); break;
    case Kind::kInteger: Integer(key); break;
    case Kind::kNumber: Number(key); break;
    case Kind::kDuration: Duration(key); break;
    case Kind::kByteSize: ByteSize(key); break;
    case Kind::kChoice: Choice(key); break;
    case Kind::kOnlyTunesFlink: Warn(fmt::format("the option '{}' only tunes Flink, and has no effect", key)); break;
    case Kind::kRefused: NotSupported(key, option.meaning); break;
  }
}

Status TableOptions::Finish() {
  for (const auto& [declared, prefix] : groups_) {
    for (const DeclaredOption& option : declared) {
      if (option.is_pattern()) continue;
      const std::string key = prefix + std::string(option.key);
      const std::string former = prefix + std::string(option.former_key);
      Check(option, key);
      if (!option.former_key.empty() && values_.contains(key) && values_.contains(former))
        Warn(fmt::format("the option '{}' is ignored, as '{}' replaces it", former, key));
    }
  }
  WEIR_RETURN_IF_ERROR(status_);
  const std::vector<std::string> known(known_.begin(), known_.end());
  for (const auto& [key, value] : values_) {
    if (known_.contains(key)) continue;
    const std::string hint = DidYouMean(key, known);
    // A missing option, such as the format, is the likelier cause of keys that nothing has declared.
    if (!missing_.empty() && Nearest(key, missing_) == std::nullopt) continue;
    if (std::ranges::none_of(tolerated_prefixes_, [&](const std::string& prefix) { return key.starts_with(prefix); })) {
      return InvalidArgument("unknown option {}{}{}", Quoted(key), hint.empty() ? "" : "; ", hint);
    }
    Warn(fmt::format("the unknown option {} is ignored{}{}", Quoted(key), hint.empty() ? "" : "; ", hint));
  }
  if (!missing_.empty()) return InvalidArgument("the option '{}' is required; add it to WITH", missing_.front());
  return OkStatus();
}

void TableOptions::Warn(std::string message) {
  if (warnings_ != nullptr) warnings_->push_back(std::move(message));
}

}  // namespace weir
