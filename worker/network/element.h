// What travels on a channel between two tasks.
#pragma once

#include <cstdint>
#include <deque>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/data/batch.h"

namespace weir {

struct Barrier {
  uint64_t checkpoint = 0;
  uint64_t last_completed = 0;
  // No rows follow.
  bool last = false;
  // Sinks close what they hold open.
  bool savepoint = false;
  // Sources end first. It does not travel between tasks.
  bool drain = false;
};

// What a barrier does about the rows that wait before it. Both ends of a channel must agree.
enum class Barriers : uint8_t {
  // It waits until they are processed.
  kAligned,
  // Once it is overdue, the receiver takes it out of turn, and stores them with its state.
  kOvertaking,
};

// Neighbouring rows of a batch that are for one of the subtasks which share a channel.
struct RowRun {
  // Its place among those subtasks.
  uint32_t reader = 0;
  uint32_t first = 0;
  uint32_t count = 0;
  uint32_t bytes = 0;
};

class Parcel;

struct Element {
  // The numbers are part of the protocol between workers.
  enum class Kind : uint8_t {
    kRows = 0,
    kWatermark = 1,
    // The sender has no say in time until it sends rows or a watermark again.
    kIdle = 2,
    kBarrier = 3,
    // The sender has something to read, so receivers need not wait to hear whether it will have a say in time.
    kBegan = 4,
    // The rows so far make a whole table. Only on an edge of versions.
    kVersionEnd = 5,
    // Each subtask of a source sends this when one of them that was idle is given a split.
    kRoused = 6,
    // Only barriers follow.
    kEnd = 7,
  };

  // Only rows take a buffer, and so need credit.
  bool is_rows() const { return kind == Kind::kRows; }
  bool is_barrier() const { return kind == Kind::kBarrier; }

  Kind kind = Kind::kRows;
  // A watermark from a junction may replace the one before it even if rows lie between them.
  bool supersedes_past_rows = false;
  // The buffers, and so the credit, that rows take. More than one only for a row that is larger than a buffer.
  uint16_t buffers = 1;
  // Rows are a batch inside a worker, and in the wire encoding between two.
  Batch batch;
  std::string encoded;
  // How much of their buffer the rows fill.
  size_t bytes = 0;
  // On a shared channel: whose rows they are, in the order of the readers. With none, each reader gets them all.
  std::vector<RowRun> runs;
  // From a junction on, the rows lie here, and `batch` only has their number. They are those of `own_runs`, or all.
  std::shared_ptr<Parcel> parcel;
  std::span<const RowRun> own_runs;
  Millis watermark = kMinTime;
  // Of the version that ends. They rise from 1 in each attempt, and are the same for all subtasks of the sender.
  uint64_t version = 0;
  Barrier barrier;
};

// Lets a watermark or a version's end replace the one before it, so that a queue which needs no credit stays short.
inline void Enqueue(std::deque<Element>& queue, Element element) {
  const bool supersedes = element.kind == Element::Kind::kWatermark || element.kind == Element::Kind::kVersionEnd;
  auto last = queue.rbegin();
  while (element.supersedes_past_rows && last != queue.rend() && last->is_rows()) ++last;
  if (supersedes && last != queue.rend() && last->kind == element.kind) queue.erase(std::next(last).base());
  queue.push_back(std::move(element));
}

}  // namespace weir
