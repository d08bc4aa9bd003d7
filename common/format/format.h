// Formats turn bytes into rows and rows into bytes. They know nothing of where the bytes are kept.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/base/time_zone.h"
#include "common/data/batch.h"
#include "common/format/batch_filler.h"
#include "common/format/messages.h"
#include "common/format/table_options.h"

namespace weir {

inline constexpr size_t kMaxRecordBytes = size_t{64} << 20;
// A batch ends once its records have taken this much.
inline constexpr size_t kMaxBytesPerRead = size_t{4} << 20;

struct BadRecord {
  // Both point into the input.
  std::string_view raw;
  const char* place = nullptr;
  // Its message is as that of Decoder::Decode.
  Status error;
  // A format without lines sets these instead of `raw` and `place`. Records count from 1.
  uint64_t number = 0;
  std::string unpacked = {};
};

// Bytes that wait to be decoded. kScanPadding zero bytes follow `end`.
struct DecodeInput {
  const char* next = nullptr;
  const char* end = nullptr;
  // No bytes follow these.
  bool last = false;
  // Weir wrote them, so there is nothing in them but rows.
  bool own = false;
  // Counts the rows and fields that ignore-parse-errors passed over.
  uint64_t bad_rows = 0;
  // If set, a bad record gives no row and no error, and is added here.
  std::vector<BadRecord>* rejected = nullptr;
  // A decoder that unpacks its input adds the size of each record. The caller clears it for each batch.
  size_t unpacked_bytes = 0;

  [[nodiscard]] bool unpacked_enough() const { return unpacked_bytes >= kMaxBytesPerRead; }
};

// Gives `size` bytes of a file from `offset` on, or fewer at its end.
using ReadRange = std::function<StatusOr<std::string>(uint64_t offset, size_t size)>;

// Decodes one stream of records into the BatchFiller that it was made with.
class Decoder {
 public:
  virtual ~Decoder() = default;
  // Adds rows and moves `input.next` past their records, until the filler holds `max_rows`, the input has
  // unpacked_enough(), or no whole record is left. Strings may point into the input. After an error,
  // `input.next` is its place, and the message has the cause, a line break, and the cure.
  virtual Status Decode(DecodeInput& input, size_t max_rows) = 0;
  // What another decoder needs in order to go on from `input.next`.
  virtual std::string state() const { return {}; }
};

class Encoder {
 public:
  virtual ~Encoder() = default;
  // What each file begins with, before the bytes of Encode.
  virtual std::string_view header() const { return {}; }
  // Appends a record for each of `rows`, stopping once `out` holds `max_bytes`. Returns how many it
  // wrote, which is at least one. A file may end after any call. REQUIRES: there is a row.
  virtual StatusOr<size_t> Encode(const Batch& batch, Rows rows, size_t max_bytes, std::string& out) = 0;
};

// A format with its options, for one row type. Immutable, so any thread may use it.
class Format {
 public:
  virtual ~Format() = default;
  // Whether records are updates and deletes as well as inserts.
  virtual bool is_changelog() const { return false; }
  // The metadata columns that its records hold, named by key. A decoder fills those that its filler has.
  virtual std::vector<Field> metadata() const { return {}; }
  // The character set of stored text, which decoders take as UTF-8. Empty if a byte order mark
  // decides, and nothing if the bytes are not text.
  virtual std::optional<std::string> charset() const { return ""; }
  // Whether a line and a column mean something as a place in a file.
  virtual bool has_lines() const { return true; }

  // The filler's type is the row type without some fields, at any depth. `state` is empty at the
  // start of a stream, and otherwise from Decoder::state(). The decoder must not outlive the format.
  virtual StatusOr<std::unique_ptr<Decoder>> MakeDecoder(BatchFiller& out, const TimeZone& zone,
                                                         std::string_view state) const = 0;
  virtual StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const = 0;

  // The same for messages. Making one reads no secret and opens no connection, so a planner may do so to check a table.
  virtual StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& out,
                                                                       const TimeZone& zone) const = 0;
  virtual StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const = 0;

  // An offset after `from` at which a record is sure to start in well-formed text, if one is near. `state` is that
  // of a decoder which has read the first row. A decoder with that state can go on from there.
  [[nodiscard]] virtual StatusOr<std::optional<uint64_t>> FindRecordStart(const ReadRange& /*read*/, uint64_t /*from*/,
                                                                          std::string_view /*state*/) const {
    return std::nullopt;
  }

  // The row type that fits these starts of files, whatever type the format was made with.
  // InvalidArgument if they do not tell.
  [[nodiscard]] virtual StatusOr<Type> InferRowType(std::span<const DecodeInput> /*samples*/) const {
    return Unsupported("the columns of this format cannot be inferred; declare them");
  }
};

// The option that the planner gives a table whose columns it has inferred.
inline constexpr const char* kInferredColumns = "columns-are-inferred";

// What a connector wants a format for.
struct FormatUse {
  // With "key.", the option 'key.format' names the format, and its own options are such as 'key.json.*'.
  std::string prefix = {};
  // Whether the records are messages, and not parts of files.
  bool messages = false;
  // Under which a Schema Registry keeps the written schema, unless an option says otherwise: "<topic>-value".
  std::string default_subject = {};
};

// The format that the option 'format' names. It reads its own options, and reports errors to
// `options`, so the result may be used only once their Finish is OK.
std::shared_ptr<const Format> MakeFormat(const Type& row_type, TableOptions& options, const FormatUse& use = {});

// What each format is made from.
struct FormatSpec {
  Type row_type;
  // What its options' keys begin with, before a dot: "json", or "key.json".
  std::string name;
  FormatUse use;
  // Whether the row type was inferred from a sample. A record with more than the type can hold is then bad.
  bool inferred = false;
};

// A format as its library offers it. `make` reports errors to `options`.
struct FormatFactory {
  std::string_view name;
  std::shared_ptr<const Format> (*make)(const FormatSpec& spec, TableOptions& options);
};

// Those that formats/CMakeLists.txt lists.
std::span<const FormatFactory> RegisteredFormats();

// The format's ignore-parse-errors, unless the table has a dead-letter.path, which then takes bad records whole.
bool IgnoresParseErrors(const std::string& format, TableOptions& options);

// The way out of an error in a record, for the end of its message.
std::string CureForBadRecord(std::string_view format);

}  // namespace weir
