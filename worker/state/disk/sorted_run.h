// A table on disk is a stack of runs, each of which hides what older ones have under the same key.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/key_groups.h"
#include "worker/state/disk/conversion.h"
#include "worker/state/disk/table_file.h"

namespace weir {

// The part of a file that counts. So subtasks share files after a rescale, and a merge gives up its input by and by.
struct Segment {
  Segment(std::shared_ptr<TableFile> whole, TableKind kind, KeyGroupRange own);

  void DropBefore(std::string_view key);
  bool empty() const { return from >= until; }
  // Roughly how much of the file it is.
  double share() const { return file->ShareOf(from, until); }

  std::shared_ptr<TableFile> file;
  // For timers, whose keys do not begin with their group, the keys below are not enough to leave out the others.
  KeyGroupRange groups;
  // Its keys are at least the first, and less than the second.
  std::string from;
  std::string until;
  // Null unless its values are still those from before a migration.
  std::shared_ptr<PendingConversions> conversions;
};

struct SortedRun {
  void DropBefore(std::string_view key);
  bool is_local() const;
  bool awaits_conversion() const;
  // Takes the rewritten files of those segments whose conversions are done.
  void TakeRewrittenFiles();
  // Those that may have keys from this one on.
  std::span<const Segment> From(std::string_view key) const;

  // In order of key, and with none in common.
  std::vector<Segment> segments;
  // If not 0, the merge that is under way, and that it feeds or, if `is_product`, comes out of.
  uint64_t merge = 0;
  bool is_product = false;
};

// The newest first.
using SortedRuns = std::vector<SortedRun>;

// Estimates, from the totals of the files.
struct RunsSize {
  static RunsSize Of(std::span<const SortedRun> runs, Millis now);

  double bytes = 0;
  double entries = 0;
  // Entries that are hidden, or are deletions.
  double outdated = 0;
  double expired = 0;
  // Entries of the files that lie outside the segments.
  double unused = 0;

  double live_entries() const { return std::max(0.0, entries - outdated - expired); }
  double live_bytes() const { return entries == 0 ? 0 : bytes * live_entries() / entries; }
};

}  // namespace weir
