// Reads the WITH options of a table, for connectors and formats alike.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace weir {

// A key is known once something has asked for it. A bad value gives the default and is remembered,
// so a caller reads all its options without checks, and then calls Finish.
class TableOptions {
 public:
  using Keys = std::initializer_list<std::string_view>;

  // `values` must outlive this. `warnings` may be null.
  TableOptions(const std::map<std::string, std::string>& values, std::vector<std::string>* warnings)
      : values_(values), warnings_(warnings) {}

  std::optional<std::string> Text(const std::string& key);
  std::string Required(const std::string& key);
  bool Switch(const std::string& key, bool fallback);
  std::optional<int64_t> Integer(const std::string& key, int64_t min, int64_t max = INT64_MAX);
  std::optional<double> Number(const std::string& key);
  std::optional<Millis> Duration(const std::string& key);
  std::optional<int64_t> ByteSize(const std::string& key);
  // One of `choices`, whatever the letter case of the value. The first is the default.
  std::string_view Choice(const std::string& key, Keys choices);
  // All options whose keys begin with `prefix`, by the rest of their keys.
  std::map<std::string, std::string> WithPrefix(const std::string& prefix);

  // Options that change nothing here. Each that is set gets a notice.
  void OnlyTunesFlink(Keys keys);
  // Refuses the option if it is set. `instead` says what to do.
  void NotSupported(const std::string& key, std::string_view instead);
  // Refuses the option's value: "the option 'key' = 'value' <problem>". It shows no secret.
  void Reject(const std::string& key, std::string_view problem);
  void Fail(const Status& error) { status_.Update(error); }
  void Warn(std::string message);
  // Unknown keys with this prefix get a warning, not an error, as Flink ignores them.
  void TolerateUnknown(std::string prefix) { tolerated_prefixes_.push_back(std::move(prefix)); }

  const Status& status() const { return status_; }
  // The first error, or else an error for an unknown key that names the nearest known one.
  Status Finish();

 private:
  const std::map<std::string, std::string>& values_;
  std::vector<std::string>* warnings_;
  std::set<std::string> known_;
  std::vector<std::string> missing_;
  std::vector<std::string> tolerated_prefixes_;
  Status status_;
};

}  // namespace weir
