// Reads the WITH options of a table, for connectors and formats alike.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/format/declared_option.h"

namespace weir {

// A bad value counts as not set and is remembered, so a caller reads all its options without checks, and then calls
// Finish. To read a key that is not declared is an error too. Belongs to one thread.
class TableOptions {
 public:
  // `values` must outlive this. `warnings` may be null.
  TableOptions(const std::map<std::string, std::string>& values, std::vector<std::string>* warnings)
      : values_(values), warnings_(warnings) {}

  // `declared` must outlive this. Each of its keys follows `prefix`.
  void Declare(std::span<const DeclaredOption> declared, std::string prefix = {});

  // Whether the user has set it.
  bool Has(const std::string& key);
  // These give the value or else the declared default, so they give nothing only if there is no default.
  std::optional<std::string> Text(const std::string& key);
  // `min` and `max` narrow the declared range, where that depends on the table.
  std::optional<int64_t> Integer(const std::string& key, int64_t min = INT64_MIN, int64_t max = INT64_MAX);
  std::optional<double> Number(const std::string& key);
  std::optional<Millis> Duration(const std::string& key);
  std::optional<int64_t> ByteSize(const std::string& key);
  // In place of nothing, these give false and "". A choice is spelled as it is declared, and lasts for ever.
  bool Switch(const std::string& key);
  std::string_view Choice(const std::string& key);
  // For text that this table cannot do without.
  std::string Required(const std::string& key);
  // The options whose keys begin with `prefix`, by the rest of their keys, but for those that have no effect.
  std::map<std::string, std::string> WithPrefix(const std::string& prefix);

  // Refuses the option's value: "the option 'key' = 'value' <problem>". It shows no secret.
  void Reject(const std::string& key, std::string_view problem);
  // Refuses the option if it is set. `instead` says what to do.
  void NotSupported(const std::string& key, std::string_view instead);
  void Fail(const Status& error) { status_.Update(error); }
  void Warn(std::string message);
  // Unknown keys with this prefix get a warning, not an error, as Flink ignores them.
  void TolerateUnknown(std::string prefix) { tolerated_prefixes_.push_back(std::move(prefix)); }

  const Status& status() const { return status_; }
  // Checks the options that nothing has read. Gives the first error, or else one for an unknown key that names the
  // nearest known one.
  Status Finish();

 private:
  struct Group {
    std::span<const DeclaredOption> declared;
    std::string prefix;
  };
  // An option as this table has it.
  struct Setting {
    DeclaredOption declared;
    // The one that the user wrote, which may be the former one.
    std::string key;
    // Null if it is not set.
    const std::string* value = nullptr;
  };

  Setting Find(const std::string& key);
  // `parse` turns text into a std::optional. `problem` is for a value that gives nothing.
  template <typename Parse>
  auto Read(const std::string& key, std::string_view problem, Parse parse);
  void Check(const DeclaredOption& option, const std::string& key);

  const std::map<std::string, std::string>& values_;
  std::vector<std::string>* warnings_;
  std::vector<Group> groups_;
  std::set<std::string> known_;
  std::vector<std::string> missing_;
  std::vector<std::string> tolerated_prefixes_;
  Status status_;
};

}  // namespace weir
