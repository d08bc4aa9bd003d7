// Rows as JSON objects, for the JSON formats and for printed results.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/base/time_zone.h"
#include "common/data/batch.h"

namespace weir {

struct JsonWriteOptions {
  enum class NullKey : uint8_t { kFail, kDrop, kLiteral };

  // The format's name, which starts its options' keys.
  std::string format;
  // If set, decimals and times are as CAST gives them in this zone, not as Flink stores them.
  std::optional<TimeZone> cast_zone;
  char time_separator = ' ';
  bool scientific_decimals = true;
  bool omit_null_fields = false;
  NullKey null_key = NullKey::kFail;
  std::string null_key_literal = "null";
};

// For one thread at a time.
class JsonWriter {
 public:
  JsonWriter(const Type& row_type, JsonWriteOptions options);

  // Appends an object. REQUIRES: the batch has the row type.
  void WriteRow(const Batch& batch, size_t row, std::string& out);
  // Not OK once a value could not be written. It stays so, and what was appended is then to be dropped.
  const Status& status() const { return status_; }

 private:
  struct Node {
    // For a field of a ROW: "name" and a colon.
    std::string key;
    std::vector<Node> children;
  };

  static Node Plan(const Type& type);
  void WriteField(const Column& column, size_t row, const Node& node, std::string& out);
  void WriteAny(const Column& column, size_t row, const Node& node, std::string& out);
  void WriteMap(const Column& column, size_t row, const Node& node, std::string& out);

  JsonWriteOptions options_;
  Node root_;
  Status status_;
};

}  // namespace weir
