#include "worker/state/state_table.h"

#include "worker/state/disk/disk_store.h"
#include "worker/state/memory/slab.h"

namespace weir {

void StateTable::FreeDeferred(Slab& slab) {
  if (!slab.has_deferred()) return;
  // A slab never shrinks, so blocks taken in place of lent ones would soon force a spill.
  if (disk_.is_budget_nearly_used()) disk_.AwaitWrites();
  if (!disk_.has_queued_runs()) slab.FreeDeferred();
}

}  // namespace weir
