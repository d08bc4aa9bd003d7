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

// Gives `size` bytes of a file from `offset` on, or fewer at its end.
using ReadRange = std::function<StatusOr<std::string>(uint64_t offset, size_t size)>;

// Writes one file: header(), then all that Encode and Flush append, then footer(). For one thread at a time. After an
// error, neither the encoder nor its file is of any use, unless Encode has only refused a row.
class Encoder {
 public:
  virtual ~Encoder() = default;
  virtual std::string_view header() const { return {}; }
  // Takes some of `rows`, stopping once `out` holds `max_bytes`, and returns how many, which is at least one. It
  // appends their records, or holds copies back to write them with later rows. It stops before a row that the format
  // cannot hold, and if that is the first, gives InvalidArgument and takes nothing. REQUIRES: there is a row.
  virtual StatusOr<size_t> Encode(const Batch& batch, Rows rows, size_t max_bytes, std::string& out) = 0;
  virtual size_t held_bytes() const { return 0; }
  // Appends the rows that it holds back. Unless the format has_footer(), the file is then whole, and may still go on.
  virtual Status Flush(std::string& /*out*/) { return OkStatus(); }
  // REQUIRES: nothing is held back, and no row will follow.
  virtual std::string footer() const { return {}; }
};

class BulkFormat;
class StreamFormat;

// A format with its options, for one row type. Immutable, so any thread may use it. It must outlive all that it makes.
//
// Its files are read in one of two ways. A StreamFormat is handed their bytes from front to back, and a BulkFormat
// asks for the ranges that it needs. A format that is only for messages is neither.
class Format {
 public:
  virtual ~Format() = default;
  // Whether records are updates and deletes as well as inserts.
  virtual bool is_changelog() const { return false; }
  // The metadata columns that its records hold, named by key. A decoder fills those that its filler has.
  virtual std::vector<Field> metadata() const { return {}; }

  // The filler's type is the row type without some fields, at any depth. Making either of these reads no secret and
  // opens no connection, so a planner may do so to check a table.
  virtual StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& out,
                                                                       const TimeZone& zone) const = 0;
  virtual StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const = 0;

  virtual const StreamFormat* as_stream() const { return nullptr; }
  virtual const BulkFormat* as_bulk() const { return nullptr; }
  virtual StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const = 0;
  // The character set of files, which decoders get as UTF-8. Empty if a byte order mark decides, and nothing if the
  // bytes are not text.
  virtual std::optional<std::string> charset() const { return std::nullopt; }
  // Whether a file is whole only with its footer. It is then closed at each checkpoint, and never grows.
  virtual bool has_footer() const { return false; }

  // Where a part of a file may begin: an offset after `from` at which a record is sure to start, if one is near.
  // `state` is that of a reader which has read the first row. A reader with that state can go on from there.
  [[nodiscard]] virtual StatusOr<std::optional<uint64_t>> FindRecordStart(const ReadRange& /*read*/, uint64_t /*from*/,
                                                                          std::string_view /*state*/) const {
    return std::nullopt;
  }
};

// The option that the planner gives a table whose columns it has inferred.
inline constexpr const char* kInferredColumns = "columns-are-inferred";

// A connector that calls MakeFormat lists the first among its options. Any table takes the second.
inline constexpr DeclaredOption kFormatOption = declare::Text("format", "One of the [formats](formats.md).");
inline constexpr DeclaredOption kDeadLetterOption =
    declare::Path("dead-letter.path", "A directory for [bad rows](dead-letters.md), which then do not fail the job.");
// A format that calls IgnoresParseErrors lists this.
inline constexpr DeclaredOption kIgnoreParseErrorsOption =
    declare::Switch("ignore-parse-errors", "Whether to [pass over what is bad](files.md#bad-and-late-rows).")
        .Default("false");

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
  // Their keys follow FormatSpec::name and a dot.
  std::vector<DeclaredOption> options = {};
};

// Those that formats/CMakeLists.txt lists.
std::span<const FormatFactory> RegisteredFormats();

// The format's ignore-parse-errors, unless the table has a dead-letter.path, which then takes bad records whole.
bool IgnoresParseErrors(const std::string& format, TableOptions& options);

// The way out of an error in a record, for the end of its message.
std::string CureForBadRecord(std::string_view format);

}  // namespace weir
