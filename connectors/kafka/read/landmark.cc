#include "connectors/kafka/read/landmark.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>

#include "common/base/bytes.h"

namespace weir {
namespace {

// Enough to get behind the markers of a few transactions, which take offsets too.
constexpr int64_t kOffsetsSearched = 16;

uint64_t HashAt(const void* bytes, size_t size) { return HashBytes({static_cast<const char*>(bytes), size}); }

}  // namespace

Landmark Landmark::Of(const rd_kafka_message_t& message) {
  std::string parts;
  PutFixed(parts, rd_kafka_message_timestamp(&message, nullptr));
  PutFixed(parts, HashAt(message.key, message.key_len));
  PutFixed(parts, HashAt(message.payload, message.len));
  return {message.offset, std::max(HashBytes(parts), kNoMessage + 1)};
}

LookBack::LookBack(std::optional<Landmark> known, int64_t position, int64_t log_start)
    : known_(known),
      last_{known ? known->offset : std::max<int64_t>(position - kOffsetsSearched, 0)},
      start_(std::min(std::max(log_start, last_.offset), position)) {}

bool LookBack::Meet(const rd_kafka_message_t& message) {
  last_ = Landmark::Of(message);
  return !known_ || last_ == *known_;
}

bool LookBack::misses_message() const { return known_ && known_->offset >= start_ && last_ != *known_; }

}  // namespace weir
