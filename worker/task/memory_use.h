#pragma once

#include "weir/v1/job_graph.pb.h"
#include "worker/memory/memory_account.h"

namespace weir {

// What to tell a user whose operator runs out of memory.
MemoryUse MemoryUseOf(const v1::Operator& op);

}  // namespace weir
