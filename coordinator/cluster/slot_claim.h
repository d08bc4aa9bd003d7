// The slots that one job wants, and those that it holds. The scheduler offers and grants them. Where the two differ,
// the job moves: a last checkpoint, its commit, and an attempt on new slots.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "coordinator/cluster/autoscaler.h"
#include "coordinator/cluster/worker_pool.h"
#include "coordinator/job/ending.h"
#include "coordinator/job/ledger.h"

namespace weir {

class SlotClaim {
 public:
  SlotClaim(Ledger& ledger, const Ending& ending);

  // For the scheduler.
  // How many it is to run on. None once its end is decided.
  uint32_t claimed() const { return ending_.decided() ? 0 : target_; }
  // How many it is waiting for.
  uint32_t wanted() const { return placement_.empty() ? claimed() : 0; }
  const Placement& placement() const { return placement_; }
  // Where it last ran. Empty if it has not run under this coordinator.
  const Placement& previous_placement() const { return previous_placement_; }
  // For a reactive or autoscaled job: the most slots that it could have.
  void Offer(Millis now, uint32_t available);
  // REQUIRES: as many as are wanted().
  void Grant(Placement placement);
  void OnTooFew(Step& step, uint64_t free);
  // Those that it has given up. Call it before the next Grant.
  Placement TakeFreed() { return std::exchange(freed_, {}); }

  // For the job.
  uint32_t target() const { return target_; }
  void SetTarget(uint32_t slots);
  // An upgrade, or the way back from one, has changed the rules of scaling.
  void OnNewVersion(uint32_t target);
  bool Includes(const std::string& worker) const;
  // `has_attempt` says that there are tasks to move.
  void OnWorkerDraining(const std::string& worker, bool has_attempt);
  bool must_move() const { return leaving_ || placement_.size() != target_; }
  void OnDeployed();
  // All tasks run, which ends a trial. What the autoscaler has seen before is void.
  void OnStarted(Millis now);
  // Whether its latest slots were more or fewer than it last ran on, and it could have as many as that again.
  bool on_trial() const;
  // An attempt has failed on trial. Gives how many have.
  uint32_t CountFailedStart() { return ++failed_starts_; }
  // Returns to the parallelism at which it last ran, and for a while seeks no other by itself. Gives the move that is
  // given up, for people. REQUIRES: on_trial().
  std::string GoBack(Millis now);
  // REQUIRES: no task of the job is left on them.
  void GiveUp();
  // For people, once: the move that no client asked for, if one has just been completed.
  std::optional<std::string> TakeCompletedMove();
  // Why it is waiting, or nothing.
  const std::string& shortage() const { return shortage_; }
  // When it will have waited for so long that no operation should count on it.
  Millis starved_at() const { return starved_at_; }

  // Tasks have started, or are not running as usual, so what the autoscaler has seen of them is void.
  void RestartAutoscaler(Millis now) { autoscaler_.Restart(now); }
  Millis autoscale_at() const { return autoscaler_.due(); }
  void Autoscale(Millis now, JobLoad load);
  // When an Offer that was put off will be taken.
  Millis NextDeadline() const { return ending_.decided() ? kMaxTime : grow_at_; }

 private:
  // As the job's record and its config give it, and the slots that these came to.
  struct Parallelism {
    uint32_t requested = 0;
    uint32_t configured = 0;
    uint32_t slots = 0;
  };

  void Resize(uint32_t slots, std::string_view reason);
  void Hold(Placement placement);

  Ledger& ledger_;
  const Ending& ending_;
  uint32_t target_;
  Placement placement_;
  Placement previous_placement_;
  Placement freed_;
  std::string shortage_;
  Millis starved_at_ = kMaxTime;
  // One of its workers is draining.
  bool leaving_ = false;
  std::string move_description_;

  // How many it was last granted.
  uint32_t granted_ = 0;
  // Of the latest attempt, and of the latest of this version that got to run.
  Parallelism deployed_;
  std::optional<Parallelism> proven_;
  uint32_t failed_starts_ = 0;
  // After going back: until when it is not autoscaled, and takes no more slots than so many.
  Millis steady_until_ = kMinTime;
  uint32_t steady_slots_ = 0;

  Autoscaler autoscaler_;
  uint32_t available_ = 0;
  Millis grow_at_ = kMaxTime;
};

}  // namespace weir
