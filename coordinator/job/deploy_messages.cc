#include "coordinator/job/deploy_messages.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "common/data/key_groups.h"
#include "common/data/slot_map.h"

namespace weir {
namespace {

// By worker id.
using OwnParts = std::map<std::string, v1::Deploy>;

// Keyed state goes to the workers that own its key groups, and items to all. So does a summary, which
// stands for the states that a worker does not see.
void ShareOutStates(std::span<const v1::SubtaskState> states, uint32_t vertex, const Site& site, const SlotMap& slots,
                    v1::Deploy& common, OwnParts& own) {
  const uint32_t subtasks = slots.subtasks(vertex);
  v1::SubtaskState summary;
  summary.set_operator_uid(states.front().operator_uid());
  summary.set_finished(std::ranges::all_of(states, &v1::SubtaskState::finished));
  summary.set_ending(std::ranges::all_of(states, [](const auto& state) { return state.finished() || state.ending(); }));
  for (const v1::SubtaskState& state : states) {
    summary.set_sequence(std::max(summary.sequence(), state.sequence()));
    summary.mutable_items()->MergeFrom(state.items());
    if (state.has_predecessor()) *summary.mutable_predecessor() = state.predecessor();
    const uint32_t end = std::min(state.end_key_group(), site.key_groups);
    if (state.first_key_group() >= end) continue;
    std::set<std::string_view> owners;
    for (uint32_t subtask = OwnerOf(state.first_key_group(), site.key_groups, subtasks);
         subtask <= OwnerOf(end - 1, site.key_groups, subtasks); ++subtask) {
      const std::string& worker = site.placement[slots.SlotOf(vertex, subtask)].worker_id();
      if (!owners.insert(worker).second) continue;
      v1::SubtaskState& keyed = *own[worker].mutable_restore()->add_states() = state;
      keyed.clear_items();
      keyed.clear_splits();
      keyed.clear_enumerator();
    }
  }
  *common.mutable_restore()->add_states() = std::move(summary);
}

}  // namespace

void SendDeploys(Step& step, const v1::Attempt& attempt, const v1::JobGraph& graph, const Site& site,
                 const AttemptPlan& plan, std::vector<v1::ReaderOrders> first_orders, bool on_trial) {
  auto shared = std::make_shared<v1::CoordinatorMessage>();
  v1::Deploy& common = *shared->mutable_deploy();
  *common.mutable_attempt() = attempt;
  *common.mutable_graph() = graph;
  common.mutable_slots()->Add(site.placement.begin(), site.placement.end());
  common.set_checkpoint_dir(site.checkpoint_dir);
  common.set_on_trial(on_trial);
  if (plan.checkpoint != 0) common.mutable_restore()->set_id(plan.checkpoint);

  const SlotMap slots(graph, attempt.pipeline(), site.placement.size());
  OwnParts own;
  for (const v1::Deploy::Slot& slot : site.placement) own.try_emplace(slot.worker_id());
  for (v1::ReaderOrders& orders : first_orders) {
    const uint32_t vertex = graph.operators(static_cast<int>(orders.operator_index())).vertex();
    v1::Deploy& deploy = own[site.placement[slots.SlotOf(vertex, orders.subtask())].worker_id()];
    *deploy.add_first_orders() = std::move(orders);
  }
  for (const v1::Operator& op : graph.operators()) {
    const auto states = plan.states.find(op.uid());
    if (plan.checkpoint == 0 || states == plan.states.end()) continue;
    ShareOutStates(states->second, op.vertex(), site, slots, common, own);
  }
  for (auto& [worker, deploy] : own) {
    SendToWorker send{.worker = worker, .shared = shared};
    *send.message.mutable_deploy() = std::move(deploy);
    step.actions.emplace_back(std::move(send));
  }
}

}  // namespace weir
