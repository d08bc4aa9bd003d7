// Parses JSON objects straight into columns, in one pass.
//
// Records of a stream mostly list the same keys in the same order. So after each member the parser
// remembers the bytes that led to the next value, such as `,"price":`, and checks them with one
// comparison. Only when that fails does it scan a key and look it up.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/time_zone.h"
#include "common/format/batch_filler.h"
#include "common/format/json_scanner.h"

namespace weir {

struct JsonReadOptions {
  // The format's name, which starts its options' keys.
  std::string format;
  bool ignore_errors = false;
  bool fail_on_missing_field = false;
};

class JsonRowParser {
 public:
  // Fills the fields of `row`, and passes over other members. `scanner` holds the faults.
  JsonRowParser(ColumnFiller& row, JsonScanner& scanner, const JsonReadOptions& options, const TimeZone& zone);
  ~JsonRowParser();

  // Parses the object at `p`, and returns as JsonScanner does. Fields that it lacks keep their
  // values. Strings may point into the text.
  const char* Parse(const char* p, size_t row);

  // How many values became NULL under ignore_errors, since the last call.
  uint64_t TakeBadValues() { return std::exchange(bad_values_, 0); }

 private:
  struct Node;
  struct Member;
  struct Guess;

  static std::unique_ptr<Node> Plan(ColumnFiller& out, std::string path, const TimeZone& zone);
  const char* Object(const char* p, Node& node, size_t row);
  const char* LearnKey(const char* p, bool first, Node& node, Guess& guess);
  const char* CheckMissing(const char* start, const char* after, const Node& node);
  const char* Value(const char* p, Node* node, size_t row);
  const char* AnyValue(const char* p, Node& node, size_t row);
  const char* Array(const char* p, Node& node, size_t row);
  const char* Map(const char* p, Node& node, size_t row);
  bool Scalar(std::string_view token, Node& node, size_t row);

  JsonScanner& scanner_;
  bool ignore_errors_;
  bool fail_on_missing_field_;
  uint64_t bad_values_ = 0;
  std::unique_ptr<Node> root_;
  std::string scratch_;
};

}  // namespace weir
