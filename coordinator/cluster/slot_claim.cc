#include "coordinator/cluster/slot_claim.h"

#include <algorithm>

#include "common/data/vertices.h"

namespace weir {
namespace {

// Workers that come back, or follow a new leader, are there by then.
constexpr Millis kSlotPatience = 5000;
// Each try at a parallelism that does not start costs the job two pauses.
constexpr Millis kSteadyAfterGoingBack = 3'600'000;

}  // namespace

SlotClaim::SlotClaim(Ledger& ledger, const Ending& ending)
    : ledger_(ledger), ending_(ending), target_(ledger.config().parallelism), autoscaler_(ledger.config().scaling) {}

void SlotClaim::Offer(Millis now, uint32_t available) {
  const JobConfig& config = ledger_.config();
  available_ = available;
  uint32_t fitting = std::clamp(available, config.scaling.least, config.parallelism);
  if (now < steady_until_) fitting = std::min(fitting, steady_slots_);
  // Workers tend to come in groups, and a job that runs loses nothing by waiting for the rest.
  if (fitting > target_ && !placement_.empty()) {
    grow_at_ = std::min(grow_at_, SaturatingAdd(now, config.scaling.slot_stabilization));
    if (now < grow_at_) return;
  }
  grow_at_ = kMaxTime;
  if (fitting != target_) Resize(fitting, "as that many slots are available");
}

void SlotClaim::Grant(Placement placement) {
  WEIR_CHECK(placement.size() == wanted());
  granted_ = placement.size();
  Hold(std::move(placement));
}

void SlotClaim::OnTooFew(Step& step, uint64_t free) {
  std::string shortage =
      fmt::format("{}: the job needs {}, and {} {} free", kWaitingForSlots, wanted(), free, free == 1 ? "is" : "are");
  if (shortage == shortage_) return;
  ledger_.Log(step, LogLevel::kInfo, shortage);
  shortage_ = std::move(shortage);
  starved_at_ = std::min(starved_at_, step.now + kSlotPatience);
  ledger_.NoteChange();
}

void SlotClaim::OnNewVersion(uint32_t target) {
  target_ = target;
  autoscaler_ = Autoscaler(ledger_.config().scaling);
  grow_at_ = kMaxTime;
  proven_.reset();
  steady_until_ = kMinTime;
}

void SlotClaim::SetTarget(uint32_t slots) {
  target_ = slots;
  steady_until_ = kMinTime;
}

void SlotClaim::OnDeployed() {
  // A job goes back to the workers on which it ran, as a new one may be why it did not start.
  if (!on_trial()) previous_placement_ = placement_;
  deployed_ = {ledger_.record().request().parallelism(), ledger_.config().parallelism, target_};
}

void SlotClaim::OnStarted(Millis now) {
  previous_placement_ = placement_;
  proven_ = deployed_;
  failed_starts_ = 0;
  RestartAutoscaler(now);
}

// A drill is there to show that a restore at another parallelism works, so its failure must not be covered up.
bool SlotClaim::on_trial() const {
  if (!proven_ || proven_->slots == granted_ || ledger_.config().drill_parallelism != 0) return false;
  return ledger_.config().scaling.mode == ScalingConfig::Mode::kFixed || proven_->slots <= available_;
}

std::string SlotClaim::GoBack(Millis now) {
  ledger_.SetParallelism(proven_->requested, proven_->configured);
  target_ = steady_slots_ = proven_->slots;
  steady_until_ = now + kSteadyAfterGoingBack;
  grow_at_ = kMaxTime;
  failed_starts_ = 0;
  std::string move = std::exchange(move_description_, {});
  return move.starts_with("rescale") ? move : fmt::format("rescale from {} to {}", target_, granted_);
}

bool SlotClaim::Includes(const std::string& worker) const {
  return std::ranges::find(placement_, worker, &v1::Deploy::Slot::worker_id) != placement_.end();
}

void SlotClaim::OnWorkerDraining(const std::string& worker, bool has_attempt) {
  if (!Includes(worker)) return;
  leaving_ = true;
  if (has_attempt) move_description_ = fmt::format("move off worker {}, which is draining", worker);
}

void SlotClaim::GiveUp() {
  if (!placement_.empty()) freed_ = std::move(placement_);
  leaving_ = false;
  Hold({});
}

void SlotClaim::Hold(Placement placement) {
  placement_ = std::move(placement);
  shortage_.clear();
  starved_at_ = kMaxTime;
  ledger_.NoteChange();
}

std::optional<std::string> SlotClaim::TakeCompletedMove() {
  if (move_description_.empty() || must_move()) return std::nullopt;
  return std::exchange(move_description_, {});
}

void SlotClaim::Autoscale(Millis now, JobLoad load) {
  const std::optional<Autoscaler::Decision> decision = autoscaler_.Observe(now, std::move(load), target_, available_);
  if (!decision || now < steady_until_) return;
  ledger_.SetParallelism(decision->parallelism, decision->parallelism);
  Resize(decision->parallelism, "by the autoscaler: " + decision->reason);
}

void SlotClaim::Resize(uint32_t slots, std::string_view reason) {
  target_ = slots;
  if (ledger_.status().attempt() == 0) ledger_.Report().set_parallelism(slots);
  const size_t before = previous_placement_.size();
  if (before != 0 && before != slots) {
    move_description_ = fmt::format("rescale from {} to {}, {}", before, slots, reason);
  } else if (!leaving_) {
    move_description_.clear();
  }
}

}  // namespace weir
