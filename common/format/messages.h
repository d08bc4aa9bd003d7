// Formats for connectors whose records come with their bounds, as a broker's do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/format/absent_fields.h"
#include "common/format/batch_filler.h"

namespace weir {

// Decodes whole messages into the BatchFiller that it was made with. For one thread at a time, as is a MessageEncoder.
class MessageDecoder {
 public:
  virtual ~MessageDecoder() = default;

  // Adds the rows of one message: usually one, but an array or a change may give several or none. `message` need only
  // last for the call.
  //
  // After an error no row was added, and the decoder can go on. InvalidArgument means that the message is bad, and has
  // the cause, a line break, and the cure. Other errors, such as a registry's outage, are no fault of the message.
  virtual Status Decode(std::string_view message) = 0;
  // For a message that is null, and not just empty. Only 'raw' makes a row of it.
  virtual void DecodeNull() {}

  // How many messages and fields ignore-parse-errors passed over, since the last call.
  virtual uint64_t TakeBadRows() = 0;
  // How many of those were fields, whose rows were kept.
  virtual uint64_t TakeBadFields() { return 0; }
  // Appends them, if the format names its fields in each record.
  virtual void ListAbsentFields(AbsentFields& /*fields*/) {}
};

// Messages end to end in one buffer, which serves batch after batch.
class EncodedMessages {
 public:
  size_t size() const { return places_.size(); }
  // Nothing for a null message.
  std::optional<std::string_view> operator[](size_t index) const {
    if (places_[index].is_null) return std::nullopt;
    const size_t start = index == 0 ? 0 : places_[index - 1].end;
    return std::string_view(bytes_).substr(start, places_[index].end - start);
  }
  void Clear() {
    bytes_.clear();
    places_.clear();
  }

  // For encoders: append a message's bytes, then end it.
  std::string& bytes() { return bytes_; }
  void EndMessage(bool is_null = false) { places_.push_back({bytes_.size(), is_null}); }

 private:
  struct Place {
    size_t end;
    bool is_null;
  };

  std::string bytes_;
  std::vector<Place> places_;
};

class MessageEncoder {
 public:
  virtual ~MessageEncoder() = default;
  // Adds one message for each of `rows`. The batch's columns are those of the format's row type. Only change logs heed
  // the kind of a change. After an error, neither `out` nor the encoder is of any use.
  virtual Status Encode(const Batch& batch, Rows rows, EncodedMessages& out) = 0;
};

}  // namespace weir
