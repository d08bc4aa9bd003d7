#include "worker/state/disk/disk_store.h"

#include <algorithm>

#include "common/base/cancel.h"
#include "common/base/executor.h"

namespace weir {

void DiskStore::Write(const std::shared_ptr<Run>& run) {
  const auto bytes = static_cast<int64_t>(run->allocated_bytes());
  config_.budget->used += bytes;
  ++runs_written_;
  {
    const MutexLock lock(mutex_);
    queued_.push_back(run);
    ++unfinished_writes_;
  }
  config_.writer->Post([this, bytes, queued = run.get()] {
    const Status applied = Apply(*queued);
    const MutexLock lock(mutex_);
    // A run that was not written stays readable until the task learns of the error.
    if (applied.ok()) queued_.pop_front();
    status_.Update(applied);
    config_.budget->used -= bytes;
    --unfinished_writes_;
    written_.notify_all();
  });
}

Status DiskStore::Apply(Run& run) {
  WEIR_RETURN_IF_ERROR(status());
  const CancelScope scope(config_.abandoned);
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  WEIR_ASSIGN_OR_RETURN(Database* const opened, OpenDatabase());
  WEIR_RETURN_IF_ERROR(opened->Write(run));
  Remeasure();
  return OkStatus();
}

void DiskStore::Remeasure() {
  Database* open = database();
  if (open == nullptr) return;
  const Database::Size size = open->Measure();
  entries_ = size.entries;
  bytes_ = size.bytes;
}

void DiskStore::AwaitWrites() {
  MutexLock lock(mutex_);
  written_.wait(lock, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return unfinished_writes_ == 0; });
}

bool DiskStore::has_queued_runs() {
  const MutexLock lock(mutex_);
  return !queued_.empty();
}

Status DiskStore::status() {
  const MutexLock lock(mutex_);
  return status_;
}

Database* DiskStore::database() {
  const MutexLock lock(mutex_);
  return database_.get();
}

StatusOr<Database*> DiskStore::OpenDatabase(std::span<const Database::LiveFile> files) {
  if (Database* open = database()) return open;
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Database> opened, Database::Open(config_.instance_dir, files, &expires_));
  const MutexLock lock(mutex_);
  database_ = std::move(opened);
  return database_.get();
}

// Readers call this before they look at RocksDB, so that a run which moves there meanwhile is not missed.
std::vector<std::shared_ptr<Run>> DiskStore::NewestRunsFirst() {
  const MutexLock lock(mutex_);
  return {queued_.rbegin(), queued_.rend()};
}

Status DiskStore::Get(const ByteRows& keys, const std::function<void(size_t, StoredValue)>& found) {
  const std::vector<std::shared_ptr<Run>> runs = NewestRunsFirst();
  std::vector<std::string_view> rest;
  std::vector<size_t> rest_indexes;
  for (size_t i = 0; i < keys.size(); ++i) {
    const bool queued = std::ranges::any_of(runs, [&](const std::shared_ptr<Run>& run) {
      const std::span<const Run::Change> from = run->From(keys[i]);
      if (from.empty() || from[0].key() != keys[i]) return false;
      if (!from[0].is_deletion()) found(i, from[0].value());
      return true;
    });
    if (queued) continue;
    rest.push_back(keys[i]);
    rest_indexes.push_back(i);
  }
  Database* open = database();
  if (open == nullptr || rest.empty()) return OkStatus();
  return open->Get(rest, [&](size_t i, std::string_view value) { found(rest_indexes[i], StoredValue::Parse(value)); });
}

DiskStore::Scanner DiskStore::NewScanner(bool within_maps) {
  Scanner scanner;
  scanner.runs_ = NewestRunsFirst();
  if (Database* open = database()) scanner.cursor_ = open->NewCursor(within_maps);
  return scanner;
}

Status DiskStore::Scanner::Scan(std::string_view start, std::string_view prefix,
                                const std::function<bool(std::string_view, StoredValue)>& visit) {
  rests_.clear();
  for (const std::shared_ptr<Run>& run : runs_) rests_.push_back(run->From(start));
  if (cursor_) cursor_->Seek(start);
  while (true) {
    const Run::Change* queued = nullptr;
    for (const std::span<const Run::Change> rest : rests_) {
      if (!rest.empty() && (queued == nullptr || rest[0].key() < queued->key())) queued = rest.data();
    }
    const std::string_view stored = cursor_ ? cursor_->key() : "";
    if (queued != nullptr && !stored.empty() && stored < queued->key()) queued = nullptr;
    const std::string_view key = queued != nullptr ? queued->key() : stored;
    if (!key.starts_with(prefix)) break;
    const bool exists = queued == nullptr || !queued->is_deletion();
    if (exists && !visit(key, queued != nullptr ? queued->value() : StoredValue::Parse(cursor_->value()))) break;
    for (std::span<const Run::Change>& rest : rests_) {
      if (!rest.empty() && rest[0].key() == key) rest = rest.subspan(1);
    }
    if (queued == nullptr || stored == key) cursor_->Next();
  }
  return cursor_ ? cursor_->status() : OkStatus();
}

}  // namespace weir
