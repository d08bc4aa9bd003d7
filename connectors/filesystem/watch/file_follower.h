// Reads a known file of a watched table as it grows, and gives only whole records.
#pragma once

#include <memory>

#include "connectors/filesystem/watch/file_discovery.h"

namespace weir {

// It ends once the file is not followed any more, and may be discovered again.
std::unique_ptr<SplitReader> OpenFileFollower(std::shared_ptr<WatchedTable> watched, FollowedFile file,
                                              const ReadRequest& request);

}  // namespace weir
