#include "worker/state/files/written_file.h"

#include <utility>

#include "common/checkpoint/state_bytes.h"
#include "worker/state/files/local_file.h"

namespace weir {
namespace {

class WrittenFile final : public StateFile {
 public:
  WrittenFile(std::shared_ptr<LocalFile> local, uint64_t size, uint64_t checksum, FileCache cache)
      : StateFile(local->path(), size, checksum), local_(std::move(local)), cache_(std::move(cache)) {}

  bool is_local() const override { return true; }
  Status Read(std::span<const Range> ranges) override {
    Status read = local_->Read(ranges);
    return absl::IsOutOfRange(read) ? Damaged(Message(read)) : read;
  }
  Status Damaged(std::string_view what) override { return cache_.Distrust(name(), what); }
  std::string CopyToKeep() const override { return local_->path(); }

 private:
  const std::shared_ptr<LocalFile> local_;
  const FileCache cache_;
};

class FileWriter final : public NewStateFile {
 public:
  FileWriter(std::shared_ptr<LocalFile> local, FileCache cache) : local_(std::move(local)), cache_(std::move(cache)) {}

  Status Append(std::string_view bytes) override {
    checksum_.Add(bytes);
    return local_->Write(std::exchange(size_, size_ + bytes.size()), bytes);
  }
  StatusOr<std::shared_ptr<StateFile>> Finish() override {
    return std::make_shared<WrittenFile>(std::move(local_), size_, checksum_.value(), std::move(cache_));
  }

 private:
  std::shared_ptr<LocalFile> local_;
  FileCache cache_;
  uint64_t size_ = 0;
  // Taken before the bytes reach the disk, so that an upload notices what the disk has done to them.
  FileChecksum checksum_;
};

}  // namespace

StatusOr<std::unique_ptr<NewStateFile>> CreateStateFile(std::string path, FileCache cache) {
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<LocalFile> local, LocalFile::Create(std::move(path)));
  return std::make_unique<FileWriter>(std::move(local), std::move(cache));
}

}  // namespace weir
