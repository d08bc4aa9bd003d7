// Gives the tables of an aggregate the calls of an edited job.
#pragma once

#include "weir/v1/migration.pb.h"
#include "worker/state/snapshot/stored_tables.h"

namespace weir {

// Does nothing if no table has accumulators.
Status MigrateCalls(StoredTables& tables, const v1::StateMigration::CallChange& change);

}  // namespace weir
