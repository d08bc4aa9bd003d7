// Formats turn bytes into rows and rows into bytes. They know nothing of where the bytes are kept.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/base/time_zone.h"
#include "common/data/batch.h"
#include "common/format/batch_filler.h"
#include "common/format/table_options.h"

namespace weir {

inline constexpr size_t kMaxRecordBytes = size_t{64} << 20;

// Bytes that wait to be decoded. kScanPadding zero bytes follow `end`.
struct DecodeInput {
  const char* next = nullptr;
  const char* end = nullptr;
  // No bytes follow these.
  bool last = false;
  // Counts the rows and fields that ignore-parse-errors passed over.
  uint64_t bad_rows = 0;
};

// Decodes one stream of records into the BatchFiller that it was made with.
class Decoder {
 public:
  virtual ~Decoder() = default;
  // Adds rows and moves `input.next` past their records, until the filler holds `max_rows` or no
  // whole record is left. Strings may point into the input. After an error, `input.next` is its
  // place, and the message has the cause, a line break, and the cure.
  virtual Status Decode(DecodeInput& input, size_t max_rows) = 0;
  // What another decoder needs in order to go on from `input.next`.
  virtual std::string state() const { return {}; }
};

class Encoder {
 public:
  virtual ~Encoder() = default;
  // Appends a line for each of `rows`, stopping once `out` holds `max_bytes`. Returns how many it
  // wrote, which is at least one. REQUIRES: there is a row.
  virtual StatusOr<size_t> Encode(const Batch& batch, Rows rows, size_t max_bytes, std::string& out) = 0;
};

// A format with its options, for one row type. Immutable, so any thread may use it.
class Format {
 public:
  virtual ~Format() = default;
  // Whether records are updates and deletes as well as inserts.
  virtual bool is_changelog() const { return false; }
  // The character set of stored text, which decoders take as UTF-8. Empty if a byte order mark
  // decides, and nothing if the bytes are not text.
  virtual std::optional<std::string> charset() const { return ""; }

  // The filler's type is the row type without some fields, at any depth. `state` is empty at the
  // start of a stream, and otherwise from Decoder::state(). The decoder must not outlive the format.
  virtual StatusOr<std::unique_ptr<Decoder>> MakeDecoder(BatchFiller& out, const TimeZone& zone,
                                                         std::string_view state) const = 0;
  virtual StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const = 0;
};

// The format that the option 'format' names. It reads its own options, and reports errors to
// `options`, so the result may be used only once their Finish is OK.
std::shared_ptr<const Format> MakeFormat(const Type& row_type, TableOptions& options);

}  // namespace weir
