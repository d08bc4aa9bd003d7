#include "worker/memory/memory_budget.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"

namespace weir {
namespace {

constexpr int64_t kLeastRocksDbBytes = int64_t{32} << 20;
constexpr int64_t kMostNetworkBytes = int64_t{1} << 30;

int64_t DefaultTotal() {
  const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const std::optional<int64_t> limit = CgroupMemoryLimit();
  return limit && *limit < machine ? *limit : machine / 2;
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
  const int64_t total = chosen(opt::kWorkerMemory, DefaultTotal());
  const int64_t state = chosen(opt::kStateMemory, total / 5 * 2);
  return {.total = total,
          .state = state,
          .rocksdb = std::max(state / 4, std::min(kLeastRocksDbBytes, total / 10)),
          .network = chosen(opt::kNetworkMemory, std::min(total / 20 * 3, kMostNetworkBytes))};
}

Status MemoryBudget::CheckFit() const {
  if (state <= total && network <= total && state + rocksdb + network <= total) return OkStatus();
  return InvalidArgument(
      "{} ({} MB), RocksDB's share ({} MB) and {} ({} MB) exceed {} ({} MB): lower those, or raise this",
      opt::kStateMemory.key, state >> 20, rocksdb >> 20, opt::kNetworkMemory.key, network >> 20, opt::kWorkerMemory.key,
      total >> 20);
}

}  // namespace weir
