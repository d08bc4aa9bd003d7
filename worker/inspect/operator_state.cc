#include "worker/inspect/operator_state.h"

#include <absl/container/flat_hash_set.h>

#include "common/base/executor.h"
#include "worker/inspect/table_rows.h"
#include "worker/operators/version_1.h"
#include "worker/state/state_backend.h"

namespace weir {
namespace {

// Calls `use` with the tables of the subtask, which have their entries if `restores`.
Status WithTables(const OperatorState& state, const v1::SubtaskState& subtask, bool restores,
                  const std::function<Status(StoredTables&)>& use) {
  StateBudget budget(0);
  Executor writer;
  StateBackend backend({.budget = &budget,
                        .writer = &writer,
                        .instance_dir = state.scratch_dir + "/instance",
                        .cache_dir = state.scratch_dir + "/instance/cache",
                        .upload_dir = state.state_dir,
                        .key_groups = {subtask.first_key_group(), subtask.end_key_group()},
                        .fetching = Fetching::kInPlace});
  WEIR_RETURN_IF_ERROR(restores ? backend.Restore(std::array{&subtask}, 0) : backend.stored_tables().Load(subtask));
  WEIR_RETURN_IF_ERROR(AddLayoutsOfVersion1(subtask, state.op, state.input, backend.stored_tables()));
  return use(backend.stored_tables());
}

Status ScanLive(StoredTables& tables, const std::string& name,
                const std::function<Status(StoredTables::Entries)>& visit) {
  const StoredTable* table = tables.Find(name);
  const Millis now = table != nullptr && table->clock ? *table->clock : WallMillis();
  std::vector<StateEntry> live;
  return tables.Scan(name, [&](StoredTables::Entries entries) {
    live.assign(entries.begin(), entries.end());
    std::erase_if(live, [&](const StateEntry& entry) { return entry.value.expires_at <= now; });
    return visit(live);
  });
}

Status MeasureTable(StoredTables& tables, TableSummary& summary) {
  const StoredTable* table = tables.Find(summary.name);
  if (table == nullptr) return OkStatus();
  const TableRows rows(*table);
  // The items of a map come together, but the timers of a key do not.
  std::optional<std::string> last_key;
  absl::flat_hash_set<uint64_t> timer_keys;
  return ScanLive(tables, summary.name, [&](StoredTables::Entries entries) {
    summary.rows += rows.Count(entries);
    for (const StateEntry& entry : entries) {
      summary.bytes += entry.key.size() + entry.item_key.size() + entry.value.bytes.size();
      if (table->kind() == TableKind::kTimers ? timer_keys.insert(HashBytes(entry.key)).second
                                              : last_key != entry.key) {
        last_key = entry.key;
        ++summary.keys;
      }
    }
    return OkStatus();
  });
}

std::string_view NameOfKind(TableKind kind) {
  return kind == TableKind::kValues ? "values" : kind == TableKind::kMaps ? "maps" : "timers";
}

}  // namespace

StatusOr<std::vector<TableSummary>> OperatorState::Describe() const {
  std::vector<TableSummary> summaries;
  // A subtask whose input has ended describes no tables.
  const auto* fullest = std::ranges::max(subtasks, {}, &v1::SubtaskState::tables_size);
  WEIR_RETURN_IF_ERROR(WithTables(*this, *fullest, /*restores=*/false, [&](StoredTables& tables) {
    for (const StoredTable& table : tables.all()) {
      summaries.push_back({table.name, NameOfKind(table.kind()), table.key_type, TableRows(table).row_type()});
    }
    return OkStatus();
  }));
  return summaries;
}

StatusOr<std::vector<TableSummary>> OperatorState::Measure() const {
  WEIR_ASSIGN_OR_RETURN(std::vector<TableSummary> summaries, Describe());
  for (const v1::SubtaskState* subtask : subtasks) {
    WEIR_RETURN_IF_ERROR(WithTables(*this, *subtask, /*restores=*/true, [&](StoredTables& tables) {
      for (TableSummary& summary : summaries) WEIR_RETURN_IF_ERROR(MeasureTable(tables, summary));
      return OkStatus();
    }));
  }
  return summaries;
}

Status OperatorState::Dump(const std::string& table, const std::function<Status(const Batch&)>& visit) const {
  for (const v1::SubtaskState* subtask : subtasks) {
    WEIR_RETURN_IF_ERROR(WithTables(*this, *subtask, /*restores=*/true, [&](StoredTables& tables) {
      if (tables.Find(table) == nullptr) return OkStatus();
      const TableRows rows(*tables.Find(table));
      return ScanLive(tables, table, [&](StoredTables::Entries entries) {
        const Batch batch = rows.Decode(entries);
        return batch.size == 0 ? OkStatus() : visit(batch);
      });
    }));
  }
  return OkStatus();
}

}  // namespace weir
