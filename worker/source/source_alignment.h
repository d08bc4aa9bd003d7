// Keeps sources whose rows meet from drifting apart in event time.
#pragma once

#include <atomic>
#include <deque>
#include <utility>

#include "worker/state/state_backend.h"

namespace weir {

// The source subtasks of one worker whose watermarks reach a common operator. Rows that are ahead of the
// slowest of them wait in state, so once state is large, a reader that is far ahead pauses. It waits only
// for readers that have rows at hand, and so the slowest never pauses, and a quiet one holds up nobody.
class AlignmentGroup {
 public:
  explicit AlignmentGroup(const StateBudget& budget) : budget_(budget) {}

  // For the thread of its source subtask.
  class Member {
   public:
    explicit Member(const AlignmentGroup& group) : group_(group) {}

    // `watermark` is kMaxTime while it has nothing to read.
    void Report(Millis watermark, size_t rows_read);
    bool MustPause();
    // Whether there is enough state for alignment to be worth a pause.
    bool matters() const;

   private:
    friend AlignmentGroup;

    const AlignmentGroup& group_;
    std::atomic<Millis> watermark_ = kMaxTime;
    // Its reads that may be ahead of another member: the watermark after each, and its rows.
    std::deque<std::pair<Millis, size_t>> ahead_;
    size_t rows_ahead_ = 0;
  };

  // REQUIRES: no member is in use yet.
  Member& Join() { return members_.emplace_back(*this); }

 private:
  const StateBudget& budget_;
  std::deque<Member> members_;
};

}  // namespace weir
