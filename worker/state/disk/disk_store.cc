#include "worker/state/disk/disk_store.h"

#include <algorithm>
#include <thread>

#include "common/base/cancel.h"
#include "common/base/executor.h"
#include "worker/state/disk/disk_table.h"
#include "worker/state/disk/merge_policy.h"

namespace weir {
namespace {

constexpr int64_t kLeastMergeBytes = int64_t{128} << 10;

Executor& Mergers() {
  static auto* const executor = new Executor;
  return *executor;
}

// One lane for each core bounds the threads and the buffers of merges.
std::string NextMergeLane() {
  static std::atomic<unsigned> next = 0;
  return std::to_string(next++ % std::max(1U, std::thread::hardware_concurrency()));
}

// Under a limit on memory, a thread in the background must fail the job and not the process.
template <typename Work>
StatusOr<uint64_t> UnlessOutOfMemory(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return Unavailable("the system has no memory left to write state with");
  }
}

}  // namespace

DiskStore::DiskStore(const StateConfig& config, StateFiles& files)
    : config_(config),
      files_(files),
      merge_lane_(NextMergeLane()),
      on_abandoned_(config.abandoned, [this] { closing_.request_stop(); }) {}

DiskStore::~DiskStore() {
  closing_.request_stop();
  MutexLock lock(mutex_);
  progressed_.wait(lock, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !is_merging_; });
}

DiskStore::Table& DiskStore::TableOf(uint8_t id) {
  Table& table = tables_[id];
  if (!table.runs) table.runs = std::make_shared<DiskTable>(KindOfTable(id), files_, config_);
  return table;
}

// A value that is queued is still in memory, where readers look first. A deletion is not.
std::shared_ptr<const SortedRuns> DiskStore::Read(uint8_t id) {
  MutexLock lock(mutex_);
  const Table& table = TableOf(id);
  progressed_.wait(lock, [&] { return table.queued_deletions == 0; });
  return table.runs->runs();
}

bool DiskStore::IsEmpty(uint8_t id) {
  const MutexLock lock(mutex_);
  const Table& table = TableOf(id);
  return table.queued_writes == 0 && table.runs->runs()->empty();
}

void DiskStore::Write(uint8_t id, std::shared_ptr<ChangeSet> changes) {
  const bool deletes = changes->deletes();
  if (changes->size() == 0 && !deletes) return;
  const auto bytes = static_cast<int64_t>(changes->allocated_bytes());
  config_.budget->used += bytes;
  const MutexLock lock(mutex_);
  Table& table = TableOf(id);
  ++queued_writes_;
  ++table.queued_writes;
  table.queued_deletions += deletes ? 1 : 0;
  config_.writer->Post([this, &table, bytes, deletes, changes = std::move(changes)]() mutable {
    const CancelScope scope(config_.abandoned);
    const StatusOr<uint64_t> written = has_failed_ ? 0 : UnlessOutOfMemory([&] { return table.runs->Write(*changes); });
    Fail(written.status());
    changes.reset();
    config_.budget->used -= bytes;
    const MutexLock done(mutex_);
    written_bytes_ += static_cast<int64_t>(written.value_or(0));
    table.queued_deletions -= deletes ? 1 : 0;
    --table.queued_writes;
    --queued_writes_;
    Remeasure();
    StartMerging();
    progressed_.notify_all();
  });
}

// A checkpoint that is queued must still get those entries, as its restore goes back to an earlier time.
bool DiskStore::ExpireUpTo(uint8_t id, Millis now) {
  if (IsEmpty(id)) return false;
  const MutexLock lock(mutex_);
  ++queued_writes_;
  config_.writer->Post([this, table = TableOf(id).runs, now]() mutable {
    std::exchange(table, nullptr)->ExpireUpTo(now);
    const MutexLock done(mutex_);
    --queued_writes_;
    StartMerging();
    progressed_.notify_all();
  });
  return true;
}

std::shared_ptr<DiskStore::Captured> DiskStore::Capture() {
  const MutexLock lock(mutex_);
  if (tables_.empty()) return std::make_shared<Captured>(AllRuns());
  auto captured = std::make_shared<Captured>();
  config_.writer->Post([this, captured] {
    const MutexLock done(mutex_);
    captured->emplace();
    for (const auto& [id, table] : tables_) (**captured)[id] = table.runs->runs();
    written_bytes_ = merged_bytes_ = 0;
    StartMerging();
    progressed_.notify_all();
  });
  return captured;
}

StatusOr<DiskStore::AllRuns> DiskStore::Await(Captured& captured) {
  MutexLock lock(mutex_);
  if (!progressed_.wait(lock, CancelToken(), [&] { return captured.has_value(); })) return CheckCancelled();
  WEIR_RETURN_IF_ERROR(status_);
  AllRuns all = *std::exchange(captured, std::nullopt);
  lock.Unlock();
  for (auto& [id, runs] : all) WEIR_RETURN_IF_ERROR(AwaitConversions(runs));
  return all;
}

void DiskStore::AwaitWrites() {
  const auto is_crowded = [](const auto& table) { return table.second.runs->runs()->size() > kMostRuns; };
  MutexLock lock(mutex_);
  progressed_.wait(lock, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return queued_writes_ == 0 && !(is_merging_ && std::ranges::any_of(tables_, is_crowded));
  });
}

bool DiskStore::IsSmall(uint8_t id) {
  constexpr int64_t kMostBytes = int64_t{8} << 20;
  // Memory takes several times what the disk does.
  return RunsSize::Of(*Read(id), kMinTime).bytes < static_cast<double>(std::min(budget().room() / 16, kMostBytes));
}

void DiskStore::Inherit(uint8_t id, SortedRuns runs) {
  const MutexLock lock(mutex_);
  TableOf(id).runs->Inherit(std::move(runs));
  Remeasure();
}

void DiskStore::Drop(uint8_t id) {
  AwaitWrites();
  const MutexLock lock(mutex_);
  tables_.erase(id);
  Remeasure();
}

void DiskStore::Convert(uint8_t id, Conversion::Function convert) {
  AwaitWrites();
  MutexLock lock(mutex_);
  are_merges_held_ = true;
  progressed_.wait(lock, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !is_merging_; });
  TableOf(id).runs->Convert(std::make_shared<Conversion>(std::move(convert)));
}

void DiskStore::ResumeMerges() {
  if (!are_merges_held_ || !are_merges_held_.exchange(false)) return;
  const MutexLock lock(mutex_);
  StartMerging();
}

Status DiskStore::AwaitConversions(std::shared_ptr<const SortedRuns>& runs) {
  if (std::ranges::none_of(*runs, &SortedRun::awaits_conversion)) return OkStatus();
  ResumeMerges();
  SortedRuns converted = *runs;
  MutexLock lock(mutex_);
  const bool is_over = progressed_.wait(lock, CancelToken(), [&] {
    std::ranges::for_each(converted, &SortedRun::TakeRewrittenFiles);
    return has_failed_ || std::ranges::none_of(converted, &SortedRun::awaits_conversion);
  });
  runs = std::make_shared<const SortedRuns>(std::move(converted));
  return is_over ? status_ : CheckCancelled();
}

Status DiskStore::status() const {
  if (!has_failed_) return OkStatus();
  const MutexLock lock(mutex_);
  return status_;
}

void DiskStore::Fail(const Status& status) {
  if (status.ok()) return;
  // An idle task would not notice, and a restart would only meet it again.
  if (absl::IsDataLoss(status)) config_.fail(status);
  const MutexLock lock(mutex_);
  status_.Update(status);
  has_failed_ = true;
  progressed_.notify_all();
}

void DiskStore::Remeasure() {
  double entries = 0;
  double bytes = 0;
  double live_bytes = 0;
  for (const auto& [id, table] : tables_) {
    const RunsSize size = table.runs->size();
    entries += size.live_entries();
    bytes += size.bytes;
    live_bytes += size.live_bytes();
  }
  entries_ = static_cast<uint64_t>(entries);
  bytes_ = static_cast<uint64_t>(bytes);
  live_bytes_ = static_cast<int64_t>(live_bytes);
}

int64_t DiskStore::MergeAllowance() const {
  return std::max({live_bytes_ / 8, written_bytes_ * 8, kLeastMergeBytes}) - merged_bytes_;
}

std::shared_ptr<DiskTable> DiskStore::TableToMerge() {
  if (has_failed_ || are_merges_held_ || closing_.stop_requested()) return nullptr;
  std::shared_ptr<DiskTable> chosen;
  for (const auto& [id, table] : tables_) {
    if (!table.runs->PlanMerge()) continue;
    // One that waits for the network would hold up its lane.
    const bool has_its_turn = MergeAllowance() > 0 && std::ranges::all_of(*table.runs->runs(), &SortedRun::is_local);
    if (!has_its_turn && !table.runs->is_merge_urgent()) continue;
    if (!chosen || table.runs->runs()->size() > chosen->runs()->size()) chosen = table.runs;
  }
  Remeasure();
  return chosen;
}

void DiskStore::StartMerging() {
  if (is_merging_ || !TableToMerge()) return;
  is_merging_ = true;
  Mergers().Post(merge_lane_, [this] { MergeStep(); });
}

// Each step is posted anew, so that the stores of a lane take turns.
void DiskStore::MergeStep() {
  const CancelScope scope(closing_.get_token());
  MutexLock lock(mutex_);
  std::shared_ptr<DiskTable> table = TableToMerge();
  const int64_t file_bytes = std::max({MergeAllowance(), live_bytes_ / 64, kLeastMergeBytes / 2});
  lock.Unlock();
  const StatusOr<uint64_t> merged = table ? UnlessOutOfMemory([&] { return table->MergeStep(file_bytes); }) : 0;
  table.reset();
  if (!IsCancelled()) Fail(merged.status());
  lock.Lock();
  merged_bytes_ += static_cast<int64_t>(merged.value_or(0));
  is_merging_ = false;
  StartMerging();
  progressed_.notify_all();
}

}  // namespace weir
