// Finds the records in a stream of JSON: objects on lines of their own or indented, or arrays of them.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/format/stream_format.h"
#include "formats/json/json_row_parser.h"

namespace weir {

// What an envelope works with. They outlive it.
struct JsonParts {
  JsonScanner& scanner;
  JsonRowParser& rows;
  BatchFiller& out;
};

// Turns one record into any number of changes, for formats whose records wrap the rows. A null is no record of these.
class JsonEnvelope {
 public:
  virtual ~JsonEnvelope() = default;
  // Parses the object at `p`, and returns as JsonScanner does.
  virtual const char* Parse(const char* p) = 0;
};

using MakeJsonEnvelope = std::function<std::unique_ptr<JsonEnvelope>(const JsonParts&)>;

// Without an envelope, each record is a row.
StatusOr<std::unique_ptr<Decoder>> MakeJsonDecoder(BatchFiller& out, const JsonReadOptions& options,
                                                   const TimeZone& zone, std::string_view state,
                                                   const MakeJsonEnvelope& make_envelope = nullptr);

std::unique_ptr<MessageDecoder> MakeJsonMessageDecoder(BatchFiller& out, const JsonReadOptions& options,
                                                       const TimeZone& zone,
                                                       const MakeJsonEnvelope& make_envelope = nullptr);

// Whether a decoder with this state() is between records that no array holds.
bool IsOutsideJsonArray(std::string_view state);

}  // namespace weir
