#include "worker/operators/migration.h"

#include "weir/v1/checkpoint.pb.h"
#include "worker/operators/aggregate/call_migration.h"
#include "worker/operators/rows/row_migration.h"
#include "worker/operators/version_1.h"

namespace weir {
namespace {

Status ForgetInput(StoredTables& tables, uint32_t input) {
  for (const StoredTable& table : std::vector(tables.all())) {
    if (table.layout.input == input) WEIR_RETURN_IF_ERROR(tables.Drop(table.name));
  }
  return OkStatus();
}

}  // namespace

Status MigrateState(OperatorContext& context, std::span<const v1::SubtaskState* const> states) {
  if (states.empty()) return OkStatus();
  // All subtasks of an operator have the same tables and migrations, but one that has ended has no tables.
  const v1::SubtaskState& state = *std::ranges::max(states, {}, &v1::SubtaskState::tables_size);
  WEIR_RETURN_IF_ERROR(MigrateTablesOfVersion1(context, state));
  StoredTables& tables = context.state.stored_tables();
  for (const v1::StateMigration& migration : state.migrations()) {
    if (migration.forgets_written_rows()) WEIR_RETURN_IF_ERROR(ForgetInput(tables, 0));
    if (migration.forgets_lookup_table()) WEIR_RETURN_IF_ERROR(ForgetInput(tables, 1));
    for (const v1::StateMigration::RowChange& rows : migration.rows())
      WEIR_RETURN_IF_ERROR(MigrateStoredRows(tables, rows, context.eval));
    context.rows_were_migrated |= !migration.rows().empty();
    if (migration.has_calls()) WEIR_RETURN_IF_ERROR(MigrateCalls(tables, migration.calls()));
  }
  return OkStatus();
}

}  // namespace weir
