// What the backends of one deployment share for moving files, so that threads and buffers do not grow with its tasks.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "common/base/mutex.h"
#include "common/base/work_pool.h"

namespace weir {

class InheritedFile;

// Thread-safe.
struct StateTransfers {
  // For what waits on latency more than on bandwidth: blocks that a task needs now, and uploads of small files.
  WorkPool requests{16};
  WorkPool uploads{4};
  WorkPool fetches{4};

  Mutex mutex;
  // By stored name. After a rescale, subtasks that need the same file have one copy of it.
  std::map<std::string, std::weak_ptr<InheritedFile>> inherited ABSL_GUARDED_BY(mutex);
  // How much more the restore may fetch before rows flow.
  uint64_t up_front_bytes ABSL_GUARDED_BY(mutex) = uint64_t{32} << 20;
};

}  // namespace weir
