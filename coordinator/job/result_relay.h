// Holds a job's result chunks until its client has printed them. It never decodes one.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "weir/v1/coordinator.pb.h"

namespace weir {

// A sink waits for each chunk that it offers, so this holds at most one for each sink subtask.
class ResultRelay {
 public:
  enum class Fate : uint8_t { kWaiting, kPrinted, kStale };

  // What one stream to the client has been sent. A new stream starts with a new cursor.
  struct Cursor {
    uint32_t attempt = 0;
    uint64_t sequence = 0;
    uint64_t checkpoint = 0;
  };

  void BeginAttempt(uint32_t attempt, uint64_t restored_checkpoint);
  // Drops the chunks that are not yet printed, which the next attempt replays.
  void EndAttempt();
  void OnCheckpointCompleted(uint64_t checkpoint) { completed_ = checkpoint; }

  bool Accepts(uint32_t attempt) const { return open_ && attempt == attempt_; }
  // Returns the chunk's sequence number. REQUIRES: its attempt is accepted.
  uint64_t Offer(v1::ResultChunk chunk);
  Fate FateOf(uint32_t attempt, uint64_t sequence) const;

  // The next event for a stream, or null if it has had all.
  std::shared_ptr<const v1::ResultEvent> Next(Cursor& cursor) const;
  // Whether a chunk that the stream was sent is not yet printed.
  bool AwaitsAck(const Cursor& cursor) const { return Accepts(cursor.attempt) && cursor.sequence > printed_; }
  void OnAck(const v1::ResultRequest::Ack& ack);

 private:
  uint32_t attempt_ = 0;
  bool open_ = false;
  uint64_t restored_ = 0;
  uint64_t completed_ = 0;
  // The chunks up to this one are printed, and `waiting_` holds those after it.
  uint64_t printed_ = 0;
  std::deque<std::shared_ptr<const v1::ResultEvent>> waiting_;
};

}  // namespace weir
