// Where a task's rows come from: other tasks, a connector, or constants.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "worker/network/input_gate.h"
#include "worker/task/in_flight.h"
#include "worker/task/stage.h"

namespace weir {

// The task owns it, and calls it from its thread, always with its first stage. An error fails the task.
class TaskInput {
 public:
  struct Progress {
    enum class Kind : uint8_t {
      kBusy,
      // There is nothing to read until the task is woken, or until `ready_at_us`.
      kWaiting,
      // Rows are to be expected, so receivers need not wait to hear whether this subtask has any.
      kBegan,
      // No more watermarks are expected for now.
      kBecameIdle,
      // See Element::Kind::kRoused.
      kRoused,
      kBarrier,
      kWantsCheckpoint,
      // These come once. See ReaderOrders.Round for the first.
      kCaughtUp,
      kEnded,
    };

    Kind kind = Kind::kBusy;
    int64_t ready_at_us = INT64_MAX;
    Barrier barrier;
  };

  struct Overtaking {
    Barrier barrier;
    InFlightLog overtaken;
  };

  virtual ~TaskInput() = default;

  // Gives the first stage a batch or so, and any watermark that follows. It never waits for input.
  virtual StatusOr<Progress> Step(Stage& head) = 0;
  // The same while a stage is paused. It gives kWaiting where rows come next.
  virtual StatusOr<Progress> StepWithoutRows(Stage& /*head*/) { return Progress{Progress::Kind::kWaiting}; }
  // An overdue barrier, out of turn. Later steps still give what it overtook.
  virtual std::optional<Overtaking> Overtake(Stage& /*head*/) { return std::nullopt; }
  // For a source: what its enumerator has decided.
  virtual Status Obey(const v1::ReaderOrders& /*orders*/, Stage& /*head*/) { return OkStatus(); }
  // Records where to read on.
  virtual void Snapshot(uint64_t /*checkpoint*/, v1::SubtaskState& /*state*/) {}
  virtual void OnCheckpointComplete(uint64_t /*checkpoint*/) {}
};

// `inputs` says, for each channel of the gate, which input of the first operator it feeds, in rising order.
// `replay` comes before anything from the gate, so each key's changes stay in order. `gate` and `head` must outlive it.
std::unique_ptr<TaskInput> MakeGateInput(InputGate& gate, std::vector<int> inputs, const v1::Operator& head,
                                         InFlightLog replay);

StatusOr<std::unique_ptr<TaskInput>> MakeValuesInput(Stage& head);

}  // namespace weir
