// Runs a table's format over one open file, in the way that the format is read: as a stream, or in bulk.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/connector/source.h"
#include "common/data/column_filter.h"
#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/read/file_split.h"
#include "connectors/filesystem/read/file_window.h"

namespace weir {

struct DecodedRows {
  enum class Rest : uint8_t {
    kMore,
    // The file is growing, and holds no whole record that has not been read.
    kNoneYet,
    kNone,
  };

  Batch batch;
  // As in ReadResult.
  uint64_t bad_rows = 0;
  std::vector<DeadLetter> dead_letters;
  uint64_t bad_fields = 0;
  AbsentFields absent_fields;
  Rest rest = Rest::kMore;
};

class FileDecoding {
 public:
  virtual ~FileDecoding() = default;
  // InvalidArgument, as from a Decoder, if the file is bad at offset(). After any error it cannot go on.
  virtual StatusOr<DecodedRows> Read(size_t max_rows) = 0;

  // As in FileSplit.
  [[nodiscard]] virtual uint64_t offset() const = 0;
  [[nodiscard]] virtual std::string state() const = 0;
  [[nodiscard]] virtual uint64_t line() const { return 1; }
  // False if more bytes could still belong to the last record.
  [[nodiscard]] virtual bool ends_line() const { return true; }
};

// The references must outlive the decoding.
struct DecodingRequest {
  const FileTable& table;
  const FileSplit& from;
  ReadableFile& file;
  // It stands at `from`. It follows the decoding, unless the format has a footer.
  FileWindow& window;
  // The columns that the format gives: its own, and then metadata.
  Type read_type;
  std::vector<Field> metadata;
  TimeZone zone;
  // Those on other columns than these are passed over.
  std::span<const ColumnFilter> filters = {};
};

StatusOr<std::unique_ptr<FileDecoding>> StartDecoding(const DecodingRequest& request);

// Reads the file's own bytes, counted from `first`. `file` must outlive the result.
ReadRange RangesOf(ReadableFile& file, uint64_t first = 0);

}  // namespace weir
