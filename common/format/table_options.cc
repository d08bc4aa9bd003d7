#include "common/format/table_options.h"

#include <algorithm>
#include <cmath>

#include "common/base/options.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/data/scalar_text.h"

namespace weir {

std::optional<std::string> TableOptions::Text(const std::string& key) {
  known_.insert(key);
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  return found->second;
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

bool TableOptions::Switch(const std::string& key, bool fallback) {
  const std::optional<std::string> text = Text(key);
  if (!text) return fallback;
  const StatusOr<bool> value = ParseSwitch(*text);
  if (!value.ok()) Reject(key, "must be 'true' or 'false'");
  return value.value_or(fallback);
}

std::optional<int64_t> TableOptions::Integer(const std::string& key, int64_t min, int64_t max) {
  const std::optional<std::string> text = Text(key);
  if (!text) return std::nullopt;
  const std::optional<int64_t> value = ToInteger(TrimSpace(*text));
  if (value && *value >= min && *value <= max) return value;
  Reject(key, fmt::format("must be an integer from {} to {}", min, max));
  return std::nullopt;
}

std::optional<double> TableOptions::Number(const std::string& key) {
  const std::optional<std::string> text = Text(key);
  if (!text) return std::nullopt;
  const std::optional<double> value = ParseDouble(TrimSpace(*text));
  if (value && std::isfinite(*value)) return value;
  Reject(key, "must be a number");
  return std::nullopt;
}

std::optional<Millis> TableOptions::Duration(const std::string& key) {
  const std::optional<std::string> text = Text(key);
  if (!text) return std::nullopt;
  if (const StatusOr<Millis> value = ParseDuration(*text); value.ok()) return *value;
  Reject(key, "must be a duration, such as '30 s' or '5 min'");
  return std::nullopt;
}

std::optional<int64_t> TableOptions::ByteSize(const std::string& key) {
  const std::optional<std::string> text = Text(key);
  if (!text) return std::nullopt;
  if (const StatusOr<int64_t> value = ParseByteSize(*text); value.ok() && *value > 0) return *value;
  Reject(key, "must be a size above zero, such as '64 kb' or '128mb'");
  return std::nullopt;
}

std::string_view TableOptions::Choice(const std::string& key, Keys choices) {
  const std::optional<std::string> text = Text(key);
  if (!text) return *choices.begin();
  std::vector<std::string> names;
  for (const std::string_view choice : choices) {
    if (EqualsIgnoreCase(*text, choice)) return choice;
    names.push_back(Quoted(choice));
  }
  Reject(key, "must be one of " + JoinText(names, ", "));
  return *choices.begin();
}

std::map<std::string, std::string> TableOptions::WithPrefix(const std::string& prefix) {
  std::map<std::string, std::string> found;
  for (auto at = values_.lower_bound(prefix); at != values_.end() && at->first.starts_with(prefix); ++at) {
    known_.insert(at->first);
    found.emplace(at->first.substr(prefix.size()), at->second);
  }
  return found;
}

void TableOptions::OnlyTunesFlink(Keys keys) {
  for (const std::string_view key : keys) {
    if (Text(std::string(key))) Warn(fmt::format("the option '{}' only tunes Flink, and has no effect", key));
  }
}

void TableOptions::NotSupported(const std::string& key, std::string_view instead) {
  if (Text(key)) Fail(Unsupported("the option '{}' is not supported; {}", key, instead));
}

void TableOptions::Reject(const std::string& key, std::string_view problem) {
  const std::optional<std::string> text = Text(key);
  Fail(InvalidArgument("the option '{}'{} {}", key, text ? " = " + Quoted(ShownValue(key, *text)) : "", problem));
}

Status TableOptions::Finish() {
  WEIR_RETURN_IF_ERROR(status_);
  const std::vector<std::string> known(known_.begin(), known_.end());
  for (const auto& [key, value] : values_) {
    if (known_.contains(key)) continue;
    const std::string hint = DidYouMean(key, known);
    // A missing option, such as the format, is the likelier cause of keys that nothing asked for.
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
