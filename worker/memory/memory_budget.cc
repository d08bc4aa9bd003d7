#include "worker/memory/memory_budget.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "common/base/clock.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"

namespace weir {
namespace {

constexpr int64_t kLeastIndexBytes = int64_t{32} << 20;
constexpr int64_t kMostNetworkBytes = int64_t{1} << 30;
constexpr int64_t kProgramBytes = int64_t{24} << 20;

// The machine's memory, or what `ulimit` leaves of it.
int64_t AvailableMemory() {
  auto bytes = static_cast<rlim_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_DATA, RLIMIT_AS}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min(bytes, limit.rlim_cur);
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace

std::optional<int64_t> CgroupMemoryLimit(const std::string& root) {
  std::optional<int64_t> lowest;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    // A container sees its own group at the top, whatever path it is told.
    for (std::string path = line.substr(line.find(':', line.find(':') + 1) + 1);; path.resize(path.rfind('/'))) {
      std::string text;
      std::ifstream(unified ? fmt::format("{}/sys/fs/cgroup{}/memory.max", root, path)
                            : fmt::format("{}/sys/fs/cgroup/memory{}/memory.limit_in_bytes", root, path)) >>
          text;
      if (const std::optional<int64_t> limit = ToInteger(text)) lowest = std::min(*limit, lowest.value_or(*limit));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return lowest;
}

MemoryBudget MemoryBudget::From(const Options& options) {
  const auto chosen = [&](const OptionSpec& option, int64_t otherwise) {
    return options.Has(option) ? options.Integer(option) : otherwise;
  };
  const int64_t available = AvailableMemory();
  const int64_t cgroup = CgroupMemoryLimit().value_or(INT64_MAX);
  // Whoever sets only `state.memory` means state to have it.
  const int64_t unconfined = std::max(available / 2, std::min(chosen(opt::kStateMemory, 0), available / 2) * 2);
  const int64_t total = chosen(opt::kWorkerMemory, cgroup < available ? cgroup : unconfined);
  const int64_t state = chosen(opt::kStateMemory, total / 5 * 2);
  return {.total = total,
          .state = state,
          .indexes = std::max(state / 4, std::min(kLeastIndexBytes, total / 10)),
          .network = chosen(opt::kNetworkMemory, std::min(total / 20 * 3, kMostNetworkBytes)),
          .reserve = std::min(kProgramBytes, total / 4) + (total / 16),
          .peak = std::clamp(cgroup, total, SaturatingAdd(total, total / 5))};
}

Status MemoryBudget::CheckFit() const {
  if (state <= total && network <= total && state + indexes + network <= total) return OkStatus();
  return InvalidArgument(
      "{} ({} MB), the indexes of state ({} MB) and {} ({} MB) exceed {} ({} MB): lower those, or raise this",
      opt::kStateMemory.key, state >> 20, indexes >> 20, opt::kNetworkMemory.key, network >> 20, opt::kWorkerMemory.key,
      total >> 20);
}

}  // namespace weir
