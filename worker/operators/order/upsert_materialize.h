#pragma once

#include "common/base/status.h"
#include "worker/state/snapshot/stored_tables.h"

namespace weir {

// Adds the index by which an UpsertMaterialize finds a row among many of its key, to tables that were stored without.
Status IndexLiveRows(StoredTables& tables);

}  // namespace weir
