#include "worker/operators/aggregate/call_migration.h"

#include <algorithm>

#include "common/checkpoint/stored_types.h"
#include "common/data/type_proto.h"
#include "worker/operators/aggregate/group_store.h"

namespace weir {
namespace {

using CallChange = v1::StateMigration::CallChange;

StatusOr<AggregateCalls> BindCalls(const CallChange::Calls& calls, bool retracts) {
  WEIR_ASSIGN_OR_RETURN(const Type input, TypeFromProto(calls.input()));
  return AggregateCalls::Make(calls.calls(), input, retracts);
}

Status CopyEntries(StoredTables::Entries entries, const StoredTables::Put& put) {
  std::ranges::for_each(entries, put);
  return OkStatus();
}

// The tables of the calls are named after their places. So all step aside, and each new call takes what is its own.
class CallTableMover {
 public:
  CallTableMover(const CallMigration& migration, StoredTables& tables)
      : migration_(migration), tables_(tables), old_sharers_(migration.before.DistinctSharers()) {}

  Status Move() {
    std::vector<std::string> names;
    for (size_t i = 0; i < migration_.before.calls().size(); ++i) {
      names.insert(names.end(), {ValuesTableName(i), DistinctTableName(i), DistinctIndexName(DistinctTableName(i))});
    }
    for (const std::string& name : names) tables_.Rename(name, Aside(name));
    for (size_t i = 0; i < migration_.origins.size(); ++i) {
      if (migration_.origins[i] >= 0)
        WEIR_RETURN_IF_ERROR(Take(ValuesTableName(migration_.origins[i]), ValuesTableName(i)));
    }
    for (const std::vector<size_t>& members : migration_.after.DistinctSharers())
      WEIR_RETURN_IF_ERROR(MoveDistinct(members));
    for (const std::string& name : names) WEIR_RETURN_IF_ERROR(tables_.Drop(Aside(name)));
    return OkStatus();
  }

 private:
  static std::string Aside(const std::string& name) { return "old " + name; }

  // The first to take a table gets it, and any other a copy.
  Status Take(const std::string& old_name, const std::string& name) {
    const auto [taken, is_first] = taken_.emplace(old_name, name);
    if (is_first) tables_.Rename(Aside(old_name), name);
    const StoredTable* table = is_first ? nullptr : tables_.Find(taken->second);
    return table == nullptr ? OkStatus() : tables_.Derive(taken->second, name, Type(table->value_type), CopyEntries);
  }

  Status MoveDistinct(const std::vector<size_t>& members) {
    const std::vector<size_t>* old_members = nullptr;
    // For each member, its place among those.
    std::vector<std::optional<size_t>> places(members.size());
    for (size_t i = 0; i < members.size(); ++i) {
      for (const std::vector<size_t>& sharers : old_sharers_) {
        const auto place = std::ranges::find(sharers, static_cast<size_t>(migration_.origins[members[i]]));
        if (place == sharers.end()) continue;
        if (old_members != nullptr && old_members != &sharers)
          return Unsupported("DISTINCT aggregates whose values were stored apart cannot come to share them");
        old_members = &sharers;
        places[i] = place - sharers.begin();
      }
    }
    if (old_members == nullptr) return OkStatus();
    const std::string old_name = DistinctTableName(old_members->front());
    const std::string name = DistinctTableName(members.front());
    WEIR_RETURN_IF_ERROR(Take(DistinctIndexName(old_name), DistinctIndexName(name)));
    const size_t width = migration_.retracts ? sizeof(int64_t) : 1;
    std::string tallies;
    return tables_.Derive(Aside(old_name), name, DistinctValues::TalliesType(members.size(), migration_.retracts),
                          [&](StoredTables::Entries entries, const StoredTables::Put& put) {
                            for (StateEntry entry : entries) {
                              tallies.assign(places.size() * width, '\0');
                              for (size_t i = 0; i < places.size(); ++i) {
                                if (places[i]) entry.value.bytes.copy(&tallies[i * width], width, *places[i] * width);
                              }
                              entry.value.bytes = tallies;
                              if (tallies.find_first_not_of('\0') != std::string::npos) put(entry);
                            }
                            return OkStatus();
                          });
  }

  const CallMigration& migration_;
  StoredTables& tables_;
  std::vector<std::vector<size_t>> old_sharers_;
  std::map<std::string, std::string> taken_;
};

Status ConvertGroups(const CallMigration& migration, StoredTables::Entries entries, const StoredTables::Put& put) {
  std::vector<std::string_view> views(entries.size());
  std::ranges::transform(entries, views.begin(), [](const StateEntry& entry) { return entry.value.bytes; });
  const Batch old = DecodeBatch(migration.before.state_type(), views);
  const GroupColumns empty = migration.after.EmptyGroups(old.size);
  std::vector<ColumnPtr> columns(empty.begin(), empty.end());
  columns[0] = old.columns[0];
  for (size_t i = 0; i < migration.origins.size(); ++i) {
    const BoundCall& call = migration.after.calls()[i];
    const int32_t origin = migration.origins[i];
    if (origin == CallChange::EMPTY) continue;
    const size_t first = origin == CallChange::ROW_COUNT ? 0 : migration.before.calls()[origin].first_state;
    std::copy_n(old.columns.begin() + first, call.state_count, columns.begin() + call.first_state);
  }
  ByteRows rows;
  EncodeRows(columns, old.size, rows);
  for (size_t i = 0; i < entries.size(); ++i) {
    StateEntry entry = entries[i];
    entry.value.bytes = rows[i];
    put(entry);
  }
  return OkStatus();
}

}  // namespace

StatusOr<CallMigration> CallMigration::Make(const CallChange& change, bool retracts) {
  CallMigration migration = {.origins = {change.origins().data(), static_cast<size_t>(change.origins_size())},
                             .retracts = retracts};
  WEIR_ASSIGN_OR_RETURN(migration.before, BindCalls(change.before(), retracts));
  WEIR_ASSIGN_OR_RETURN(migration.after, BindCalls(change.after(), retracts));
  bool fits = migration.origins.size() == migration.after.calls().size();
  for (size_t i = 0; fits && i < migration.origins.size(); ++i) {
    const int32_t origin = migration.origins[i];
    const size_t count = migration.after.calls()[i].state_count;
    fits =
        origin == CallChange::EMPTY || (origin == CallChange::ROW_COUNT && count == 1) ||
        (origin >= 0 && origin < change.before().calls_size() && migration.before.calls()[origin].state_count == count);
  }
  if (!fits) return InvalidArgument("malformed migration: the new aggregates do not fit the old ones");
  return migration;
}

Status CallMigration::Apply(StoredTables& tables) const {
  const StoredTable* groups = tables.Find(kGroupsTable);
  if (groups == nullptr) return OkStatus();
  WEIR_RETURN_IF_ERROR(CallTableMover(*this, tables).Move());
  return tables.Rewrite(kGroupsTable, after.state_type(),
                        [&](auto entries, const auto& put) { return ConvertGroups(*this, entries, put); });
}

}  // namespace weir
