#include "worker/state/files/uploader.h"

#include <array>
#include <utility>

#include "common/base/cancel.h"
#include "common/base/strings.h"
#include "common/checkpoint/state_bytes.h"
#include "common/storage/local_file_system.h"
#include "worker/state/files/local_file.h"
#include "worker/state/files/state_transfers.h"

namespace weir {
namespace {

constexpr uint64_t kSmallFileBytes = uint64_t{512} << 10;

}  // namespace

void Uploader::NoteStored(const StateFile& file, const v1::StateFile& stored, uint64_t checkpoint) {
  latest_names_.push_back(stored.stored_name());
  latest_checkpoint_ = checkpoint;
  const MutexLock lock(mutex_);
  transfers_[file.name()] = std::make_shared<Transfer>(Transfer{.stored = stored});
}

Status Uploader::Upload(std::span<const std::shared_ptr<StateFile>> files, uint64_t checkpoint, uint64_t last_completed,
                        v1::SubtaskState& state) {
  for (const std::shared_ptr<StateFile>& file : files) {
    if (Status lost = file->stored_status(); !lost.ok()) {
      config_.fail(lost);
      return lost;
    }
  }
  MutexLock lock(mutex_);
  ForgetAllBut(files);
  awaited_by_ = checkpoint;
  const Status awaited = AwaitStored({files.begin(), files.end()}, lock);
  awaited_by_.reset();
  WEIR_RETURN_IF_ERROR(awaited);
  FileCache::Files copies;
  for (const std::shared_ptr<StateFile>& file : files) {
    const v1::StateFile& stored = *transfers_.at(file->name())->stored;
    *state.add_files() = stored;
    if (copies.emplace(stored.stored_name(), file->CopyToKeep()).second && StoredFor(stored) == checkpoint)
      state.set_uploaded_bytes(state.uploaded_bytes() + stored.size());
  }
  lock.Unlock();
  UpdateCache(std::move(copies), checkpoint, last_completed);
  return OkStatus();
}

void Uploader::ForgetAllBut(std::span<const std::shared_ptr<StateFile>> files) {
  Transfers wanted;
  for (const std::shared_ptr<StateFile>& file : files) {
    wanted.insert(transfers_.extract(file->name()));
    if (std::shared_ptr<Transfer>& transfer = wanted[file->name()]; !transfer) transfer = std::make_shared<Transfer>();
  }
  for (const auto& [name, transfer] : transfers_) transfer->unwanted.request_stop();
  transfers_ = std::move(wanted);
}

Status Uploader::AwaitStored(std::vector<std::shared_ptr<StateFile>> files, MutexLock& lock) {
  StateTransfers& pools = *config_.transfers;
  while (true) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    std::vector<std::shared_ptr<StateFile>> unstored;
    for (std::shared_ptr<StateFile>& file : files) {
      const std::shared_ptr<Transfer>& transfer = transfers_.at(file->name());
      if (transfer->stored) continue;
      if (!transfer->failure.ok() && transfer->failed_for == awaited_by_) return transfer->failure;
      if (!std::exchange(transfer->is_posted, true)) {
        work_.Post(file->size() <= kSmallFileBytes && file->is_local() ? pools.requests : pools.uploads,
                   [this, file, transfer] { Run(*file, *transfer); });
      }
      unstored.push_back(std::move(file));
    }
    if (unstored.empty()) return OkStatus();
    files = std::move(unstored);
    const uint64_t seen = tries_ended_;
    changed_.wait(lock, CancelToken(), [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return tries_ended_ != seen; });
  }
}

void Uploader::Run(StateFile& file, Transfer& transfer) {
  const std::stop_callback on_stop(CancelToken(), [&] { transfer.unwanted.request_stop(); });
  const CancelScope scope(transfer.unwanted.get_token());
  MutexLock lock(mutex_);
  if (const std::optional<uint64_t> checkpoint = awaited_by_) {
    lock.Unlock();
    v1::StateFile stored;
    stored.set_stored_name(fmt::format("{}-{}", *checkpoint, RandomHex(16)));
    stored.set_size(file.size());
    stored.set_checksum(file.checksum());
    const Status status = Store(file, fmt::format("{}/{}", config_.upload_dir, stored.stored_name()));
    lock.Lock();
    if (status.ok()) transfer.stored = std::move(stored);
    transfer.failure = status;
    transfer.failed_for = *checkpoint;
  }
  transfer.is_posted = false;
  ++tries_ended_;
  changed_.notify_all();
}

Status Uploader::Store(StateFile& file, const std::string& to) const {
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  WEIR_ASSIGN_OR_RETURN(FileSystem* const storage, FileSystem::For(to));
  // Any other checkpoint gets a copy, which no harm to the worker's file can reach.
  if (IsScratch(to) && storage->Share(file.CopyToKeep(), to).ok()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> out, storage->Create(to));
  Status unreadable;
  const auto read = [&](uint64_t offset, std::span<char> into) {
    return unreadable = file.Read(std::array{StateFile::Range{offset, into}});
  };
  const StatusOr<uint64_t> checksum =
      ReadChecksummed(file.size(), read, [&](std::string_view bytes) { return out->Append(bytes); });
  if (checksum.ok() && *checksum != file.checksum()) unreadable = file.Damaged("its checksum is wrong");
  // No later checkpoint would fare better.
  if (!unreadable.ok() && !IsCancelled()) config_.fail(unreadable);
  Status stored = checksum.ok() ? unreadable : checksum.status();
  if (stored.ok()) stored = out->Close();
  // The copy would push the files that are being read out of the cache.
  if (const auto local = LocalPath(to); local && file.size() > kSmallFileBytes) DropFromPageCache(std::string(*local));
  // On a full disk, the part would keep the next try from fitting.
  if (!stored.ok()) storage->Remove(to).IgnoreError();
  return stored;
}

void Uploader::UpdateCache(FileCache::Files files, uint64_t checkpoint, uint64_t last_completed) {
  if (latest_checkpoint_ <= last_completed) completed_names_ = std::move(latest_names_);
  latest_checkpoint_ = checkpoint;
  latest_names_.clear();
  for (const auto& [name, path] : files) latest_names_.push_back(name);
  for (const std::string& name : completed_names_) files.try_emplace(name);
  cache_.Keep(files);
}

}  // namespace weir
