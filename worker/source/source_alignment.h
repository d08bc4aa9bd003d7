// Keeps sources whose rows meet from drifting apart in event time.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <utility>

#include "common/base/mutex.h"
#include "weir/v1/worker.pb.h"
#include "worker/state/state_backend.h"

namespace weir {

// The source subtasks whose watermarks reach a common operator. Rows that are ahead of the slowest of them wait in
// state, so once state is large, a reader that is far ahead pauses. It waits only for readers that have rows at hand,
// and so the slowest never pauses, and a quiet one holds up nobody.
//
// Each worker has one for its own subtasks, and those of all other workers count as one more member, whose news the
// coordinator relays. That news may be late, but is sent before a reader pauses or runs dry, so no wait lasts.
class AlignmentGroup {
 public:
  // `tell` sends this worker's news, on the members' threads. It is null if there is no other worker.
  AlignmentGroup(const StateBudget& budget, std::function<void(v1::Alignment)> tell)
      : budget_(budget), tell_(std::move(tell)) {}

  // For the thread of its source subtask.
  class Member {
   public:
    explicit Member(AlignmentGroup& group) : group_(group) {}

    // `watermark` is kMaxTime while it has nothing to read.
    void Report(Millis watermark, size_t rows_read);
    bool MustPause();
    // Whether any worker has enough state for alignment to be worth a pause.
    [[nodiscard]] bool matters() const { return group_.matters(); }

   private:
    friend AlignmentGroup;

    void TellIfDue(size_t rows_read);

    AlignmentGroup& group_;
    std::atomic<Millis> watermark_ = kMaxTime;
    // Its reads that may be ahead of another member: the watermark after each, and its rows.
    std::deque<std::pair<Millis, size_t>> ahead_;
    size_t rows_ahead_ = 0;
    // Since it last told the other workers, or ran dry.
    size_t rows_untold_ = 0;
    Millis untold_since_ = 0;
  };

  // REQUIRES: no member is in use yet.
  Member& Join() { return members_.emplace_back(*this); }
  // Takes the news of all other workers. Thread-safe.
  void Hear(const v1::Alignment& others);

 private:
  [[nodiscard]] bool state_is_large() const;
  [[nodiscard]] bool matters() const { return others_state_is_large_ || state_is_large(); }
  [[nodiscard]] Millis LowestHere() const;
  // Only what has changed is sent, and no watermark until it matters.
  void Tell();

  const StateBudget& budget_;
  const std::function<void(v1::Alignment)> tell_;
  std::deque<Member> members_;
  std::atomic<Millis> others_watermark_ = kMaxTime;
  std::atomic<bool> others_state_is_large_ = false;

  // Keeps the news in order.
  Mutex mutex_;
  std::atomic<Millis> told_watermark_ = kMaxTime;
  bool told_large_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir
