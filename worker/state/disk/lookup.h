// Looking up many keys in one pass. Sorted, they share pages and summaries, and their reads are in flight together.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "worker/state/disk/keyed_records.h"
#include "worker/state/disk/sorted_run.h"

namespace weir {

// Serves one pass, on the task's thread.
class Lookup {
 public:
  // Gets the number of a key, counted from 0 as they were added, and an entry that lasts for the call.
  using Found = absl::FunctionRef<void(uint32_t, const DiskEntry&)>;

  explicit Lookup(size_t expected_keys) { keys_.Reserve(expected_keys); }

  // Adds the key on disk that is made of all the parts.
  void Add(std::initializer_list<std::string_view> key) {
    const auto index = static_cast<uint32_t>(keys_.all().size());
    Store(keys_.Add(key, sizeof(index)), index);
  }

  // Gives the newest entry of each key that has one, which may be a deletion.
  Status FindEntries(const SortedRuns& runs, Found found);

  // The keys are the starts of the keys of maps. Gives all entries of those maps that are small, the newest first, and
  // so also those that others hide. Replaces `passed_over` with a flag for each, which is set for the others, and for
  // those that would take it far beyond `most_bytes`.
  Status FindSmallMaps(const SortedRuns& runs, uint64_t most_bytes, Found found, std::vector<uint8_t>& passed_over);

  // False if the run surely has no item of the map whose keys begin so.
  static StatusOr<bool> MayHaveMap(const SortedRun& run, std::string_view prefix);

 private:
  std::vector<Probe> SortedProbes();

  KeyedRecords keys_;
};

}  // namespace weir
