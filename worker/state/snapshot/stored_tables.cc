#include "worker/state/snapshot/stored_tables.h"

#include <algorithm>

#include "common/data/type_proto.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/disk/disk_cursor.h"
#include "worker/state/disk/disk_store.h"
#include "worker/state/snapshot/table_filler.h"

namespace weir {
namespace {

StateEntry ParseEntry(TableKind kind, std::string_view key, StoredValue value) {
  StateEntry entry = {.group = GroupOf(kind, key), .value = value};
  switch (kind) {
    case TableKind::kValues: entry.key = key.substr(kTagSize); break;
    case TableKind::kMaps:
      entry.key = MapItemKey::Parse(key).map;
      entry.item_key = MapItemKey::Parse(key).item;
      break;
    case TableKind::kTimers: entry.time = LoadOrdered(key.data()); entry.key = key.substr(kTimerKeyStart);
  }
  return entry;
}

}  // namespace

Status StoredTables::Load(const v1::SubtaskState& state) {
  tables_.clear();
  for (const v1::StateTable& table : state.tables()) {
    WEIR_ASSIGN_OR_RETURN(Type key_type, TypeFromProto(table.key_type()));
    WEIR_ASSIGN_OR_RETURN(StateLayout layout, StateLayout::FromProto(table.layout()));
    if (table.id() >= static_cast<uint32_t>(TableKind::kTimers) + kTablesOfEachKind)
      return DataLoss("state '{}' is of no known kind", table.name());
    tables_.push_back({table.name(), std::move(key_type), std::move(layout), static_cast<uint8_t>(table.id()),
                       table.has_ttl_ms() ? std::optional(table.ttl_ms()) : std::nullopt,
                       table.has_clock() ? std::optional(table.clock()) : std::nullopt});
  }
  return OkStatus();
}

void StoredTables::Describe(v1::SubtaskState& state) const {
  for (const StoredTable& table : tables_) {
    v1::StateTable* described = state.add_tables();
    described->set_name(table.name);
    described->set_id(table.id);
    if (table.ttl) described->set_ttl_ms(*table.ttl);
    if (table.clock) described->set_clock(*table.clock);
    TypeToProto(table.key_type, described->mutable_key_type());
    table.layout.ToProto(*described->mutable_layout());
  }
}

StoredTable* StoredTables::Find(std::string_view name) {
  const auto found = std::ranges::find(tables_, name, &StoredTable::name);
  return found == tables_.end() ? nullptr : &*found;
}

StatusOr<StoredTable*> StoredTables::Add(StoredTable table, TableKind kind) {
  for (table.id = static_cast<uint8_t>(kind); table.kind() == kind; ++table.id) {
    if (std::ranges::count(tables_, table.id, &StoredTable::id) == 0) return &tables_.emplace_back(std::move(table));
  }
  return Unsupported("an operator can have at most {} tables of state of one kind", kTablesOfEachKind);
}

Status StoredTables::Scan(const std::string& name, const std::function<Status(Entries)>& visit) {
  constexpr size_t kChunkEntries = 4096;
  constexpr size_t kChunkBytes = 1 << 20;
  const StoredTable* const table = Find(name);
  if (table == nullptr) return OkStatus();
  const TableKind kind = table->kind();
  const Millis now = table->clock.value_or(kMinTime);
  const std::shared_ptr<const SortedRuns> runs = disk_.Read(table->id);
  DiskCursor cursor(kind, {}, *runs);
  std::vector<StateEntry> entries;
  for (const DiskEntry* stored = cursor.NextLive(now); stored != nullptr; entries.clear()) {
    Arena bytes;
    for (; stored != nullptr && entries.size() < kChunkEntries && bytes.allocated_bytes() < kChunkBytes;
         stored = cursor.NextLive(now)) {
      entries.push_back(
          ParseEntry(kind, bytes.Copy(stored->key), {bytes.Copy(stored->value.bytes), stored->value.expires_at}));
    }
    WEIR_RETURN_IF_ERROR(cursor.status());
    WEIR_RETURN_IF_ERROR(visit(entries));
  }
  return cursor.status();
}

Status StoredTables::Derive(const std::string& name, const std::string& to, const Converter& convert,
                            std::optional<TableKind> kind) {
  const StoredTable* from = Find(name);
  if (from == nullptr) return OkStatus();
  StoredTable derived = *from;
  derived.name = to;
  WEIR_ASSIGN_OR_RETURN(const StoredTable* const added, Add(std::move(derived), kind.value_or(from->kind())));
  TableFiller filler(disk_, added->id);
  const Put put = [&](const StateEntry& entry) { filler.Put(entry); };
  WEIR_RETURN_IF_ERROR(Scan(name, [&](Entries entries) { return convert(entries, put); }));
  WEIR_RETURN_IF_ERROR(convert({}, put));
  return filler.Finish();
}

Status StoredTables::Rewrite(const std::string& name, const Converter& convert) {
  const std::string rewritten = name + " (rewritten)";
  WEIR_RETURN_IF_ERROR(Derive(name, rewritten, convert));
  WEIR_RETURN_IF_ERROR(Drop(name));
  Rename(rewritten, name);
  return OkStatus();
}

Status StoredTables::ConvertValues(const std::string& name, ValueConverter convert) {
  const StoredTable* table = Find(name);
  if (table == nullptr) return OkStatus();
  disk_.Convert(table->id, [kind = table->kind(), convert = std::move(convert)](std::span<DiskEntry> stored) {
    std::vector<StateEntry> entries;
    entries.reserve(stored.size());
    for (const DiskEntry& entry : stored) entries.push_back(ParseEntry(kind, entry.key, entry.value));
    WEIR_RETURN_IF_ERROR(convert(entries));
    for (size_t i = 0; i < stored.size(); ++i) stored[i].value = entries[i].value;
    return OkStatus();
  });
  std::shared_ptr<const SortedRuns> runs = disk_.Read(table->id);
  return disk_.IsSmall(table->id) ? disk_.AwaitConversions(runs) : OkStatus();
}

void StoredTables::Rename(const std::string& name, std::string to) {
  if (StoredTable* table = Find(name)) table->name = std::move(to);
}

Status StoredTables::Drop(const std::string& name) {
  const StoredTable* table = Find(name);
  if (table == nullptr) return OkStatus();
  const uint8_t id = table->id;
  tables_.erase(tables_.begin() + (table - tables_.data()));
  disk_.Drop(id);
  return disk_.status();
}

}  // namespace weir
