// Formats whose files are text or plain bytes, which are decoded from front to back. Errors are shown by their line.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/format/format.h"

namespace weir {

struct BadRecord {
  // Both point into the input.
  std::string_view raw;
  const char* place = nullptr;
  // Its message is as that of Decoder::Decode.
  Status error;
};

// Bytes that wait to be decoded. kScanPadding zero bytes follow `end`.
struct DecodeInput {
  const char* next = nullptr;
  const char* end = nullptr;
  // No bytes follow these.
  bool last = false;
  // Weir wrote them, so there is nothing in them but rows.
  bool own = false;
  // Counts the rows and fields that ignore-parse-errors passed over, and the fields among them, whose rows were kept.
  uint64_t bad_rows = 0;
  uint64_t bad_fields = 0;
  // If set, a bad record gives no row and no error, and is added here.
  std::vector<BadRecord>* rejected = nullptr;
};

// Decodes one stream of records into the BatchFiller that it was made with. For one thread at a time.
class Decoder {
 public:
  virtual ~Decoder() = default;
  // Adds rows and moves `input.next` past their records, while the filler HasRoom(max_rows) and a whole record is left.
  // Strings may point into the input, so the caller has the filler retain it. After an error, `input.next` is its
  // place, the message has the cause, a line break, and the cure, and the decoder cannot go on.
  virtual Status Decode(DecodeInput& input, size_t max_rows) = 0;
  // What another decoder needs in order to go on from `input.next`. Checkpoints store it.
  virtual std::string state() const { return {}; }
  // As for a MessageDecoder.
  virtual void ListAbsentFields(AbsentFields& /*fields*/) {}
};

class StreamFormat : public Format {
 public:
  const StreamFormat* as_stream() const final { return this; }
  std::optional<std::string> charset() const override { return ""; }

  // The filler's type is the row type without some fields, at any depth. `state` is empty at the start of a stream, and
  // otherwise from Decoder::state().
  virtual StatusOr<std::unique_ptr<Decoder>> MakeDecoder(BatchFiller& out, const TimeZone& zone,
                                                         std::string_view state) const = 0;

  // The row type that fits these starts of files, whatever type the format was made with. InvalidArgument if they do
  // not tell.
  [[nodiscard]] virtual StatusOr<Type> InferRowType(std::span<const DecodeInput> /*samples*/) const {
    return Unsupported("the columns of this format cannot be inferred; declare them");
  }
};

}  // namespace weir
