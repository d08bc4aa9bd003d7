#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/connector/source.h"
#include "weir/v1/worker.pb.h"
#include "worker/source/source_calls.h"

namespace weir {

// A split that a subtask has, and how it is doing.
struct Cursor {
  // Its position and its weight are stale while there is a reader.
  Split split;
  std::unique_ptr<SplitReader> reader;
  // As it came.
  size_t number = 0;
  // Its place among those that are ready, or among those that wait.
  int64_t rank = 0;
  // Since when it has had nothing to read. Waiting for backpressure comes before this, and so never counts.
  int64_t dry_since_us = INT64_MAX;
  uint64_t lag = 0;
  bool was_read = false;
  // Whether it has ever read all that there was.
  bool caught_up = false;

  [[nodiscard]] Split Remaining() const;
};

// The splits of one subtask: which to read next, and how far they hold time back. Each is ready, waits for a time, or
// is the one that is being read. For the task's thread.
class SplitSchedule {
 public:
  // `traits` and `reader` must outlive it. Any thread may call `wake`, when a split has something to read.
  SplitSchedule(const SourceTraits& traits, const v1::SourceSpec& spec, Reader& reader, std::function<void()> wake);

  void Add(Split split);
  // Gives what is left of the split, with its watermark.
  Split Remove(Cursor& cursor);
  // Null if there is none.
  Cursor* Find(const std::string& id);
  [[nodiscard]] std::map<size_t, Cursor>& cursors() { return cursors_; }
  [[nodiscard]] bool empty() const { return cursors_.empty(); }

  // Makes those ready whose time has come, or whose readers have called.
  void WakeUp(int64_t now_us);
  // Null if none is ready.
  Cursor* Next();
  // These two enclose a read. The first opens the split if need be. After the second, it is ready or waits.
  Status BeginRead(Cursor& cursor);
  void EndRead(Cursor& cursor, const ReadResult& result);
  // Comes between them, before the result's rows are emitted.
  void NotePace(const Cursor& cursor, ReadResult::Pace pace);

  // The lowest of all that are not idle, but for the one being read. kMaxTime if there is none.
  [[nodiscard]] Millis LowestWatermark(int64_t now_us) const;
  // The lowest of those that have rows at hand, or many on their way. kMaxTime if there is none.
  [[nodiscard]] Millis BusyWatermark() const;
  // Whether each has read all that there was at some time.
  [[nodiscard]] bool HasCaughtUp() const;
  // Whether all have had nothing to read for the idle timeout.
  [[nodiscard]] bool AreIdle(int64_t now_us) const;
  // When one next becomes ready or idle.
  [[nodiscard]] int64_t NextEventUs(int64_t now_us) const;

  void DescribeWeights(v1::OperatorMetrics& metrics) const;
  // Names the split that holds time back, if one does.
  void DescribeLaggard(int64_t now_us, v1::OperatorMetrics& metrics) const;

 private:
  void MakeReady(Cursor& cursor);
  void Dequeue(const Cursor& cursor);
  Status CloseFurthestAhead();
  [[nodiscard]] int64_t IdleAtUs(const Cursor& cursor) const;

  const SourceTraits& traits_;
  const v1::SourceSpec& spec_;
  Reader& reader_;
  const std::function<void()> wake_;
  // It outlives the readers, which call it.
  SourceCalls calls_;
  // By number, and the numbers by id.
  std::map<size_t, Cursor> cursors_;
  std::map<std::string, size_t> numbers_;
  size_t next_number_ = 0;
  // Ranks and numbers. The rank of one that waits is the SteadyMicros() at which it has more to read.
  std::set<std::pair<int64_t, size_t>> ready_;
  std::set<std::pair<int64_t, size_t>> waiting_;
  int64_t next_turn_ = 0;
  // The numbers of those that have a reader, and of those whose pace is kIncomplete.
  std::set<size_t> open_;
  std::set<size_t> incomplete_;
  // Of all splits as they came, and of those in cursors_ as they are stored there.
  uint64_t first_weight_ = 0;
  uint64_t weight_ = 0;
};

}  // namespace weir
