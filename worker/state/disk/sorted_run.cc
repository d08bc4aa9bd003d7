#include "worker/state/disk/sorted_run.h"

#include <algorithm>

namespace weir {
namespace {

// As if the expiries were spread evenly.
double ExpiredShare(const FileTotals& totals, Millis now) {
  if (now >= totals.latest_expiry) return 1;
  if (now < totals.earliest_expiry) return 0;
  const auto earliest = static_cast<double>(totals.earliest_expiry);
  return (static_cast<double>(now) - earliest) / (static_cast<double>(totals.latest_expiry) - earliest + 1);
}

}  // namespace

Segment::Segment(std::shared_ptr<TableFile> whole, TableKind kind, KeyGroupRange own)
    : file(std::move(whole)), groups(own), from(file->first_key()), until(file->last_key() + '\0') {
  if (kind == TableKind::kTimers) return;
  DropBefore(KeyPrefix::OfGroup(groups.first).view());
  if (groups.end <= GroupOf(kind, file->last_key())) until = KeyPrefix::OfGroup(groups.end).view();
}

void Segment::DropBefore(std::string_view key) {
  if (from < key) from = key;
}

void SortedRun::DropBefore(std::string_view key) {
  for (Segment& segment : segments) segment.DropBefore(key);
  std::erase_if(segments, [](const Segment& segment) { return segment.empty(); });
}

bool SortedRun::is_local() const {
  return std::ranges::all_of(segments, [](const Segment& segment) { return segment.file->bytes()->is_local(); });
}

bool SortedRun::awaits_conversion() const {
  return std::ranges::any_of(segments, [](const Segment& segment) { return segment.conversions != nullptr; });
}

void SortedRun::TakeRewrittenFiles() {
  for (Segment& segment : segments) {
    if (!segment.conversions || !segment.conversions->is_done) continue;
    segment.file = std::exchange(segment.conversions, nullptr)->rewritten;
    if (!segment.file) continue;
    segment.from = segment.file->first_key();
    segment.until = segment.file->last_key() + '\0';
  }
  std::erase_if(segments, [](const Segment& segment) { return !segment.file; });
}

std::span<const Segment> SortedRun::From(std::string_view key) const {
  return {std::ranges::partition_point(segments, [&](const Segment& segment) { return segment.until <= key; }),
          segments.end()};
}

RunsSize RunsSize::Of(std::span<const SortedRun> runs, Millis now) {
  RunsSize size;
  for (const SortedRun& run : runs) {
    for (const Segment& segment : run.segments) {
      const FileTotals& totals = segment.file->totals();
      const double share = segment.share();
      const auto part_of = [&](uint64_t whole) { return share * static_cast<double>(whole); };
      size.bytes += part_of(segment.file->bytes()->size());
      size.entries += part_of(totals.entries);
      size.outdated += part_of(totals.replacements + (2 * totals.deletions));
      size.expired += part_of(totals.entries - totals.deletions - totals.replacements) * ExpiredShare(totals, now);
      size.unused += static_cast<double>(totals.entries) - part_of(totals.entries);
    }
  }
  return size;
}

}  // namespace weir
