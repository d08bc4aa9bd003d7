// The paths that pick from a JSON document, as Flink reads them.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/expr/functions/json_document.h"

namespace weir {

class JsonFilter;

// [lax | strict] $ and then .name, ['name'], ['one','two'], [1], [0,2], [0:2], .*, [*], ..name, [?(filter)] or
// .length().
class JsonPath {
 public:
  // InvalidArgument for what is no path, and Unsupported for one that Weir lacks.
  static StatusOr<JsonPath> Compile(std::string_view text);

  bool is_lax() const { return lax_; }
  bool picks_several() const { return first_several_ < steps_.size(); }
  // Null if there is nothing there. A path that can pick several values gives an array. Lasts until the next call.
  const JsonValue* Find(const JsonValue& root);

 private:
  struct Step {
    enum class Kind : uint8_t { kNames, kMerge, kIndexes, kSlice, kAll, kDescend, kFilter, kLength };

    bool picks_several() const;

    Kind kind = Kind::kNames;
    std::vector<std::string> names;
    // For kSlice, the first and the end.
    std::vector<int64_t> indexes;
    std::shared_ptr<JsonFilter> filter;
    bool follows_descent = false;
  };

  StatusOr<Step> TakeBracket(std::string_view& text) const;
  static StatusOr<Step> ParseIndexes(std::string_view text);
  // These append what the step picks to `next_`, and give false if the value has nothing of that sort.
  bool Apply(const Step& step, const JsonValue& value);
  bool PickNames(const Step& step, const JsonValue& value);
  bool PickIndexes(const Step& step, const JsonValue& value);
  bool PickAccepted(JsonFilter& filter, const JsonValue& value);

  bool lax_ = false;
  std::vector<Step> steps_;
  size_t first_several_ = 0;

  const JsonValue* root_ = nullptr;
  // A filter could not decide.
  bool gave_up_ = false;
  std::vector<JsonValue> current_;
  std::vector<JsonValue> next_;
  std::deque<std::string> lengths_;
  std::deque<std::vector<JsonValue>> merged_;
  JsonValue list_;
};

// Takes 'text' or "text", with the escapes of JSON. A backslash keeps any other byte. REQUIRES: `text` starts with a
// quote.
StatusOr<std::string> TakeQuotedInPath(std::string_view& text);

}  // namespace weir
