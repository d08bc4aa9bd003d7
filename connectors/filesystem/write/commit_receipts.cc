#include "connectors/filesystem/write/commit_receipts.h"

#include "common/base/bytes.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

constexpr uint8_t kReceiptVersion = 1;

}  // namespace

StatusOr<uint64_t> CommitReceipts::Read(const std::string& name) const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(directory_));
  const std::string path = fmt::format("{}/{}", directory_, name);
  const StatusOr<std::string> bytes = files->ReadAll(path);
  if (absl::IsNotFound(bytes.status())) return 0;
  WEIR_RETURN_IF_ERROR(bytes.status());
  ByteReader reader(*bytes);
  const auto version = reader.Fixed<uint8_t>();
  const auto checkpoint = reader.Fixed<uint64_t>();
  if (version != kReceiptVersion || !reader.ok()) return DataLoss("'{}' is damaged, or of a later release", path);
  return checkpoint;
}

Status CommitReceipts::Write(const std::string& name, uint64_t checkpoint) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(directory_));
  if (!has_directory_) WEIR_RETURN_IF_ERROR(files->MakeDirectory(directory_));
  has_directory_ = true;
  std::string bytes;
  PutFixed(bytes, kReceiptVersion);
  PutFixed(bytes, checkpoint);
  return files->WriteAtomically(fmt::format("{}/{}", directory_, name), bytes);
}

}  // namespace weir
