// Works out from its first lines how a CSV file is laid out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv/csv_format.h"

namespace weir {

struct CsvLayout {
  std::string delimiter;
  // How many fields a row has.
  uint32_t width = 0;
  // For each column of the table, the number of its field.
  std::vector<uint32_t> fields;
  // The file's names of its fields, if the columns were found by them.
  std::vector<std::string> header;

  // The layout without a header.
  static CsvLayout InOrder(std::string delimiter, size_t columns);

  // Stored in checkpoints, as a decoder's state.
  std::string Serialize() const;
  // The table may have been edited since, so its columns are looked up in the header again.
  static StatusOr<CsvLayout> Deserialize(std::string_view bytes, const CsvOptions& options);
};

// The name of a column that no header names: f0, f1 and so on.
std::string UnnamedCsvColumn(size_t field);

struct SampledRecord {
  std::vector<std::string> fields;
  const char* start;
  const char* end;

  [[nodiscard]] size_t FilledFields() const;
};

// The first records that are not blank, as one delimiter cuts them.
struct CsvSample {
  std::string delimiter;
  std::vector<SampledRecord> records;
  bool needs_input = false;
};

CsvSample SampleCsv(DecodeInput input, CsvDialect dialect, const std::string& delimiter);

// Those to try, the likeliest first. Excel's "sep=;" line settles it, and is consumed.
std::vector<std::string> CsvDelimiters(DecodeInput& input, const CsvOptions& options);

// Moves `input` past a "sep=;" line, titles and a header. Gives nothing if it needs more input.
// Errors are as those of Decoder::Decode.
//
// A header names all the columns, in any order and among others, whatever the letter case, spaces
// and punctuation between words. It is looked for only above the first row of data.
StatusOr<std::optional<CsvLayout>> DetectCsvLayout(DecodeInput& input, const CsvOptions& options);

}  // namespace weir
