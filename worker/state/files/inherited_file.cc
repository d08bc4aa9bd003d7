#include "worker/state/files/inherited_file.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/checkpoint/state_bytes.h"
#include "common/data/buffer.h"
#include "common/storage/local_file_system.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/files/state_transfers.h"

namespace weir {
namespace {

constexpr uint64_t kBlockBytes = uint64_t{32} << 10;
// A request costs more than so many blocks that nobody has asked for.
constexpr size_t kMostBlocksBridged = 4;
// These bound the memory that requests hold.
constexpr size_t kBlocksOnDemand = 16;
constexpr size_t kBlocksInBackground = 128;

size_t BlocksIn(uint64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

Status RestartIfGone(const Status& status) {
  return absl::IsNotFound(status) ? Unavailable("{}", Message(status)) : status;
}

}  // namespace

InheritedFile::InheritedFile(const v1::StateFile& stored, const StateConfig& config, FileSystem& storage)
    : StateFile(fmt::format("{}/{}", config.upload_dir, stored.stored_name()), stored.size(), stored.checksum()),
      storage_(storage),
      requests_(config.transfers->requests),
      cache_(config.cache_dir, config.subtask),
      local_path_(fmt::format("{}/inherited-{}", config.instance_dir, stored.stored_name())) {}

StatusOr<std::shared_ptr<InheritedFile>> InheritedFile::Open(const v1::StateFile& stored, const std::string& cached,
                                                             const StateConfig& config) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const storage, FileSystem::For(config.upload_dir));
  std::shared_ptr<InheritedFile> file(new InheritedFile(stored, config, *storage));
  std::shared_ptr<LocalFile> local;
  Source source = Source::kCache;
  if (config.fetch_delay == 0) {
    if (!cached.empty()) local = LocalFile::Link(cached, file->local_path_, stored.size());
    if (const std::optional<std::string_view> path = LocalPath(file->name()); path && local == nullptr) {
      source = Source::kStoredFile;
      local = config.fetching == Fetching::kInPlace
                  ? LocalFile::Borrow(std::string(*path), stored.size())
                  : LocalFile::Link(std::string(*path), file->local_path_, stored.size());
    }
  }
  if (local == nullptr) {
    WEIR_RETURN_IF_ERROR(file->BeginCopy());
  } else {
    const MutexLock lock(file->mutex_);
    file->local_ = std::move(local);
    file->source_ = source;
  }
  return file;
}

Status InheritedFile::BeginCopy() {
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<LocalFile> copy, LocalFile::Create(local_path_ + ".copy"));
  std::vector<bool> is_missing(BlocksIn(size()), true);
  const MutexLock lock(mutex_);
  had_bad_copy_ = local_ != nullptr;
  local_.swap(copy);
  source_ = Source::kFetched;
  is_missing_ = std::move(is_missing);
  return OkStatus();
}

bool InheritedFile::is_local() const {
  const MutexLock lock(mutex_);
  return is_missing_.empty();
}

Status InheritedFile::Read(std::span<const Range> ranges) {
  for (const Range& range : ranges) {
    if (range.offset > size() || range.into.size() > size() - range.offset) return Damaged("it points beyond its end");
  }
  std::vector<Blocks> requests;
  MutexLock lock(mutex_);
  const std::shared_ptr<LocalFile> local = local_;
  if (!is_missing_.empty()) {
    WEIR_RETURN_IF_ERROR(stored_status_);
    for (const Range& range : ranges) PlanRequests(range.offset, range.into.size(), kBlocksOnDemand, requests);
  }
  lock.Unlock();
  if (!requests.empty()) {
    WEIR_RETURN_IF_ERROR(
        RestartIfGone(requests_.ForEach(requests.size(), [&](size_t i) { return Fetch(requests[i], *local); })));
  }
  Status read = local->Read(ranges);
  if (absl::IsOutOfRange(read)) return Damaged(Message(read));
  // Or the restart would meet the same bad sector.
  if (!read.ok()) cache_.Discard();
  return read;
}

void InheritedFile::PlanRequests(uint64_t offset, uint64_t length, size_t most_blocks,
                                 std::vector<Blocks>& requests) const {
  for (size_t block = offset / kBlockBytes; block < BlocksIn(offset + length); ++block) {
    if (!is_missing_[block]) continue;
    Blocks* last = requests.empty() ? nullptr : &requests.back();
    if (last != nullptr && block >= last->first && block <= last->end + kMostBlocksBridged &&
        block < last->first + most_blocks) {
      last->end = std::max(last->end, block + 1);
    } else {
      requests.push_back({block, block + 1});
    }
  }
}

// Two threads may fetch the same block. They write the same bytes.
Status InheritedFile::Fetch(Blocks blocks, const LocalFile& local) {
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  const uint64_t offset = blocks.first * kBlockBytes;
  Buffer bytes;
  bytes.Resize(std::min(blocks.end * kBlockBytes, size()) - offset);
  const StatusOr<size_t> count = storage_.ReadRange(name(), offset, {bytes.data(), bytes.size()});
  if (absl::IsNotFound(count.status())) return NoteLost(NotFound("the state file '{}' is missing", name()));
  WEIR_RETURN_IF_ERROR(count.status());
  if (*count < bytes.size()) return NoteLost(NotFound("the state file '{}' is cut short of {} bytes", name(), size()));
  WEIR_RETURN_IF_ERROR(local.Write(offset, bytes.view()));
  const MutexLock lock(mutex_);
  if (!is_missing_.empty()) std::fill(is_missing_.begin() + blocks.first, is_missing_.begin() + blocks.end, false);
  return OkStatus();
}

Status InheritedFile::Complete() {
  MutexLock lock(mutex_);
  const std::shared_ptr<LocalFile> local = local_;
  const Source source = source_;
  lock.Unlock();
  if (source == Source::kCache) {
    WEIR_ASSIGN_OR_RETURN(const bool matches, local->Matches(size(), checksum()));
    if (!matches) {
      LogWarning("the worker's copy of the state file '{}' is damaged, so it is fetched again", name());
      cache_.Discard();
      WEIR_RETURN_IF_ERROR(BeginCopy());
      return Complete();
    }
  } else {
    WEIR_RETURN_IF_ERROR(CompleteCopy(*local));
  }
  lock.Lock();
  is_missing_ = {};
  is_checked_ = true;
  return OkStatus();
}

Status InheritedFile::CompleteCopy(const LocalFile& local) {
  uint64_t present_up_to = 0;
  const auto read = [&](uint64_t offset, std::span<char> into) -> Status {
    while (present_up_to < offset + into.size()) {
      const uint64_t length = std::min(kBlocksInBackground * kBlockBytes, size() - present_up_to);
      std::vector<Blocks> missing;
      MutexLock lock(mutex_);
      if (!is_missing_.empty()) PlanRequests(present_up_to, length, kBlocksInBackground, missing);
      lock.Unlock();
      // One request, even over blocks that reads have brought.
      if (!missing.empty()) WEIR_RETURN_IF_ERROR(Fetch({missing.front().first, missing.back().end}, local));
      present_up_to += length;
    }
    return local.Read(std::array{Range{offset, into}});
  };
  const StatusOr<uint64_t> found = ReadChecksummed(size(), read);
  if (!found.ok() && !absl::IsOutOfRange(found.status())) return found.status();
  return found.ok() && *found == checksum() ? OkStatus() : NoteLost(DamagedStateFile(name(), "its checksum is wrong"));
}

Status InheritedFile::NoteLost(Status cause) {
  const MutexLock lock(mutex_);
  stored_status_.Update(RestartIfGone(cause));
  return cause;
}

Status InheritedFile::Damaged(std::string_view what) {
  MutexLock lock(mutex_);
  const std::shared_ptr<LocalFile> local = local_;
  const bool may_differ_from_stored = source_ == Source::kCache || (source_ == Source::kFetched && is_checked_);
  bool copy_is_at_fault = had_bad_copy_;
  lock.Unlock();
  if (may_differ_from_stored && !copy_is_at_fault) {
    WEIR_ASSIGN_OR_RETURN(const bool matches, local->Matches(size(), checksum()));
    copy_is_at_fault = !matches;
  }
  return copy_is_at_fault ? cache_.Distrust(local->path(), what) : NoteLost(DamagedStateFile(name(), what));
}

std::string InheritedFile::CopyToKeep() const {
  const MutexLock lock(mutex_);
  return is_checked_ && source_ != Source::kStoredFile ? local_->path() : "";
}

Status InheritedFile::stored_status() const {
  const MutexLock lock(mutex_);
  return stored_status_;
}

}  // namespace weir
