#include "worker/state/disk/merge_policy.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace weir {
namespace {

// So many runs of one tier become one of the next. An entry is thus written again once for each eightfold growth.
constexpr size_t kFanIn = 8;
constexpr double kFirstTierBytes = 32 << 10;

int TierOf(const SortedRun& run) {
  const double bytes = RunsSize::Of({&run, 1}, kMinTime).bytes;
  return static_cast<int>(std::log(std::max(1.0, bytes / kFirstTierBytes)) / std::log(kFanIn));
}

}  // namespace

size_t RunsToMerge(std::span<const SortedRun> runs, Millis now) {
  constexpr double kLeastLiveShare = 0.4;
  const auto is_taken = [](const SortedRun& run) { return run.merge != 0 || run.awaits_conversion(); };
  const size_t free = std::ranges::find_if(runs, is_taken) - runs.begin();
  if (free == runs.size()) {
    const RunsSize size = RunsSize::Of(runs, now);
    if (size.live_entries() < (size.entries + size.unused) * kLeastLiveShare) return runs.size();
  }
  // The longest stretch with enough runs of its highest tier. It takes along the smaller ones that lie among them.
  size_t chosen = 0;
  size_t of_highest_tier = 0;
  int highest_tier = 0;
  for (size_t i = 0; i < free; ++i) {
    const int tier = TierOf(runs[i]);
    if (tier > highest_tier) of_highest_tier = 0;
    highest_tier = std::max(highest_tier, tier);
    of_highest_tier += tier == highest_tier ? 1 : 0;
    if (of_highest_tier >= kFanIn || (chosen == 0 && i + 1 >= 4 * kFanIn)) chosen = i + 1;
  }
  return chosen;
}

bool IsMergeUrgent(std::span<const SortedRun> runs, Millis now) {
  constexpr double kMostOutdatedShare = 0.75;
  const RunsSize size = RunsSize::Of(runs, now);
  return runs.size() > 5 * kFanIn || size.outdated > size.entries * kMostOutdatedShare ||
         std::ranges::any_of(runs, &SortedRun::awaits_conversion);
}

FileDensity DensityFor(TableKind kind, double share, const StateBudget& budget) {
  constexpr double kSmallestPage = 1 << 10;
  constexpr double kFewestBits = 3;
  constexpr double kMostBits = 14;
  // Timers are only ever read in order.
  if (kind == TableKind::kTimers) return {.page_bytes = kLargestUsualPage};
  // The rest is left for the state to grow, as files keep the density that they were written with.
  const double room = (0.7 * static_cast<double>(budget.most_for_indexes())) + 1;
  const double index_times_page = static_cast<double>(budget.disk_bytes) * sizeof(IndexLine);
  const double page = std::clamp<double>(index_times_page / (room / 3), kSmallestPage, kLargestUsualPage);
  const double mean_bits = (room - (index_times_page / page)) * 8 / static_cast<double>(budget.disk_entries + 1);
  // A false hit costs one read in any run, and the bits that prevent it cost less in a small one.
  const double bits = mean_bits - 2 - (1.5 * std::log2(share));
  return {static_cast<size_t>(page), std::clamp(bits, kFewestBits, kMostBits)};
}

}  // namespace weir
