// Gives the rows that an operator has stored the columns of an edited job.
#pragma once

#include "common/expr/evaluator.h"
#include "weir/v1/migration.pb.h"
#include "worker/state/snapshot/stored_tables.h"

namespace weir {

// Rewrites each table whose layout has rows of the input that changes.
Status MigrateStoredRows(StoredTables& tables, const v1::StateMigration::RowChange& change, const EvalContext& eval);

}  // namespace weir
