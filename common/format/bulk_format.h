// Formats whose files have a structure of their own, such as blocks or a footer. The reader chooses what to fetch.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/data/column_filter.h"
#include "common/format/format.h"

namespace weir {

// If the format has_footer(), any range may be read. Otherwise the file may be packed or still growing, so `size`
// tells nothing, and each range must start at the reader's offset() and take at most kMaxRecordBytes.
struct BulkFile {
  ReadRange read;
  uint64_t size = 0;
};

struct BulkRequest {
  BulkFile file;
  // The format's row type without some fields, at any depth.
  Type read_type;
  // A reader may leave out the rows that fail one, such as a block whose statistics show that all do.
  std::vector<ColumnFilter> filters = {};
  // A row with a NULL in one of these columns is bad.
  std::vector<std::string> primary_key = {};
  TimeZone zone = {};
  // Zero and empty at the start of the file. Otherwise they are those of a BulkReader, or of FindRecordStart.
  uint64_t offset = 0;
  std::string state = {};
  // Where the next part begins.
  uint64_t end = UINT64_MAX;
  // Whether a record that does not fit the columns is put aside, rather than an error.
  bool puts_aside = false;
};

struct RejectedRecord {
  // Counts from 1.
  uint64_t number = 0;
  // Its message has the cause, a line break, and the cure.
  Status error;
  std::string bytes;
};

struct BulkRows {
  enum class Rest : uint8_t {
    kMore,
    kNone,
    // The file ends in the middle of something.
    kCutShort,
  };

  Batch batch;
  std::vector<RejectedRecord> rejected;
  Rest rest = Rest::kMore;
};

// Reads one file, or one part of it. For one thread at a time.
class BulkReader {
 public:
  virtual ~BulkReader() = default;
  // Up to `max_rows` rows of about kMaxBytesPerRead at most, which outlive the reader. There may be none. Whatever the
  // rest is, it may be called again, and then reads what has been added to the file.
  //
  // InvalidArgument, with the cause, a line break and the cure, if the file is bad at offset(). After any error the
  // reader cannot go on.
  virtual StatusOr<BulkRows> Read(size_t max_rows) = 0;

  // Together, the place of the next row. Checkpoints store them. The offset never falls.
  virtual uint64_t offset() const = 0;
  virtual std::string state() const = 0;
};

class BulkFormat : public Format {
 public:
  const BulkFormat* as_bulk() const final { return this; }

  // It reads nothing yet. DataLoss if the state is not one of this format.
  virtual StatusOr<std::unique_ptr<BulkReader>> MakeReader(BulkRequest request) const = 0;
  // The row type that fits all these files, whatever type the format was made with.
  [[nodiscard]] virtual StatusOr<Type> InferRowType(std::span<const BulkFile> files) const = 0;
};

}  // namespace weir
