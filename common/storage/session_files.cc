#include "common/storage/session_files.h"

#include "common/storage/s3/s3_file_system.h"

namespace weir {

StatusOr<std::shared_ptr<FileSystem>> SessionFilesFor(std::string_view path, const Options& session) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const shared, FileSystem::For(path));
  if (shared == &S3Files()) return MakeS3Files(session);
  // It has no options, and lives as long as the process.
  return std::shared_ptr<FileSystem>(shared, [](FileSystem* /*unowned*/) {});
}

}  // namespace weir
