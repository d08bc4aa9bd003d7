// What the workers of an attempt are told to run. Its size is linear in the subtasks: what all workers
// need is held once, and edges are never spelled out subtask by subtask.
#pragma once

#include <cstdint>
#include <string>

#include "coordinator/cluster/worker_pool.h"
#include "coordinator/job/step.h"

namespace weir {

// Where the tasks of an attempt run and keep their state.
struct Site {
  Placement placement;
  uint32_t key_groups = 1;
  std::string checkpoint_dir;
};

// Sends one Deploy to each worker of the site. `plan` may also cover other graphs than `graph`.
void SendDeploys(Step& step, const v1::Attempt& attempt, const v1::JobGraph& graph, const Site& site,
                 const AttemptPlan& plan, std::vector<v1::ReaderOrders> first_orders, bool on_trial);

}  // namespace weir
