// Encodes rows as Avro records.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/data/batch.h"
#include "formats/avro/schema.h"

namespace weir::avro {

// A Writer, as in row_encoders.h.
class RecordWriter {
 public:
  // Columns go to the fields of their names, and other fields get their defaults. InvalidArgument names one that
  // does not fit.
  static StatusOr<RecordWriter> Make(const Type& row_type, SchemaPtr schema);

  void Write(const Batch& batch, size_t row, std::string& out);
  const Status& status() const { return status_; }

 private:
  // How to write one value.
  struct Step {
    [[nodiscard]] bool has_column() const { return to != nullptr; }

    // Null for a field that has no column.
    const Node* to = nullptr;
    // What comes before a value, such as a union's branch, or else the default.
    std::string prefix;
    // Nothing if the type has no null.
    std::optional<std::string> null;
    // Among its siblings.
    size_t column = 0;
    std::vector<Step> parts;
    // For errors.
    std::string name;
  };

  RecordWriter(SchemaPtr schema, Step plan) : schema_(std::move(schema)), plan_(std::move(plan)) {}

  static StatusOr<Step> Plan(const Type& type, const Node& to, const std::string& name);
  static StatusOr<Step> PlanUnion(const Type& type, const Node& to, const std::string& name);
  static Status PlanFields(const Type& type, Step& record);

  void WriteValue(const Step& step, const Column& column, size_t row, std::string& out);
  void WriteList(const Step& step, const Column& column, Range range, std::string& out);
  void WriteTime(const Step& step, const Column& column, size_t row, std::string& out);
  void WriteDecimal(const Step& step, const Column& column, size_t row, std::string& out);
  void WriteText(const Step& step, std::string_view text, std::string& out);
  [[gnu::cold]] void Refuse(const Step& step, std::string_view value);

  SchemaPtr schema_;
  Step plan_;
  Status status_;
};

}  // namespace weir::avro
