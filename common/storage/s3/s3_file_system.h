// S3 as a file system. A directory is the keys that begin with its name and a slash, and
// MakeDirectory writes an empty object under just that, as Hadoop does.
#pragma once

#include <memory>

#include "common/base/options/options.h"
#include "common/storage/file_system.h"

namespace weir {

// The process's own.
FileSystem& S3Files();
// Another, with settings and credentials that it shares with none.
std::shared_ptr<FileSystem> MakeS3Files(const Options& options);

// For all later calls of S3Files(). Files that are open keep the settings that they were opened with.
void ConfigureS3(const Options& options);

}  // namespace weir
