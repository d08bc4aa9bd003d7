// Files as one session sees them, in a process that may plan for many.
#pragma once

#include <memory>
#include <string_view>

#include "common/base/options/options.h"
#include "common/storage/file_system.h"

namespace weir {

// As FileSystem::For, but under the `s3.*` options of `session` in place of the process's, which it leaves alone.
StatusOr<std::shared_ptr<FileSystem>> SessionFilesFor(std::string_view path, const Options& session);

}  // namespace weir
