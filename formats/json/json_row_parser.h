// Parses JSON objects straight into columns, in one pass.
//
// Records of a stream mostly list the same keys in the same order. So after each member the parser
// remembers the bytes that led to the next value, such as `,"price":`, and checks them with one
// comparison. Only when that fails does it scan a key and look it up.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/time_zone.h"
#include "common/data/json_scanner.h"
#include "common/format/absent_fields.h"
#include "common/format/batch_filler.h"
#include "formats/text/text_value.h"

namespace weir {

struct JsonReadOptions {
  // The way out of a bad record, where no better one is known.
  std::string cure;
  bool ignore_errors = false;
  bool fail_on_missing_field = false;
  TextStyle style = {};
  // The table's row type, if it was inferred. Where all of a ROW is read, a member that it lacks is then bad.
  std::optional<Type> inferred_type = {};
  // The table's row type, if the user declared it.
  std::optional<Type> declared_type = {};
};

// The spellings of one producer, beyond JSON's own.
class JsonDialect {
 public:
  virtual ~JsonDialect() = default;
  // For the value at `p`, which is for a scalar column and not null. `text` is a string's contents, or else the JSON.
  // Writes its usual spelling to the empty `plain`, if that is another. An error is as that of Decoder::Decode.
  virtual Status Respell(const char* p, std::string_view text, const ColumnFiller& column, std::string& plain) = 0;
};

class JsonRowParser {
 public:
  // Fills the fields of `row`, and passes over other members. `scanner` holds the faults.
  JsonRowParser(ColumnFiller& row, JsonScanner& scanner, const JsonReadOptions& options, const TimeZone& zone);
  ~JsonRowParser();

  // It must outlive the calls below. Plain integers for integer columns, and strings for text, are not shown to it.
  void UseDialect(JsonDialect& dialect) { dialect_ = &dialect; }

  // Parses the object at `p`, and returns as JsonScanner does. Strings may point into the text.
  const char* Parse(const char* p, size_t row);
  // The same for the value of one field.
  const char* ParseField(const char* p, size_t field, size_t row);

  // How many values became NULL under ignore_errors, since the last call.
  uint64_t TakeBadValues() { return std::exchange(bad_values_, 0); }
  // Appends those of a declared type. Parsing does no work for this.
  void ListAbsentFields(AbsentFields& fields);

 private:
  struct Node;
  struct Member;
  struct Guess;

  static std::unique_ptr<Node> Plan(ColumnFiller& out, std::string path, const TextStyle& style, const TimeZone& zone);
  static void CloseWholeRows(Node& node, const Type& inferred);
  static void ListAbsentFields(Node& node, const Type& declared, AbsentFields& fields);
  const char* Object(const char* p, Node& node, size_t row);
  const char* LearnKey(const char* p, bool first, Node& node, Guess& guess);
  const char* CheckMissing(const char* start, const char* after, const Node& node);
  const char* Value(const char* p, Node* node, size_t row);
  const char* AnyValue(const char* p, Node& node, size_t row);
  const char* Array(const char* p, Node& node, size_t row);
  const char* Map(const char* p, Node& node, size_t row);
  bool Scalar(std::string_view token, Node& node, size_t row);
  static bool CutFraction(std::string_view token, Node& node, size_t row);
  const char* RefuseValue(const char* p, const char* after, std::string_view text, const Node& node);

  JsonScanner& scanner_;
  bool ignore_errors_;
  bool fail_on_missing_field_;
  uint64_t bad_values_ = 0;
  std::unique_ptr<Node> root_;
  // Until every field has been seen.
  std::optional<Type> declared_type_;
  JsonDialect* dialect_ = nullptr;
  std::string respelled_;
  std::string scratch_;
};

}  // namespace weir
