// How a worker shares out its memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/options/options.h"

namespace weir {

// In bytes. What the three parts leave of the total is for code, connectors, and the rows in hand. State gives way if
// those need more.
struct MemoryBudget {
  static MemoryBudget From(const Options& options);

  // InvalidArgument, naming the options, if the parts exceed the total.
  Status CheckFit() const;

  int64_t total = 0;
  int64_t state = 0;
  // Of the files of state.
  int64_t indexes = 0;
  int64_t network = 0;
  // For what no job is charged with: code, stacks, what C libraries allocate, and gaps in the heap.
  int64_t reserve = 0;
  // What the process may take for a moment. It is a little above the total, unless the system would end it there.
  int64_t peak = 0;
};

// The lowest limit of this process's cgroup and those above it, in version 1 or 2. `root` stands for "/".
std::optional<int64_t> CgroupMemoryLimit(const std::string& root = "");

}  // namespace weir
