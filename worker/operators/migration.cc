#include "worker/operators/migration.h"

#include "common/checkpoint/stored_types.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/operators/aggregate/accumulator_upgrade.h"
#include "worker/operators/aggregate/group_store.h"
#include "worker/operators/rows/row_migration.h"
#include "worker/operators/window/slices.h"
#include "worker/operators/written_rows.h"

namespace weir {
namespace {

Status MigrateCalls(OperatorContext& context, const v1::StateMigration::CallChange& change) {
  const StoredTable* groups = context.state.stored_tables().Find(kGroupsTable);
  if (groups == nullptr || context.spec.inputs().empty()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const CallMigration migration, CallMigration::Make(change, context.spec.inputs(0).updating()));
  WEIR_RETURN_IF_ERROR(ExtendStoredGroups(context.state.stored_tables(), migration.before));
  groups = context.state.stored_tables().Find(kGroupsTable);
  if (!KeepsEncoding(groups->value_type, migration.before.state_type())) {
    return FailedPrecondition("the groups were stored as {}, but the job that they are taken from has {}",
                              groups->value_type.ToString(), migration.before.state_type().ToString());
  }
  WEIR_RETURN_IF_ERROR(PrepareSlicesFor(migration, context));
  return migration.Apply(context.state.stored_tables());
}

}  // namespace

Status MigrateState(OperatorContext& context, std::span<const v1::SubtaskState* const> states) {
  if (states.empty()) return OkStatus();
  // All subtasks of an operator have the same.
  for (const v1::StateMigration& migration : states.front()->migrations()) {
    for (const char* table : {"table", "next-version", "next-version-order"}) {
      if (migration.forgets_lookup_table()) WEIR_RETURN_IF_ERROR(context.state.stored_tables().Drop(table));
    }
    if (migration.forgets_written_rows()) WEIR_RETURN_IF_ERROR(context.state.stored_tables().Drop(kWrittenRowsTable));
    for (const v1::StateMigration::RowChange& rows : migration.rows())
      WEIR_RETURN_IF_ERROR(MigrateStoredRows(context, rows));
    if (migration.has_calls()) WEIR_RETURN_IF_ERROR(MigrateCalls(context, migration.calls()));
  }
  return OkStatus();
}

}  // namespace weir
