// State files that this attempt writes.
#pragma once

#include <memory>
#include <string>

#include "worker/state/files/file_cache.h"
#include "worker/state/files/state_file.h"

namespace weir {

// `cache` is discarded if the file proves to be damaged.
StatusOr<std::unique_ptr<NewStateFile>> CreateStateFile(std::string path, FileCache cache);

}  // namespace weir
