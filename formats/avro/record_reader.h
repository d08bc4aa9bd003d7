// Decodes Avro records straight into columns.
#pragma once

#include <string>

#include "formats/avro/binary.h"
#include "formats/avro/read_plan.h"

namespace weir::avro {

// For the records of one schema, and one filler.
class RecordReader {
 public:
  // See PlanReading.
  static StatusOr<RecordReader> Make(SchemaPtr written, SchemaPtr declared, BatchFiller& out);

  // Fills a row of NULLs. Strings point into the input, which kScanPadding readable bytes must follow. An error has the
  // cause, a line break, and the cure. If `input` is still ok() then, the record may be sound but not fit the columns.
  Status Read(Input& input, size_t row) {
    if (!ReadValue(plan_, input, row) || !input.ok()) [[unlikely]]
      return TakeError(input);
    return out_->HasKey(row) ? OkStatus() : out_->NullKeyError(row);
  }
  // Passes over a record. False if it is malformed.
  bool Skip(Input& input) const;

 private:
  RecordReader(SchemaPtr written, SchemaPtr declared, ReadStep plan, const BatchFiller& out)
      : written_(std::move(written)), declared_(std::move(declared)), plan_(std::move(plan)), out_(&out) {}

  // These give false if a value does not fit its column.
  bool ReadValue(const ReadStep& step, Input& input, size_t row);
  bool ReadCommonValue(const ReadStep& step, Input& input, size_t row);
  bool ReadRecord(const ReadStep& step, Input& input, size_t row);
  bool ReadList(const ReadStep& step, Input& input, size_t row);
  bool ReadTime(const ReadStep& step, Input& input, size_t row);
  bool ReadNumber(const ReadStep& step, Input& input, size_t row);

  [[gnu::cold]] bool Refuse(std::string problem);
  [[gnu::cold]] bool RefuseValue(const ReadStep& step, const std::string& value);
  [[gnu::cold]] Status TakeError(const Input& input);

  SchemaPtr written_;
  SchemaPtr declared_;
  ReadStep plan_;
  const BatchFiller* out_;
  // Of the error that is on its way out: what follows the field's name, and that name with its parents'.
  std::string problem_;
  std::string path_;
};

}  // namespace weir::avro
