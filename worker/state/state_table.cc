#include "worker/state/state_table.h"

#include "worker/state/disk_store.h"
#include "worker/state/slab.h"

namespace weir {

void StateTable::FreeDeferred(Slab& slab) {
  if (slab.has_deferred() && !disk_.has_queued_runs()) slab.FreeDeferred();
}

}  // namespace weir
