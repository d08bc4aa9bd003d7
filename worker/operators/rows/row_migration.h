// Gives the rows that an operator has stored the columns of an edited job.
#pragma once

#include "weir/v1/migration.pb.h"
#include "worker/operators/operator.h"

namespace weir {

Status MigrateStoredRows(OperatorContext& context, const v1::StateMigration::RowChange& change);

}  // namespace weir
