// Options of jobs and daemons. common/base/options/option_list.h declares each one.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace weir {

// Values as Flink spells them: "10 s", "1min", "500" (milliseconds); "256mb", "1 g"; "TRUE".
StatusOr<Millis> ParseDuration(std::string_view text);
StatusOr<int64_t> ParseByteSize(std::string_view text);
StatusOr<bool> ParseSwitch(std::string_view text);

enum class OptionKind : uint8_t { kSwitch, kInteger, kNumber, kDuration, kBytes, kText, kChoice, kTimeZone };

// Who reads an option. A job takes the coordinator's value of a job option unless it has its own.
enum class OptionScope : uint8_t { kJob, kCoordinator, kWorker, kDaemon, kClient };

struct OptionSpec {
  std::string_view key;
  OptionKind kind;
  OptionScope scope;
  std::string_view default_value;
  std::string_view help;
  // Bounds, for integers, durations and sizes.
  int64_t min = 0;
  int64_t max = INT64_MAX;
  // For kChoice: lower-case words between bars.
  std::string_view choices = {};
  // Other keys that Flink accepts for it, between bars.
  std::string_view aliases = {};
};

std::span<const OptionSpec* const> AllOptions();

// A set of checked values. Any number of threads may read one that none changes.
class Options {
 public:
  using Map = std::map<std::string, std::string, std::less<>>;

  // Returns a notice for the user if the key only tunes Flink, and otherwise nothing.
  // NotFound, naming the nearest key, if it is unknown. InvalidArgument for a bad value. An error changes nothing.
  StatusOr<std::string> Set(std::string_view key, std::string_view value);
  // Goes back to the default.
  void Reset(std::string_view key);

  // From pairs that Set accepts, such as a JobGraph's.
  template <typename Pairs>
  static StatusOr<Options> From(const Pairs& pairs) {
    Options options;
    for (const auto& [key, value] : pairs) WEIR_RETURN_IF_ERROR(options.Set(key, value).status());
    return options;
  }

  bool Has(const OptionSpec& option) const { return values_.contains(option.key); }
  // These give the default unless the option is set. REQUIRES: it is of the kind that is asked for.
  bool Switch(const OptionSpec& option) const;
  // An integer, a duration in milliseconds, or a size in bytes.
  int64_t Integer(const OptionSpec& option) const;
  double Number(const OptionSpec& option) const;
  // A choice comes in lower case.
  std::string Text(const OptionSpec& option) const;

  // The values that were set, by their main keys.
  const Map& values() const { return values_; }

 private:
  Map values_;
};

// The options of a program: those of a YAML file with flat or nested keys (if the path is not
// empty), then "key=value" assignments. Notices are appended to `notices`.
StatusOr<Options> LoadOptions(const std::string& yaml_path, std::span<const std::string> assignments,
                              std::vector<std::string>& notices);

}  // namespace weir
