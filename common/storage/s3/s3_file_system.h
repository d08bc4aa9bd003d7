// S3 as a file system. A directory is the keys that begin with its name and a slash, and
// MakeDirectory writes an empty object under just that, as Hadoop does.
#pragma once

#include "common/base/options.h"
#include "common/storage/file_system.h"

namespace weir {

FileSystem& S3Files();

// For all later calls. Files that are open keep the settings that they were opened with.
void ConfigureS3(const Options& options);

}  // namespace weir
