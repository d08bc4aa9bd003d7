#pragma once

#include <cstddef>
#include <functional>

#include "common/base/status.h"

namespace weir {

// Calls `work` with each number below `count`, several at a time on threads of their own, so that one committer takes
// no longer than its writers would. The calls are cancelled with the caller. Waits for all, and gives the first error.
Status ForEachAtOnce(size_t count, const std::function<Status(size_t)>& work);

}  // namespace weir
