// The part of Job that decides, with no client asking, that it needs other slots.
#include <algorithm>

#include "coordinator/job/job.h"

namespace weir {

void Job::OnWorkerDraining(const std::string& worker) {
  if (!holds_slot_of(worker)) return;
  leaving_ = true;
  if (execution_) move_description_ = fmt::format("move off worker {}, which is draining", worker);
}

void Job::OfferSlots(Step& step, uint32_t available) {
  available_slots_ = available;
  const uint32_t fitting = std::clamp(available, config_.scaling.least, config_.parallelism);
  // Workers tend to come in groups, and a job that runs loses nothing by waiting for the rest.
  if (fitting > target_slots_ && !placement_.empty()) {
    grow_at_ = std::min(grow_at_, SaturatingAdd(step.now, config_.scaling.slot_stabilization));
    if (step.now < grow_at_) return;
  }
  grow_at_ = kMaxTime;
  if (fitting != target_slots_) Resize(fitting, "as that many slots are available");
}

void Job::Resize(uint32_t slots, std::string_view reason) {
  target_slots_ = slots;
  if (record_.status().attempt() == 0) record_.mutable_status()->set_parallelism(slots);
  const size_t before = previous_placement_.size();
  if (before != 0 && before != slots) {
    move_description_ = fmt::format("rescale from {} to {}, {}", before, slots, reason);
  } else if (!leaving_) {
    move_description_.clear();
  }
}

void Job::Autoscale(Step& step) {
  if (!operations_.empty() || must_move() || trigger_.last() || !execution_->all_running()) {
    return autoscaler_.Restart(step.now + 1);
  }
  const std::optional<Autoscaler::Decision> decision =
      autoscaler_.Observe(step.now, metrics_.Load(*graph_), target_slots_, available_slots_);
  if (!decision) return;
  config_.parallelism = decision->parallelism;
  record_.mutable_request()->set_parallelism(decision->parallelism);
  unsaved_ = true;
  Resize(decision->parallelism, "by the autoscaler: " + decision->reason);
}

}  // namespace weir
