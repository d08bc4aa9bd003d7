// The format 'json', and what the change-log formats share with it.
#pragma once

#include <memory>
#include <string>

#include "common/format/json_writer.h"
#include "common/format/stream_format.h"
#include "formats/json/json_row_parser.h"

namespace weir {

struct JsonOptions {
  JsonReadOptions read;
  JsonWriteOptions write;
};

// The options that every JSON format has, and then `more`.
std::vector<DeclaredOption> JsonOptionsAnd(std::initializer_list<DeclaredOption> more);
// Reads the former, and checks that JSON can hold the type.
JsonOptions ReadJsonOptions(const std::string& format, const Type& row_type, TableOptions& options);

// The text around a row's object.
struct JsonWrapping {
  std::string_view before;
  std::string_view after;
};

// A Writer for row_encoders.h.
class JsonRecordWriter {
 public:
  JsonRecordWriter(const Type& row_type, const JsonWriteOptions& options, JsonWrapping addition = {},
                   JsonWrapping retraction = {})
      : writer_(row_type, options), addition_(addition), retraction_(retraction) {}

  void Write(const Batch& batch, size_t row, std::string& out) {
    const JsonWrapping& wrapping = IsRetraction(batch.change(row)) ? retraction_ : addition_;
    out += wrapping.before;
    writer_.WriteRow(batch, row, out);
    out += wrapping.after;
  }
  const Status& status() const { return writer_.status(); }

 private:
  JsonWriter writer_;
  JsonWrapping addition_;
  JsonWrapping retraction_;
};

}  // namespace weir
