#include "worker/state/state_backend.h"

#include <algorithm>
#include <filesystem>

#include "common/checkpoint/stored_types.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/disk/disk_store.h"
#include "worker/state/map_state.h"
#include "worker/state/snapshot/state_files.h"
#include "worker/state/timer_state.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

// Larger state is read on demand after a restore, so that rows flow again at once.
constexpr int64_t kMostPreloadBytes = int64_t{128} << 20;
constexpr Millis kLeastPurgeInterval = 1000;
constexpr uint64_t kRunsBeforeThrashing = 1000;
constexpr int64_t kLeastWorthSpilling = int64_t{64} << 10;

void RemoveDirectory(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

void WriteChanges(StateTable& table, Run::Values values, DiskStore& disk) {
  const auto run = std::make_shared<Run>(values);
  table.WriteChanges(*run);
  if (!run->empty()) disk.Write(run);
}

}  // namespace

StateBackend::StateBackend(StateConfig config)
    : config_(std::move(config)),
      disk_(std::make_unique<DiskStore>(config_)),
      files_(std::make_unique<StateFiles>(config_)),
      stored_(*disk_) {}

StateBackend::~StateBackend() {
  config_.budget->used -= counted_bytes_;
  if (!structures_.empty()) --config_.budget->users;
  disk_.reset();
  RemoveDirectory(config_.instance_dir);
}

template <typename Structure>
StatusOr<Structure*> StateBackend::Declare(const TableDescriptor& descriptor, TableKind kind) {
  const StoredTable* restored = stored_.Find(descriptor.name);
  const bool on_disk = restored != nullptr && disk_->database() != nullptr;
  if (restored == nullptr) {
    WEIR_RETURN_IF_ERROR(stored_.Add({descriptor.name}, kind).status());
  } else if (restored->kind() != kind) {
    return FailedPrecondition("state '{}' was stored as another kind of structure", descriptor.name);
  } else {
    WEIR_RETURN_IF_ERROR(Migrate(*restored, descriptor));
    if (kind != TableKind::kTimers) WEIR_RETURN_IF_ERROR(ApplyTtl(descriptor.name, descriptor.ttl));
  }
  StoredTable& table = *stored_.Find(descriptor.name);
  table.key_type = descriptor.key_type;
  table.layout = descriptor.layout;
  table.ttl = descriptor.ttl;
  auto structure = std::make_unique<Structure>(table.id, descriptor.ttl, *disk_, on_disk);
  Structure* declared = structure.get();
  if (structures_.empty()) ++config_.budget->users;
  WEIR_CHECK(structures_.emplace(table.id, std::move(structure)).second);
  longest_ttl_ = std::max(longest_ttl_, descriptor.ttl);
  const int64_t room = std::min((config_.budget->limit - config_.budget->used) / 4, kMostPreloadBytes);
  if (on_disk && room > 0) WEIR_RETURN_IF_ERROR(declared->Preload(room));
  CountMemory();
  return declared;
}

Status StateBackend::Migrate(const StoredTable& stored, const TableDescriptor& wanted) {
  const Type had = stored.layout.ContentType();
  const Type has = wanted.layout.ContentType();
  if (stored.key_type == wanted.key_type && had == has) return OkStatus();
  if (!wanted.migrate) {
    if (KeepsEncoding(stored.key_type, wanted.key_type) && KeepsEncoding(had, has)) return OkStatus();
    return FailedPrecondition("state '{}' was stored as {} by {}, but the job has {} by {}", wanted.name,
                              had.ToString(), stored.key_type.ToString(), has.ToString(), wanted.key_type.ToString());
  }
  WEIR_ASSIGN_OR_RETURN(const TableDescriptor::Converter convert,
                        wanted.migrate({stored.name, stored.key_type, stored.layout}));
  if (!convert) return OkStatus();
  std::string converted;
  return stored_.Rewrite(wanted.name, [&](auto entries, const StoredTables::Put& put) {
    for (StateEntry entry : entries) {
      converted.clear();
      WEIR_RETURN_IF_ERROR(convert(entry.value.bytes, converted));
      entry.value.bytes = converted;
      put(entry);
    }
    return OkStatus();
  });
}

// An entry's expiry and the old TTL tell when it last changed. Without them, it counts as changed by the restore.
Status StateBackend::ApplyTtl(const std::string& name, Millis ttl) {
  const Millis old_ttl = stored_.Find(name)->ttl.value_or(ttl);
  if (old_ttl == ttl) return OkStatus();
  return stored_.Rewrite(name, [&](auto entries, const StoredTables::Put& put) {
    for (StateEntry entry : entries) {
      Millis& expires_at = entry.value.expires_at;
      // The operator has gone on without it, so it must not come back.
      if (expires_at <= taken_at_) continue;
      const Millis changed_at = old_ttl > 0 && expires_at != kMaxTime ? expires_at - old_ttl : restored_at_;
      expires_at = ttl == 0 ? kMaxTime : changed_at + ttl;
      if (expires_at > restored_at_) put(entry);
    }
    return OkStatus();
  });
}

StatusOr<ValueState*> StateBackend::DeclareValues(const TableDescriptor& descriptor) {
  return Declare<ValueState>(descriptor, TableKind::kValues);
}

StatusOr<MapState*> StateBackend::DeclareMaps(const TableDescriptor& descriptor) {
  return Declare<MapState>(descriptor, TableKind::kMaps);
}

StatusOr<TimerState*> StateBackend::DeclareTimers(const std::string& name, const Type& key_type,
                                                  std::optional<StateLayout> layout) {
  if (!layout) layout = {.key = {part::Keys(key_type)}};
  return Declare<TimerState>({name, key_type, *std::move(layout)}, TableKind::kTimers);
}

Status StateBackend::Scan(const std::string& name, const std::function<Status(StoredTables::Entries)>& visit) {
  for (const auto& [id, structure] : structures_) WriteChanges(*structure, Run::Values::kCopied, *disk_);
  return stored_.Scan(name, visit);
}

void StateBackend::CountMemory() {
  int64_t bytes = 0;
  uint64_t entries = 0;
  bool all_in_memory = true;
  for (const auto& [id, structure] : structures_) {
    bytes += structure->memory_bytes();
    entries += structure->memory_entries();
    all_in_memory &= structure->is_all_in_memory();
  }
  if (bytes != counted_bytes_) config_.budget->used += bytes - counted_bytes_.exchange(bytes);
  counted_entries_.store(all_in_memory ? entries : std::max(entries, disk_->size().entries), std::memory_order_relaxed);
}

StateSize StateBackend::size() const {
  const Database::Size disk = disk_->size();
  return {counted_entries_, static_cast<uint64_t>(counted_bytes_), disk.entries, disk.bytes};
}

Status StateBackend::status() const { return disk_->status(); }

Status StateBackend::Maintain() {
  if (structures_.empty()) return OkStatus();
  disk_->LetEntriesExpire();
  for (const auto& [id, structure] : structures_) structure->Tidy();
  CountMemory();
  if (stored_.TakeGarbage() ||
      (longest_ttl_ != 0 && SteadyMillis() - last_purge_ > std::max(longest_ttl_, kLeastPurgeInterval))) {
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
  // A run that was not written may still borrow from the tables.
  WEIR_RETURN_IF_ERROR(disk_->status());
  // Under a tiny budget, a few hot keys would go and come back with every batch, past ever more of their own deletions.
  const bool thrashes = disk_->runs_written() > kRunsBeforeThrashing;
  const int64_t small = std::max(budget.limit / (4 * budget.users), thrashes ? kLeastWorthSpilling : 0);
  while (budget.used > budget.limit && counted_bytes_ > small) {
    const auto size = [](const auto& table) { return table.second->memory_bytes(); };
    StateTable& largest = *std::ranges::max_element(structures_, {}, size)->second;
    WriteChanges(largest, Run::Values::kCopied, *disk_);
    largest.Evict();
    CountMemory();
    if (budget.used > budget.limit) disk_->AwaitWrites();
  }
  return disk_->status();
}

StateBackend::Upload StateBackend::Snapshot(uint64_t checkpoint, uint64_t last_completed) {
  v1::SubtaskState description;
  description.set_first_key_group(config_.key_groups.first);
  description.set_end_key_group(config_.key_groups.end);
  description.set_sequence(sequence_);
  if (!stored_.all().empty()) description.set_taken_at_ms(WallMillis());
  for (const auto& [id, structure] : structures_) WriteChanges(*structure, Run::Values::kBorrowed, *disk_);
  stored_.Describe(description);
  return [this, description = std::move(description), checkpoint, last_completed](v1::SubtaskState& state) {
    WEIR_RETURN_IF_ERROR(disk_->status());
    state.MergeFrom(description);
    Database* database = disk_->database();
    if (database == nullptr) return OkStatus();
    return database->WithLiveFiles([&](std::span<const Database::LiveFile> files) {
      disk_->Remeasure();
      return files_->Upload(files, checkpoint, last_completed, state);
    });
  };
}

Status StateBackend::Restore(std::span<const v1::SubtaskState* const> states, uint64_t checkpoint) {
  restored_at_ = WallMillis();
  for (const v1::SubtaskState* state : states) {
    taken_at_ = std::max(taken_at_, state->taken_at_ms());
    sequence_ = std::max(sequence_, static_cast<int64_t>(state->sequence()));
    const KeyGroupRange groups{state->first_key_group(), state->end_key_group()};
    // All subtasks of an operator have the same tables under the same ids, even those that get no entries.
    if (stored_.all().empty()) WEIR_RETURN_IF_ERROR(stored_.Load(*state));
    if (state->files().empty() || !groups.Overlaps(config_.key_groups)) continue;
    WEIR_RETURN_IF_ERROR(groups == config_.key_groups ? Adopt(*state, checkpoint) : Import(*state));
  }
  disk_->Remeasure();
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
  Status imported = own->Import(*other, config_.key_groups);
  other.reset();
  RemoveDirectory(directory);
  return imported;
}

}  // namespace weir
