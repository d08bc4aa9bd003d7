#include "worker/state/state_backend.h"

#include <algorithm>
#include <filesystem>

#include "common/data/type_proto.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/disk_store.h"
#include "worker/state/map_state.h"
#include "worker/state/state_files.h"
#include "worker/state/timer_state.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

// Larger state is read on demand after a restore, so that rows flow again at once.
constexpr int64_t kMostPreloadBytes = int64_t{128} << 20;
constexpr Millis kLeastPurgeInterval = 1000;

void RemoveDirectory(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

// Names aside, as renaming a column does not change what its state means.
bool SameShape(const Type& a, const Type& b) {
  if (!a.is_nested()) return a == b;
  return a.id() == b.id() && std::ranges::equal(a.fields(), b.fields(), SameShape, &Field::type, &Field::type);
}

}  // namespace

struct StateBackend::Table {
  TableDescriptor descriptor;
  uint8_t id = 0;
  // Null from the restore until the operator declares it.
  std::unique_ptr<StateTable> structure;
};

StateBackend::StateBackend(StateConfig config)
    : config_(std::move(config)),
      disk_(std::make_unique<DiskStore>(config_)),
      files_(std::make_unique<StateFiles>(config_)) {
  static const std::atomic<bool> never_cancelled = false;
  if (config_.cancelled == nullptr) config_.cancelled = &never_cancelled;
}

StateBackend::~StateBackend() {
  config_.budget->used -= counted_bytes_;
  if (has_tables_) --config_.budget->users;
  disk_.reset();
  RemoveDirectory(config_.instance_dir);
}

template <typename Structure>
StatusOr<Structure*> StateBackend::Declare(const TableDescriptor& descriptor, uint8_t first_id) {
  const auto of_this_kind = [&](const Table& table) {
    return table.id >= first_id && table.id < first_id + kTablesOfEachKind;
  };
  auto table =
      std::ranges::find_if(tables_, [&](const Table& known) { return known.descriptor.name == descriptor.name; });
  const bool on_disk = table != tables_.end() && disk_->database() != nullptr;
  if (table == tables_.end()) {
    const auto count = std::ranges::count_if(tables_, of_this_kind);
    if (count == kTablesOfEachKind)
      return Unsupported("an operator can have at most {} tables of state of one kind", count);
    table = tables_.insert(table, {descriptor, static_cast<uint8_t>(first_id + count)});
  } else if (!of_this_kind(*table)) {
    return FailedPrecondition("state '{}' was stored as another kind of structure", descriptor.name);
  } else {
    WEIR_RETURN_IF_ERROR(Migrate(*table, descriptor));
  }
  WEIR_CHECK(table->structure == nullptr);
  auto structure = std::make_unique<Structure>(table->id, descriptor.ttl, *disk_, on_disk);
  Structure* declared = structure.get();
  table->descriptor = descriptor;
  table->structure = std::move(structure);
  longest_ttl_ = std::max(longest_ttl_, descriptor.ttl);
  if (!std::exchange(has_tables_, true)) ++config_.budget->users;
  const int64_t room = std::min((config_.budget->limit - config_.budget->used) / 4, kMostPreloadBytes);
  if (on_disk && room > 0) WEIR_RETURN_IF_ERROR(declared->Preload(room));
  CountMemory();
  return declared;
}

Status StateBackend::Migrate(const Table& table, const TableDescriptor& wanted) {
  constexpr size_t kRunBytes = size_t{32} << 20;
  const TableDescriptor& stored = table.descriptor;
  if (stored.key_type == wanted.key_type && stored.value_type == wanted.value_type) return OkStatus();
  if (!wanted.migrate) {
    if (SameShape(stored.key_type, wanted.key_type) && SameShape(stored.value_type, wanted.value_type))
      return OkStatus();
    return FailedPrecondition("state '{}' was stored as {} by {}, but the job has {} by {}", wanted.name,
                              stored.value_type.ToString(), stored.key_type.ToString(), wanted.value_type.ToString(),
                              wanted.key_type.ToString());
  }
  WEIR_ASSIGN_OR_RETURN(const TableDescriptor::Converter convert, wanted.migrate(stored));
  if (!convert) return OkStatus();
  auto run = std::make_shared<Run>();
  const auto write = [&] {
    if (!run->empty()) disk_->Write(std::exchange(run, std::make_shared<Run>()));
    disk_->AwaitWrites();
  };
  Status status;
  std::string converted;
  const KeyPrefix prefix(table.id);
  WEIR_RETURN_IF_ERROR(
      disk_->NewScanner(false).Scan(prefix.view(), prefix.view(), [&](std::string_view key, StoredValue value) {
        converted.clear();
        status = *config_.cancelled ? Cancelled("the task was cancelled") : convert(value.bytes, converted);
        run->Put({key}, {converted, value.expires_at});
        if (run->allocated_bytes() > kRunBytes) write();
        return status.ok();
      }));
  write();
  return status.ok() ? disk_->status() : status;
}

StatusOr<ValueState*> StateBackend::DeclareValues(const TableDescriptor& descriptor) {
  return Declare<ValueState>(descriptor, kFirstValueTable);
}

StatusOr<MapState*> StateBackend::DeclareMaps(const TableDescriptor& descriptor) {
  return Declare<MapState>(descriptor, kFirstMapTable);
}

StatusOr<TimerState*> StateBackend::DeclareTimers(const std::string& name, const Type& key_type) {
  return Declare<TimerState>({name, key_type, Type::Row({})}, kFirstTimerTable);
}

void StateBackend::CountMemory() {
  int64_t bytes = 0;
  for (const Table& table : tables_) bytes += table.structure ? table.structure->memory_bytes() : 0;
  if (bytes != counted_bytes_) config_.budget->used += bytes - std::exchange(counted_bytes_, bytes);
}

Status StateBackend::Maintain() {
  if (!has_tables_) return OkStatus();
  for (const Table& table : tables_) {
    if (table.structure) table.structure->Tidy();
  }
  CountMemory();
  if (longest_ttl_ != 0 && SteadyMillis() - last_purge_ > std::max(longest_ttl_, kLeastPurgeInterval)) {
    last_purge_ = SteadyMillis();
    if (Database* database = disk_->database()) database->PurgeExpired();
  }
  return config_.budget->used > config_.budget->limit ? Spill() : disk_->status();
}

// Whole tables go, the largest first. That frees their slabs at no cost, and hot keys come back
// with their next row. A backend with little state is left alone: others are the cause.
Status StateBackend::Spill() {
  StateBudget& budget = *config_.budget;
  disk_->AwaitWrites();
  const int64_t small = budget.limit / (4 * budget.users);
  while (budget.used > budget.limit && counted_bytes_ > small) {
    const auto size = [](const Table& table) { return table.structure ? table.structure->memory_bytes() : 0; };
    StateTable& largest = *std::ranges::max_element(tables_, {}, size)->structure;
    WriteChanges(largest);
    largest.Evict();
    CountMemory();
    if (budget.used > budget.limit) disk_->AwaitWrites();
  }
  return disk_->status();
}

void StateBackend::WriteChanges(StateTable& table) {
  const auto run = std::make_shared<Run>();
  table.WriteChanges(*run);
  if (!run->empty()) disk_->Write(run);
}

StateBackend::Upload StateBackend::Snapshot(uint64_t checkpoint, uint64_t last_completed) {
  v1::SubtaskState description;
  description.set_first_key_group(config_.key_groups.first);
  description.set_end_key_group(config_.key_groups.end);
  description.set_sequence(sequence_);
  for (const Table& table : tables_) {
    if (table.structure) WriteChanges(*table.structure);
    v1::StateTable* described = description.add_tables();
    described->set_name(table.descriptor.name);
    described->set_id(table.id);
    TypeToProto(table.descriptor.key_type, described->mutable_key_type());
    TypeToProto(table.descriptor.value_type, described->mutable_value_type());
  }
  return [this, description = std::move(description), checkpoint, last_completed](v1::SubtaskState& state) {
    WEIR_RETURN_IF_ERROR(disk_->status());
    state.MergeFrom(description);
    Database* database = disk_->database();
    if (database == nullptr) return OkStatus();
    return database->WithLiveFiles([&](std::span<const Database::LiveFile> files) {
      return files_->Upload(files, checkpoint, last_completed, state);
    });
  };
}

Status StateBackend::Restore(std::span<const v1::SubtaskState* const> states, uint64_t checkpoint) {
  for (const v1::SubtaskState* state : states) {
    sequence_ = std::max(sequence_, static_cast<int64_t>(state->sequence()));
    const KeyGroupRange groups{state->first_key_group(), state->end_key_group()};
    if (state->files().empty() || !groups.Overlaps(config_.key_groups)) continue;
    // All subtasks of an operator have the same tables.
    tables_.clear();
    for (const v1::StateTable& table : state->tables()) {
      WEIR_ASSIGN_OR_RETURN(Type key_type, TypeFromProto(table.key_type()));
      WEIR_ASSIGN_OR_RETURN(Type value_type, TypeFromProto(table.value_type()));
      tables_.push_back({{table.name(), std::move(key_type), std::move(value_type)}, static_cast<uint8_t>(table.id())});
    }
    WEIR_RETURN_IF_ERROR(groups == config_.key_groups ? Adopt(*state, checkpoint) : Import(*state));
  }
  return OkStatus();
}

// The key groups are the same, so the files serve as they are.
Status StateBackend::Adopt(const v1::SubtaskState& state, uint64_t checkpoint) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<Database::LiveFile> files, files_->Fetch(state, config_.instance_dir));
  files_->Inherit(state, checkpoint);
  return disk_->OpenDatabase(files).status();
}

Status StateBackend::Import(const v1::SubtaskState& state) {
  WEIR_ASSIGN_OR_RETURN(Database* const own, disk_->OpenDatabase());
  const std::string directory = config_.instance_dir + "/import";
  WEIR_ASSIGN_OR_RETURN(const std::vector<Database::LiveFile> files, files_->Fetch(state, directory));
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Database> other, Database::Open(directory, files));
  Status imported = own->Import(*other, config_.key_groups, *config_.cancelled);
  other.reset();
  RemoveDirectory(directory);
  return imported;
}

}  // namespace weir
