// How a job ends: the decision, its record, and the removal of checkpoints that are not kept. Nobody is told of the
// end before it is stored.
#pragma once

#include <cstdint>
#include <string>

#include "coordinator/job/ledger.h"

namespace weir {

class Ending {
 public:
  using State = v1::JobStatus::State;

  explicit Ending(Ledger& ledger) : ledger_(ledger) {}

  // The first decision stands. The other parts see it, and wind up.
  void Decide(State state, Status cause = OkStatus());
  // Likewise at a savepoint, which holds all that the job's checkpoints do, so that they are not kept.
  void DecideAtSavepoint(State state, std::string path);
  // The job is to stop at its next checkpoint.
  void RequestStop();
  // For a job that was found in storage and does not go on. It is STOPPED unless it had ended.
  void EndAsFound(Step& step);

  // A job that prints its results is cancelled if it lacks a client for too long.
  void OnClientAttached() { client_deadline_ = kMaxTime; }
  void OnClientGone(Millis now);

  bool stop_requested() const { return stop_requested_; }
  bool decided() const { return phase_ >= Phase::kDecided; }
  bool recorded() const { return phase_ >= Phase::kRecording; }
  bool ended() const { return phase_ == Phase::kEnded; }
  // What an operation that comes too late is told. REQUIRES: decided().
  Status TooLate() const;

  // Writes the decision into the record. REQUIRES: decided(), and that the job's tasks are gone.
  void Record(Step& step);
  void Advance(Step& step);
  Millis NextDeadline() const { return client_deadline_; }
  // The ledger has given up on saving the record.
  void OnCannotSave(Step& step, const Status& error);
  void OnDiscarded(Step& step, const Status& status);

  // Takes an end that is not yet stored out of a copy of the record's status.
  void Conceal(v1::JobStatus& status) const;

 private:
  // In this order.
  enum class Phase : uint8_t { kUndecided, kDecided, kRecording, kDiscarding, kEnded };

  bool KeepsState() const;
  void End(Step& step);

  Ledger& ledger_;
  Phase phase_ = Phase::kUndecided;
  State state_ = v1::JobStatus::FINISHED;
  Status cause_;
  // Empty unless it ends at one.
  std::string savepoint_;
  bool stop_requested_ = false;
  State state_shown_meanwhile_ = v1::JobStatus::CREATED;
  Millis client_deadline_ = kMaxTime;
};

// Makes `status` that of a job which is in `state`, and has not ended.
void ClearEnd(v1::JobStatus& status, Ending::State state);

}  // namespace weir
