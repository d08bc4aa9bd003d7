// Temporary directories of the client.
#pragma once

#include <string>

#include "common/base/status.h"

namespace weir {

// A new one in TMPDIR, which only this user can enter.
StatusOr<std::string> MakePrivateDirectory();

// With all in it. An empty path does nothing.
void RemoveScratchDirectory(const std::string& path);

}  // namespace weir
