// Each leader keeps the jobs' records in a directory of its own, `<home>/epochs/<epoch>`, so none can
// overwrite another's. It begins with a copy of the newest directory that is whole.
#pragma once

#include <cstdint>
#include <string>

#include "common/storage/file_system.h"

namespace weir {

// 0 if there has been no leader.
StatusOr<uint64_t> HighestStoredEpoch(FileSystem& files, const std::string& home);

// Makes the directory of `epoch`, removes those before it, and gives its path. The first leader inherits
// `<home>/jobs`, as a coordinator without standbys leaves it. DataLoss, naming the file, if a record is damaged.
// REQUIRES: `files` is fenced.
StatusOr<std::string> InheritJobs(FileSystem& files, const std::string& home, uint64_t epoch);

}  // namespace weir
