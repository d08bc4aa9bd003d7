#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "common/data/slot_map.h"
#include "coordinator/cluster/worker_pool.h"
#include "coordinator/job/step.h"
#include "coordinator/sources/alignment_relay.h"
#include "coordinator/sources/source_starts.h"
#include "coordinator/sources/split_ledger.h"

namespace weir {

// The sources of one attempt of a pipeline: it gives their enumerators their turns, and passes on what these decide. A
// state machine, like the job that owns it.
//
// A checkpoint holds each enumerator's state as of its last turn before the trigger, and so never waits for one. That
// fits the readers' part, because orders and triggers reach a subtask in the order in which they were sent: it stores
// the splits of earlier turns and none of later ones, and also those that it has returned and no such turn has
// answered.
class SourceCoordinator {
 public:
  // `starts` must cover the sources of `graph`.
  SourceCoordinator(v1::Attempt attempt, const v1::JobGraph& graph, const Placement& placement,
                    const SourceStarts& starts, Millis now);

  // Those of every source subtask, for the deployment. REQUIRES: it is the first call.
  std::vector<v1::ReaderOrders> TakeFirstOrders();

  // Ignores what does not concern it.
  void OnTaskEvent(Step& step, const v1::TaskEvent& event);
  // Answers an EnumeratorTurn.
  void OnEnumerated(Step& step, uint32_t op, const StatusOr<Handout>& handout);
  // Starts the turns that are due.
  void Advance(Step& step);
  [[nodiscard]] Millis NextDeadline() const;

  // In a backfill: whether every source has ended its round.
  [[nodiscard]] bool caught_up() const { return behind_.empty(); }

  [[nodiscard]] bool wants_checkpoint() const;
  // It must come in the step that sends the trigger.
  void OnTrigger(uint64_t checkpoint);
  // Adds the enumerators' states, as of the last trigger, to those that the tasks have sent.
  void AddStates(v1::CheckpointMetadata& checkpoint) const;
  void OnCheckpointComplete(uint64_t checkpoint);

  // Cancels the enumerators. Later events have no effect.
  void Stop(Step& step);

 private:
  enum class Wish : uint8_t { kNone, kAwaitsTrigger, kAwaitsCompletion, kGranted };

  struct RunningSource {
    std::string uid;
    uint32_t vertex = 0;
    SplitLedger ledger;
    // Null once it has had its last turn, or has failed.
    std::shared_ptr<Enumerator> enumerator;
    // After its last turn.
    std::string state;
    // As in SourceStart.
    std::optional<v1::ReaderOrders::Round> round;
    // Its fields of the first subtask's state, as of the last trigger.
    v1::SubtaskState triggered;
    bool has_turn = false;
    Millis next_turn = kMinTime;
    // For a checkpoint, which is `first_checkpoint` or any later one.
    Wish wish = Wish::kNone;
    uint64_t first_checkpoint = 0;

    [[nodiscard]] Millis TurnDue() const;
  };

  static void EndTurn(RunningSource& source, const Handout& handout, Millis now);
  std::vector<v1::ReaderOrders> TakeOrders(uint32_t op);
  void SendOrders(Step& step, uint32_t op);
  void Retire(Step& step, uint32_t op);

  v1::Attempt attempt_;
  // Of each slot.
  std::vector<std::string> workers_;
  SlotMap slots_;
  // By the index of their operators.
  std::map<uint32_t, RunningSource> sources_;
  // The vertices and subtasks of the tasks without inputs that have neither caught up nor finished.
  std::set<std::pair<uint32_t, uint32_t>> behind_;
  AlignmentRelay alignment_;
  std::stop_source stop_;
};

}  // namespace weir
