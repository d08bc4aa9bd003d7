#include "worker/state/snapshot/stored_tables.h"

#include <algorithm>

#include "common/base/cancel.h"
#include "common/data/type_proto.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/disk/disk_store.h"

namespace weir {
namespace {

StateEntry ParseEntry(std::string_view key, StoredValue value) {
  StateEntry entry = {.group = GroupOf(key), .value = value};
  switch (KindOfTable(TableOf(key))) {
    case TableKind::kValues: entry.key = key.substr(kValueKeyStart); break;
    case TableKind::kMaps:
      entry.key = key.substr(0, MapPrefixSize(key)).substr(kMapKeyStart);
      entry.item_key = key.substr(MapPrefixSize(key));
      break;
    case TableKind::kTimers:
      entry.time = LoadOrdered(key.data() + 1);
      entry.key = key.substr(kTimerGroupStart + sizeof(KeyGroup));
  }
  return entry;
}

void PutEntry(uint8_t table, const StateEntry& entry, Run& run) {
  switch (KindOfTable(table)) {
    case TableKind::kValues: return run.Put({KeyPrefix(table, entry.group).view(), entry.key}, entry.value);
    case TableKind::kMaps:
      return run.Put({KeyPrefix(table, entry.group, entry.key.size()).view(), entry.key, entry.item_key}, entry.value);
    case TableKind::kTimers: {
      const uint64_t time = ToOrdered(entry.time);
      return run.Put({KeyPrefix(table).view(),
                      {reinterpret_cast<const char*>(&time), sizeof(time)},
                      KeyPrefix(table, entry.group).view().substr(1),
                      entry.key},
                     entry.value);
    }
  }
}

}  // namespace

Status StoredTables::Load(const v1::SubtaskState& state) {
  tables_.clear();
  for (const v1::StateTable& table : state.tables()) {
    WEIR_ASSIGN_OR_RETURN(Type key_type, TypeFromProto(table.key_type()));
    WEIR_ASSIGN_OR_RETURN(StateLayout layout, StateLayout::FromProto(table.layout()));
    if (table.id() >= kFirstTimerTable + kTablesOfEachKind)
      return DataLoss("state '{}' is of no known kind", table.name());
    tables_.push_back({table.name(), std::move(key_type), std::move(layout), static_cast<uint8_t>(table.id()),
                       table.has_ttl_ms() ? std::optional(table.ttl_ms()) : std::nullopt});
  }
  return OkStatus();
}

void StoredTables::Describe(v1::SubtaskState& state) const {
  for (const StoredTable& table : tables_) {
    v1::StateTable* described = state.add_tables();
    described->set_name(table.name);
    described->set_id(table.id);
    if (table.ttl) described->set_ttl_ms(*table.ttl);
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
  if (Find(name) == nullptr) return OkStatus();
  const KeyPrefix prefix(Find(name)->id);
  Arena bytes;
  std::vector<StateEntry> entries;
  Status status;
  const auto flush = [&] {
    if (!entries.empty()) status = IsCancelled() ? CheckCancelled() : visit(entries);
    entries.clear();
    bytes = {};
  };
  WEIR_RETURN_IF_ERROR(
      disk_.NewScanner(false).Scan(prefix.view(), prefix.view(), [&](std::string_view key, StoredValue value) {
        entries.push_back(ParseEntry(bytes.Copy(key), {bytes.Copy(value.bytes), value.expires_at}));
        if (entries.size() == kChunkEntries || bytes.allocated_bytes() > kChunkBytes) flush();
        return status.ok();
      }));
  flush();
  return status;
}

Status StoredTables::Derive(const std::string& name, const std::string& to, const Converter& convert) {
  constexpr size_t kRunBytes = size_t{32} << 20;
  const StoredTable* from = Find(name);
  if (from == nullptr) return OkStatus();
  StoredTable derived = *from;
  derived.name = to;
  WEIR_ASSIGN_OR_RETURN(const StoredTable* const added, Add(std::move(derived), from->kind()));
  auto run = std::make_shared<Run>();
  // One run is written while the next is filled.
  const auto write = [&] {
    disk_.AwaitWrites();
    if (!run->empty()) disk_.Write(std::exchange(run, std::make_shared<Run>()));
  };
  const Put put = [&, id = added->id](const StateEntry& entry) {
    PutEntry(id, entry, *run);
    if (run->allocated_bytes() > kRunBytes) write();
  };
  WEIR_RETURN_IF_ERROR(Scan(name, [&](Entries entries) { return convert(entries, put); }));
  WEIR_RETURN_IF_ERROR(convert({}, put));
  write();
  disk_.AwaitWrites();
  return disk_.status();
}

Status StoredTables::Rewrite(const std::string& name, const Converter& convert) {
  const std::string rewritten = name + " (rewritten)";
  WEIR_RETURN_IF_ERROR(Derive(name, rewritten, convert));
  WEIR_RETURN_IF_ERROR(Drop(name));
  Rename(rewritten, name);
  return OkStatus();
}

void StoredTables::Rename(const std::string& name, std::string to) {
  if (StoredTable* table = Find(name)) table->name = std::move(to);
}

Status StoredTables::Drop(const std::string& name) {
  const StoredTable* table = Find(name);
  if (table == nullptr) return OkStatus();
  const uint8_t id = table->id;
  tables_.erase(tables_.begin() + (table - tables_.data()));
  disk_.AwaitWrites();
  WEIR_RETURN_IF_ERROR(disk_.status());
  has_garbage_ = true;
  return disk_.database() == nullptr ? OkStatus() : disk_.database()->DropTable(id);
}

}  // namespace weir
