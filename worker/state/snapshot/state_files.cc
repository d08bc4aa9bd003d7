#include "worker/state/snapshot/state_files.h"

#include <xxhash.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "common/base/cancel.h"
#include "common/base/strings.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

// Hands the first `size` bytes of a file to `consume`, a block at a time, and gives their checksum.
StatusOr<uint64_t> ReadChecksummed(const std::string& path, uint64_t size,
                                   const std::function<Status(std::string_view)>& consume) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(path));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, files->OpenForRead(path));
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  Buffer block;
  for (uint64_t offset = 0; offset < size; offset += block.size()) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    block.Resize(std::min<uint64_t>(size - offset, uint64_t{512} << 10));
    WEIR_ASSIGN_OR_RETURN(const size_t count, file->ReadAt(offset, {block.data(), block.size()}));
    if (count < block.size())
      return DataLoss("state file '{}' is cut short: {} of {} bytes", path, offset + count, size);
    XXH3_64bits_update(hash.get(), block.data(), count);
    WEIR_RETURN_IF_ERROR(consume(block.view()));
  }
  return XXH3_64bits_digest(hash.get());
}

bool IsPlainName(std::string_view name) {
  return !name.empty() && name[0] != '.' && name.find('/') == std::string::npos;
}

// The cache only saves time, so nothing fails for want of it.
bool TryLink(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::create_directories(to.parent_path(), error);
  fs::create_hard_link(from, to, error);
  return !error;
}

}  // namespace

std::string StateFiles::CacheDir(uint32_t subtask) const { return fmt::format("{}/{}", config_.cache_dir, subtask); }

Status StateFiles::Upload(std::span<const Database::LiveFile> files, uint64_t checkpoint, uint64_t last_completed,
                          v1::SubtaskState& state) {
  std::erase_if(checkpoints_, [&](const auto& entry) { return entry.first != last_completed; });
  const FileSet& shared = checkpoints_[last_completed];
  FileSet& current = checkpoints_[checkpoint];
  for (const Database::LiveFile& file : files) {
    // A manifest only grows, so one of the same size is the same.
    const auto known = shared.find(file.name);
    if (known != shared.end() && known->second.size() == file.size) {
      current[file.name] = known->second;
    } else {
      WEIR_ASSIGN_OR_RETURN(current[file.name], UploadFile(file, checkpoint));
      state.set_uploaded_bytes(state.uploaded_bytes() + file.size);
    }
    *state.add_files() = current[file.name];
  }
  PruneCache();
  return OkStatus();
}

StatusOr<v1::StateFile> StateFiles::UploadFile(const Database::LiveFile& file, uint64_t checkpoint) const {
  v1::StateFile stored;
  stored.set_local_name(file.name);
  stored.set_stored_name(fmt::format("{}-{}-{}", checkpoint, RandomHex(16), file.name));
  stored.set_size(file.size);
  const std::string from = fmt::format("{}/{}", config_.instance_dir, file.name);
  const std::string to = fmt::format("{}/{}", config_.upload_dir, stored.stored_name());
  WEIR_ASSIGN_OR_RETURN(FileSystem* const storage, FileSystem::For(to));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> out, storage->Create(to));
  const auto append = [&](std::string_view bytes) { return out->Append(bytes); };
  const StatusOr<uint64_t> checksum = ReadChecksummed(from, file.size, append);
  if (Status written = checksum.ok() ? out->Close() : checksum.status(); !written.ok()) {
    storage->Remove(to).IgnoreError();  // On a full disk, the part would keep the next try from fitting.
    return written;
  }
  stored.set_checksum(*checksum);
  if (file.is_immutable()) TryLink(from, fs::path(CacheDir(config_.subtask)) / stored.stored_name());
  return stored;
}

void StateFiles::PruneCache() const {
  std::set<std::string> needed;
  for (const auto& [id, files] : checkpoints_) {
    for (const auto& [name, file] : files) needed.insert(file.stored_name());
  }
  std::error_code error;
  for (fs::directory_iterator entry(CacheDir(config_.subtask), error); entry != fs::directory_iterator();
       entry.increment(error)) {
    if (!needed.contains(entry->path().filename())) fs::remove(entry->path(), error);
  }
}

StatusOr<std::vector<Database::LiveFile>> StateFiles::Fetch(const v1::SubtaskState& state,
                                                            const std::string& directory) const {
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) return SystemError(error.value(), "make the directory", directory);
  std::vector<Database::LiveFile> files;
  for (const v1::StateFile& file : state.files()) {
    if (!IsPlainName(file.local_name()) || !IsPlainName(file.stored_name())) {
      return DataLoss("the checkpoint names a state file {}", Quoted(file.stored_name()));
    }
    files.push_back({file.local_name(), file.size()});
    const std::string to = fmt::format("{}/{}", directory, file.local_name());
    const std::string cached = fmt::format("{}/{}", CacheDir(state.subtask()), file.stored_name());
    const StatusOr<uint64_t> checksum =
        ReadChecksummed(cached, file.size(), [](std::string_view) { return OkStatus(); });
    if (checksum.ok() && *checksum == file.checksum() && TryLink(cached, to)) continue;
    WEIR_RETURN_IF_ERROR(Download(file, to));
  }
  return files;
}

Status StateFiles::Download(const v1::StateFile& file, const std::string& to) const {
  const std::string from = fmt::format("{}/{}", config_.upload_dir, file.stored_name());
  // The copy need not be durable, so it is not synced.
  std::ofstream out(to, std::ios::binary);
  const auto append = [&](std::string_view bytes) {
    return out.write(bytes.data(), std::ssize(bytes)).flush() ? OkStatus() : SystemError(errno, "write", to);
  };
  const StatusOr<uint64_t> checksum = ReadChecksummed(from, file.size(), append);
  if (absl::IsNotFound(checksum.status())) return DataLoss("{}", Message(checksum.status()));
  WEIR_RETURN_IF_ERROR(checksum.status());
  if (*checksum != file.checksum()) return DataLoss("state file '{}' is damaged: its checksum is wrong", from);
  return OkStatus();
}

void StateFiles::Inherit(const v1::SubtaskState& state, uint64_t checkpoint) {
  for (const v1::StateFile& file : state.files()) {
    if (!Database::LiveFile{file.local_name()}.is_immutable()) continue;
    checkpoints_[checkpoint][file.local_name()] = file;
    TryLink(fs::path(config_.instance_dir) / file.local_name(),
            fs::path(CacheDir(config_.subtask)) / file.stored_name());
  }
}

}  // namespace weir
