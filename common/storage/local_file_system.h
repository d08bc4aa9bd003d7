// Local disks and shared mounts.
#pragma once

#include <optional>
#include <string_view>

#include "common/storage/file_system.h"

namespace weir {

// Lives as long as the process.
FileSystem& LocalFiles();

// Names the directory whose contents are of no use once this process has ended. Nothing below it waits for the disk.
void SetScratchDirectory(const std::string& path);
// Whether `path` lies below it.
bool IsScratch(const std::string& path);

// Names a directory that is for this user alone, as is all that LocalFiles makes in it. If it exists, it is closed to
// others at once. Does nothing for the URI of another file system.
void KeepPrivate(std::string_view directory);

// The plain path that `path` names, or nothing if it is a URI of another file system or host.
std::optional<std::string_view> LocalPath(std::string_view path);

}  // namespace weir
