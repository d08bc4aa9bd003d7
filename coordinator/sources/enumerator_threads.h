#pragma once

#include <functional>
#include <stop_token>

#include "common/base/executor.h"
#include "coordinator/sources/enumerator_turn.h"

namespace weir {

// Runs the enumerators of all jobs, each in a lane of its own, so that one which hangs holds up no other. Thread-safe,
// and only the destructor waits.
class EnumeratorThreads {
 public:
  // It is called on the enumerator's thread.
  using Done = std::function<void(const EnumeratorTurn& turn, const StatusOr<Handout>& handout)>;

  explicit EnumeratorThreads(Done done) : done_(std::move(done)) {}
  // Cancels the turns that are under way, and waits for them.
  ~EnumeratorThreads() { closing_.request_stop(); }

  void Start(EnumeratorTurn turn);
  void Start(RetireEnumerator retirement);

 private:
  StatusOr<Handout> Run(const EnumeratorTurn& turn);

  const Done done_;
  std::stop_source closing_;
  Executor lanes_;
};

}  // namespace weir
