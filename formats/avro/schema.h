// Avro schemas, parsed from their JSON.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace weir::avro {

enum class Kind : uint8_t {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,
  kString,
  kFixed,
  kEnum,
  kArray,
  kMap,
  kRecord,
  kUnion
};

enum class Logical : uint8_t { kNone, kDecimal, kDate, kTime, kTimestamp, kLocalTimestamp };

struct Node;

struct RecordField {
  std::string name;
  std::vector<std::string> aliases;
  const Node* type = nullptr;
  // In the binary encoding.
  std::optional<std::string> default_value;
};

// One type. A record may contain itself.
struct Node {
  bool is_integer() const { return kind == Kind::kInt || kind == Kind::kLong; }
  bool is_floating() const { return kind == Kind::kFloat || kind == Kind::kDouble; }
  bool is_binary() const { return kind == Kind::kBytes || kind == Kind::kFixed; }
  bool is_timestamp() const { return logical == Logical::kTimestamp || logical == Logical::kLocalTimestamp; }
  // For messages: "long", "timestamp-millis", "record".
  std::string Describe() const;

  Kind kind = Kind::kNull;
  Logical logical = Logical::kNone;
  int precision = 0;
  // Of a decimal, or the digits of a second that a time counts in.
  int scale = 0;
  // Of a fixed.
  size_t size = 0;
  std::vector<std::string> symbols;
  std::vector<RecordField> fields;
  // The branches of a union, or the one type of an array's items or a map's values.
  std::vector<const Node*> children;
};

// Immutable.
class Schema {
 public:
  // `references` are schemas that define names for those after them, and for `text`. InvalidArgument has one line.
  static StatusOr<std::shared_ptr<const Schema>> Parse(std::string text, std::span<const std::string> references = {});

  const Node& root() const { return *root_; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::deque<Node> nodes_;
  const Node* root_ = nullptr;
};

using SchemaPtr = std::shared_ptr<const Schema>;

}  // namespace weir::avro
