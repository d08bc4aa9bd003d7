// JSON text as a tree.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/buffer.h"
#include "common/data/json_scanner.h"

namespace weir {

struct JsonValue {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  bool is_scalar() const { return kind < Kind::kArray; }
  // As Flink writes it: without spaces, with keys in order, and with numbers as Java's BigDecimal has them.
  void Write(std::string& out) const;
  // The same, but a string has no quotes.
  void WriteBare(std::string& out) const;

  Kind kind = Kind::kNull;
  // Its name in an object.
  std::string_view key;
  std::string_view text;
  // Of an object, in order of key and without repeats.
  std::span<const JsonValue> children;
};

// Parses one text after another in the same memory.
class JsonDocument {
 public:
  // Null unless the text is one JSON value. Lasts until the next call.
  const JsonValue* Parse(std::string_view text);

 private:
  const char* ParseValue(const char* p, int depth, JsonValue& value);
  std::string_view Lasting(std::string_view text) { return scanner_.IsUnescaped(text) ? strings_.Copy(text) : text; }

  JsonScanner scanner_;
  std::string padded_;
  Arena strings_;
  JsonValue root_;
  // The children of the values that are still open, and of those that are complete.
  std::vector<JsonValue> open_;
  std::vector<JsonValue> closed_;
};

// The form of a number that Java's BigDecimal gives.
void WriteAsBigDecimal(std::string_view number, std::string& out);
// Exact, however many digits they have.
std::strong_ordering CompareJsonNumbers(std::string_view a, std::string_view b);

}  // namespace weir
