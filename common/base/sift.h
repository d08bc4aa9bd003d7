// Finds the few items that make work on many at once fail.
#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstddef>

#include "common/base/cancel.h"
#include "common/base/status.h"

namespace weir {

// For `count` items that have failed together. Gives them to `work` again in runs, in order, which shrink after a
// failure and grow after a success. An item that fails alone goes to `refuse`. An error of `refuse`, or one of `work`
// that is not an item's fault, ends it. REQUIRES: a run that fails has no effect.
inline Status Sift(size_t count, absl::FunctionRef<Status(size_t first, size_t size)> work,
                   absl::FunctionRef<bool(const Status&)> is_fault_of_item,
                   absl::FunctionRef<Status(size_t item, const Status& error)> refuse) {
  // The items before this are known to hold one that fails.
  size_t suspects_end = count;
  size_t run = 1;
  for (size_t first = 0; first < count;) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    const size_t size = first < suspects_end ? (suspects_end - first + 1) / 2 : std::min(run, count - first);
    Status done = work(first, size);
    if (done.ok()) {
      first += size;
      run = std::min(2 * run, count);
    } else if (!is_fault_of_item(done)) {
      return done;
    } else if (size > 1) {
      suspects_end = first + size;
    } else {
      WEIR_RETURN_IF_ERROR(refuse(first++, done));
      suspects_end = 0;
      run = 1;
    }
  }
  return OkStatus();
}

}  // namespace weir
