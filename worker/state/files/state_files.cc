#include "worker/state/files/state_files.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

#include "common/base/strings.h"
#include "common/checkpoint/state_bytes.h"
#include "worker/state/files/fetcher.h"
#include "worker/state/files/state_transfers.h"
#include "worker/state/files/uploader.h"
#include "worker/state/files/written_file.h"

namespace weir {

StateFiles::StateFiles(StateConfig config)
    : own_transfers_(config.transfers == nullptr ? std::make_unique<StateTransfers>() : nullptr),
      config_(std::move(config)) {
  if (own_transfers_) config_.transfers = own_transfers_.get();
  fetcher_ = std::make_unique<Fetcher>(config_);
  uploader_ = std::make_unique<Uploader>(config_);
}

StateFiles::~StateFiles() {
  uploader_.reset();
  fetcher_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(config_.instance_dir, ignored);
}

StatusOr<std::unique_ptr<NewStateFile>> StateFiles::Create() {
  return CreateStateFile(fmt::format("{}/{}", config_.instance_dir, ++created_), {config_.cache_dir, config_.subtask});
}

StatusOr<std::vector<std::shared_ptr<StateFile>>> StateFiles::Inherit(std::span<const v1::StateFile* const> stored,
                                                                      uint64_t checkpoint) {
  WEIR_ASSIGN_OR_RETURN(std::vector<std::shared_ptr<StateFile>> files, fetcher_->Inherit(stored));
  for (size_t i = 0; i < files.size(); ++i) uploader_->NoteStored(*files[i], *stored[i], checkpoint);
  return files;
}

Status StateFiles::Upload(std::span<const std::shared_ptr<StateFile>> files, uint64_t checkpoint,
                          uint64_t last_completed, v1::SubtaskState& state) {
  return uploader_->Upload(files, checkpoint, last_completed, state);
}

Status StateFiles::Download(const v1::StateFile& file, const std::string& to) const {
  if (!IsPlainName(file.stored_name()))
    return DataLoss("the checkpoint names a state file {}", Quoted(file.stored_name()));
  const std::string from = fmt::format("{}/{}", config_.upload_dir, file.stored_name());
  WEIR_ASSIGN_OR_RETURN(FileSystem* const storage, FileSystem::For(from));
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(to).parent_path(), ignored);
  // The copy need not be durable, so it is not synced.
  std::ofstream out(to, std::ios::binary);
  if (!out) return SystemError(errno, "create", to);
  return ReadStateFile(*storage, from, file, [&](std::string_view bytes) {
    return out.write(bytes.data(), std::ssize(bytes)).flush() ? OkStatus() : SystemError(errno, "write", to);
  });
}

}  // namespace weir
