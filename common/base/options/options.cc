#include "common/base/options/options.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "common/base/options/flink_keys.h"
#include "common/base/strings.h"
#include "common/base/time_zone.h"

namespace weir {
namespace {

struct Unit {
  std::string_view names;
  int64_t factor = 1;
  int64_t divisor = 1;
};

bool IsAmong(std::string_view word, std::string_view words_between_bars) {
  const std::vector<std::string_view> words = SplitText(words_between_bars, '|');
  return std::ranges::find(words, word) != words.end();
}

std::optional<int64_t> ParseQuantity(std::string_view text, std::initializer_list<Unit> units) {
  text = TrimSpace(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<int64_t> count = ToInteger(text.substr(0, digits));
  const std::string name = ToLower(TrimSpace(text.substr(digits)));
  for (const Unit& unit : units) {
    int64_t product = 0;
    if (count && IsAmong(name, unit.names) && !__builtin_mul_overflow(*count, unit.factor, &product)) {
      return product / unit.divisor;
    }
  }
  return std::nullopt;
}

StatusOr<int64_t> ParseAsInteger(const OptionSpec& option, std::string_view text) {
  if (option.kind == OptionKind::kDuration) return ParseDuration(text);
  if (option.kind == OptionKind::kBytes) return ParseByteSize(text);
  if (const std::optional<int64_t> value = ToInteger(TrimSpace(text))) return *value;
  return InvalidArgument("{} is not a whole number", Quoted(text));
}

StatusOr<double> ParseAsNumber(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size())
    return InvalidArgument("{} is not a number", Quoted(text));
  return value;
}

template <typename T>
Status CheckBounds(const OptionSpec& option, const StatusOr<T>& value, std::string_view text) {
  if (!value.ok()) return value.status();
  if (*value >= static_cast<T>(option.min) && *value <= static_cast<T>(option.max)) return OkStatus();
  const bool low = *value < static_cast<T>(option.min);
  std::string_view unit = option.kind == OptionKind::kDuration ? " ms" : "";
  if (option.kind == OptionKind::kBytes) unit = " bytes";
  return InvalidArgument("{} is out of range: the {} is {}{}", Quoted(text), low ? "least" : "most",
                         low ? option.min : option.max, unit);
}

// A text that has choices holds any number of them, as Flink writes a list: "a;b" or "[a, b]".
Status CheckList(const OptionSpec& option, std::string_view text) {
  std::string list = ToLower(text);
  std::ranges::replace_if(list, [](char c) { return c == ',' || c == '[' || c == ']'; }, ';');
  for (const std::string_view item : SplitText(list, ';')) {
    if (!TrimSpace(item).empty() && !IsAmong(TrimSpace(item), option.choices))
      return InvalidArgument("{} is none of {}", Quoted(item), option.choices);
  }
  return OkStatus();
}

Status CheckValue(const OptionSpec& option, std::string_view text) {
  switch (option.kind) {
    case OptionKind::kSwitch: return ParseSwitch(text).status();
    case OptionKind::kInteger:
    case OptionKind::kDuration:
    case OptionKind::kBytes: return CheckBounds(option, ParseAsInteger(option, text), text);
    case OptionKind::kNumber: return CheckBounds(option, ParseAsNumber(text), text);
    case OptionKind::kTimeZone: return TimeZone::Load(text).status();
    case OptionKind::kChoice:
      if (IsAmong(ToLower(text), option.choices)) break;
      return InvalidArgument("{} is none of {}", Quoted(text), option.choices);
    case OptionKind::kText: return option.choices.empty() ? OkStatus() : CheckList(option, text);
  }
  return OkStatus();
}

const OptionSpec* FindOption(std::string_view key) {
  for (const OptionSpec* option : AllOptions()) {
    if (key == option->key || (!key.empty() && IsAmong(key, option->aliases))) return option;
  }
  return nullptr;
}

std::string_view ValueOf(const Options::Map& values, const OptionSpec& option) {
  const auto found = values.find(option.key);
  return found == values.end() ? option.default_value : found->second;
}

}  // namespace

StatusOr<Millis> ParseDuration(std::string_view text) {
  const std::optional<int64_t> millis = ParseQuantity(text, {{"|ms|milli|millis|millisecond|milliseconds"},
                                                             {"s|sec|secs|second|seconds", 1000},
                                                             {"m|min|mins|minute|minutes", 60'000},
                                                             {"h|hour|hours", 3'600'000},
                                                             {"d|day|days", 86'400'000},
                                                             {"us|µs|micro|micros|microsecond|microseconds", 1, 1000},
                                                             {"ns|nano|nanos|nanosecond|nanoseconds", 1, 1'000'000}});
  if (!millis) return InvalidArgument("{} is not a duration, such as '500 ms', '10 s' or '1 h'", Quoted(text));
  return *millis;
}

StatusOr<int64_t> ParseByteSize(std::string_view text) {
  const std::optional<int64_t> bytes = ParseQuantity(text, {{"|b|bytes"},
                                                            {"k|kb|kib|kibibytes", int64_t{1} << 10},
                                                            {"m|mb|mib|mebibytes", int64_t{1} << 20},
                                                            {"g|gb|gib|gibibytes", int64_t{1} << 30},
                                                            {"t|tb|tib|tebibytes", int64_t{1} << 40}});
  if (!bytes) return InvalidArgument("{} is not a size, such as '64kb', '256mb' or '1gb'", Quoted(text));
  return *bytes;
}

StatusOr<bool> ParseSwitch(std::string_view text) {
  if (EqualsIgnoreCase(TrimSpace(text), "true")) return true;
  if (EqualsIgnoreCase(TrimSpace(text), "false")) return false;
  return InvalidArgument("{} is neither 'true' nor 'false'", Quoted(text));
}

StatusOr<std::string> Options::Set(std::string_view key, std::string_view value) {
  if (const OptionSpec* option = FindOption(key)) {
    WEIR_RETURN_IF_ERROR(Annotate(CheckValue(*option, value), fmt::format("option '{}'", key)));
    values_[std::string(option->key)] = value;
    return std::string();
  }
  StatusOr<std::string> verdict = JudgeFlinkKey(key, value);
  if (!absl::IsNotFound(verdict.status())) return verdict;
  std::vector<std::string> keys;
  for (const OptionSpec* option : AllOptions()) keys.emplace_back(option->key);
  const std::string hint = DidYouMean(key, keys);
  return NotFound("{}; {}", Message(verdict.status()), hint.empty() ? "docs/options.md lists them all" : hint);
}

void Options::Reset(std::string_view key) {
  if (const OptionSpec* option = FindOption(key)) values_.erase(std::string(option->key));
}

bool Options::Switch(const OptionSpec& option) const { return ParseSwitch(ValueOf(values_, option)).value(); }

int64_t Options::Integer(const OptionSpec& option) const {
  return ParseAsInteger(option, ValueOf(values_, option)).value();
}

double Options::Number(const OptionSpec& option) const { return ParseAsNumber(ValueOf(values_, option)).value(); }

std::string Options::Text(const OptionSpec& option) const {
  const std::string_view text = ValueOf(values_, option);
  return option.kind == OptionKind::kChoice ? ToLower(text) : std::string(text);
}

}  // namespace weir
