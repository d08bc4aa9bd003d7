// The format 'csv'.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/format/stream_format.h"
#include "formats/csv/csv_tokenizer.h"
#include "formats/text/text_value.h"

namespace weir {

struct CsvOptions {
  // What the options' keys begin with.
  std::string name = "csv";
  // The columns of a file without a header, in order.
  Type row_type;
  CsvDialect dialect;
  // If not, the start of each file may show another delimiter.
  bool delimiter_is_set = false;
  // If not set, a header is recognised by its names.
  std::optional<bool> header;
  std::optional<std::string> null_literal;
  std::string element_delimiter = ";";
  bool ignore_errors = false;
  bool scientific_decimals = true;
  TextStyle style;
  std::string charset;
};

// `options` must outlive what these return.
StatusOr<std::unique_ptr<Decoder>> MakeCsvDecoder(BatchFiller& out, const CsvOptions& options, const TimeZone& zone,
                                                  std::string_view state);
std::unique_ptr<Encoder> MakeCsvEncoder(const CsvOptions& options);
std::unique_ptr<MessageDecoder> MakeCsvMessageDecoder(BatchFiller& out, const CsvOptions& options,
                                                      const TimeZone& zone);
std::unique_ptr<MessageEncoder> MakeCsvMessageEncoder(const CsvOptions& options);

}  // namespace weir
