// Tells whether a partition still holds the log that a position was taken in.
//
// Offsets alone cannot: a topic that was made again, or cut back and written to, has other messages at the same ones.
// librdkafka 2.0 gives neither a topic's id nor a leader's epoch. So a position remembers the last message before it,
// and each fetch starts there.
#pragma once

#include <cstdint>
#include <optional>

#include "connectors/kafka/client.h"

namespace weir {

// From `offset` up to the position, the log has no message but this one.
struct Landmark {
  static constexpr uint64_t kNoMessage = 0;
  static Landmark Of(const rd_kafka_message_s& message);

  int64_t offset = 0;
  // Of the timestamp, key and value of the message at `offset`.
  uint64_t digest = kNoMessage;

  friend bool operator==(const Landmark&, const Landmark&) = default;
};

// The part of a fetch that lies before the position. It checks the landmark, or finds one if there is none.
class LookBack {
 public:
  // `log_start` is the log's first offset, or 0 if that is not known.
  LookBack(std::optional<Landmark> known, int64_t position, int64_t log_start);

  [[nodiscard]] int64_t start() const { return start_; }
  // For each message before the position. False if the log is another.
  [[nodiscard]] bool Meet(const rd_kafka_message_s& message);

  // These hold once the position is reached.
  [[nodiscard]] Landmark landmark() const { return known_.value_or(last_); }
  // Unless compaction took the message, the log is another.
  [[nodiscard]] bool misses_message() const;

 private:
  std::optional<Landmark> known_;
  Landmark last_;
  int64_t start_;
};

}  // namespace weir
