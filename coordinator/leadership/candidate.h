// A coordinator among others: it stands by until it is elected, and again once it is deposed.
#pragma once

#include <memory>

#include "coordinator/leadership/leadership_config.h"
#include "coordinator/server/coordinator.h"

namespace weir {

// Each term is a new Coordinator that recovers the stored jobs, so nothing outlives a term in memory.
// It listens once it returns, and waits for neither etcd nor storage. Destroying it ends its term, so
// that a standby takes over at once.
StatusOr<std::unique_ptr<Coordinator>> StartCandidate(const CoordinatorConfig& config, LeadershipConfig leadership);

}  // namespace weir
