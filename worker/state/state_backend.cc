#include "worker/state/state_backend.h"

#include <algorithm>

#include "common/checkpoint/stored_types.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/memory/heap_share.h"
#include "worker/state/disk/disk_store.h"
#include "worker/state/map_state.h"
#include "worker/state/snapshot/segments.h"
#include "worker/state/snapshot/version_1.h"
#include "worker/state/timer_state.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

// Of those subtasks that had some of these key groups.
Millis LowestClock(std::span<const v1::SubtaskState* const> states, const std::string& name, KeyGroupRange groups) {
  std::optional<Millis> lowest;
  for (const v1::SubtaskState* state : states) {
    const auto table = std::ranges::find(state->tables(), name, &v1::StateTable::name);
    if (table != state->tables().end() && groups.Overlaps({state->first_key_group(), state->end_key_group()}))
      lowest = std::min(table->clock(), lowest.value_or(kMaxTime));
  }
  return lowest.value_or(kMinTime);
}

}  // namespace

StateBackend::StateBackend(StateConfig config)
    : config_(std::move(config)),
      files_(std::make_unique<StateFiles>(config_)),
      disk_(std::make_unique<DiskStore>(config_, *files_)),
      stored_(*disk_) {}

StateBackend::~StateBackend() {
  config_.budget->used -= counted_bytes_;
  config_.budget->cold -= cold_bytes_;
  if (!structures_.empty()) --config_.budget->users;
}

template <typename Structure>
StatusOr<Structure*> StateBackend::Declare(const TableDescriptor& descriptor, TableKind kind) {
  const StoredTable* restored = stored_.Find(descriptor.name);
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
  table.clock = descriptor.own_clock ? std::optional(table.clock.value_or(kMinTime)) : std::nullopt;
  auto structure = std::make_unique<Structure>(table.id, descriptor.ttl, table.clock, *disk_);
  Structure* declared = structure.get();
  if (structures_.empty()) ++config_.budget->users;
  WEIR_CHECK(structures_.emplace(table.id, std::move(structure)).second);
  // A larger table is read on demand, so that rows flow again at once.
  if (!declared->is_all_in_memory() && disk_->IsSmall(table.id)) WEIR_RETURN_IF_ERROR(declared->Preload());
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
  return stored_.ConvertValues(
      name, [=, taken_at = taken_at_, restored_at = restored_at_](std::span<StateEntry> entries) {
        for (StateEntry& entry : entries) {
          Millis& expires_at = entry.value.expires_at;
          // If the operator has gone on without it, it must not come back.
          const bool was_gone = expires_at <= taken_at;
          const Millis changed_at =
              old_ttl > 0 && expires_at != kMaxTime ? SaturatingAdd(expires_at, -old_ttl) : restored_at;
          expires_at = ttl == 0 ? kMaxTime : changed_at + ttl;
          if (was_gone || expires_at <= restored_at) expires_at = kMinTime;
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

void StateBackend::WriteChanges(uint8_t id) {
  auto changes = std::make_shared<ChangeSet>(ChangeSet::Values::kBorrowed);
  structures_.at(id)->WriteChanges(*changes);
  disk_->Write(id, std::move(changes));
}

void StateBackend::NoteClocks() {
  for (const StoredTable& table : stored_.all()) {
    const auto structure = structures_.find(table.id);
    if (table.clock && structure != structures_.end()) stored_.Find(table.name)->clock = structure->second->now();
  }
}

Status StateBackend::Scan(const std::string& name, const std::function<Status(StoredTables::Entries)>& visit) {
  NoteClocks();
  WriteChanges(stored_.Find(name)->id);
  disk_->AwaitWrites();
  WEIR_RETURN_IF_ERROR(status());
  return stored_.Scan(name, visit);
}

void StateBackend::CountMemory() {
  int64_t bytes = 0;
  uint64_t entries = 0;
  int64_t cold_bytes = 0;
  is_all_in_memory_ = true;
  for (const auto& [id, structure] : structures_) {
    bytes += structure->memory_bytes();
    entries += structure->memory_entries();
    cold_bytes += structure->cold_bytes();
    is_all_in_memory_ &= structure->is_all_in_memory();
  }
  if (const int64_t growth = bytes - counted_bytes_; growth != 0) {
    counted_bytes_ = bytes;
    config_.budget->used += growth;
  }
  if (cold_bytes != cold_bytes_) config_.budget->cold += cold_bytes - std::exchange(cold_bytes_, cold_bytes);
  HeapShare::RepayAdvances();
  counted_entries_.store(is_all_in_memory_ ? entries : std::max(entries, disk_->size().entries),
                         std::memory_order_relaxed);
}

StateSize StateBackend::size() const {
  const DiskStore::Size disk = disk_->size();
  return {counted_entries_, static_cast<uint64_t>(counted_bytes_), disk.entries, disk.bytes};
}

Status StateBackend::status() const { return disk_->status(); }

Status StateBackend::Maintain() {
  if (structures_.empty()) return OkStatus();
  disk_->ResumeMerges();
  for (const auto& [id, structure] : structures_) structure->Tidy();
  CountMemory();
  if (MustSpill()) Spill();
  return status();
}

// Those that hold the most that is cold give way. But a task that waits for another cannot, so beyond some slack the
// rest do too.
bool StateBackend::MustSpill() const {
  constexpr int64_t kLeastWorthSpilling = int64_t{256} << 10;
  const StateBudget& budget = *config_.budget;
  const int64_t room = budget.room();
  if (room >= 0 || counted_bytes_ <= std::min(budget.limit / (4 * budget.users), kLeastWorthSpilling)) return false;
  const int64_t mean = budget.cold / budget.users;
  return cold_bytes_ >= mean || (-room > budget.limit / 8 && counted_bytes_ >= mean / 4);
}

// The tables with the most cold memory go first. Each keeps its hottest entries, in at most half of its memory.
void StateBackend::Spill() {
  // What frees memory must not be refused any.
  const HeapShare::Scope uncounted(nullptr);
  std::vector<std::pair<size_t, uint8_t>> by_size;
  by_size.reserve(structures_.size());
  for (const auto& [id, structure] : structures_) by_size.emplace_back(structure->cold_bytes(), id);
  std::ranges::sort(by_size, std::greater());
  // Changes that are queued take memory too.
  disk_->AwaitWrites();
  for (const auto& [bytes, id] : by_size) {
    if (bytes == 0 || !MustSpill()) return;
    WriteChanges(id);
    disk_->AwaitWrites();
    if (!status().ok()) return;
    structures_[id]->Evict(std::min<size_t>(structures_[id]->memory_bytes(), config_.budget->limit) / 2);
    CountMemory();
  }
}

StateBackend::Upload StateBackend::Snapshot(uint64_t checkpoint, uint64_t last_completed) {
  const HeapShare::Scope uncounted(nullptr);
  v1::SubtaskState description;
  description.set_first_key_group(config_.key_groups.first);
  description.set_end_key_group(config_.key_groups.end);
  description.set_sequence(sequence_);
  if (!stored_.all().empty()) description.set_taken_at_ms(WallMillis());
  NoteClocks();
  stored_.Describe(description);
  for (const auto& [id, structure] : structures_) WriteChanges(id);
  return [=, this, captured = disk_->Capture()](v1::SubtaskState& state) {
    WEIR_ASSIGN_OR_RETURN(DiskStore::AllRuns runs, disk_->Await(*captured));
    state.MergeFrom(description);
    const std::vector<std::shared_ptr<StateFile>> files = DescribeSegments(runs, state);
    runs.clear();  // They hold summaries in memory.
    return files_->Upload(files, checkpoint, last_completed, state);
  };
}

Status StateBackend::Restore(std::span<const v1::SubtaskState* const> states, uint64_t checkpoint) {
  restored_at_ = WallMillis();
  for (const v1::SubtaskState* state : states) {
    taken_at_ = std::max(taken_at_, state->taken_at_ms());
    sequence_ = std::max(sequence_, static_cast<int64_t>(state->sequence()));
    // All subtasks of an operator have the same tables under the same ids, even those that get no entries.
    if (stored_.all().empty()) {
      WEIR_RETURN_IF_ERROR(stored_.Load(*state));
      for (const StoredTable& table : stored_.all()) {
        if (table.clock) stored_.Find(table.name)->clock = LowestClock(states, table.name, config_.key_groups);
      }
    }
    if (IsInRocksDb(*state) && config_.key_groups.Overlaps({state->first_key_group(), state->end_key_group()})) {
      WEIR_RETURN_IF_ERROR(
          ImportFromRocksDb(*state, config_.key_groups, *files_, config_.instance_dir + "/import", *disk_));
    }
  }
  return InheritSegments(states, checkpoint, config_, *files_, *disk_);
}

}  // namespace weir
