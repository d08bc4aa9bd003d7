#include "worker/state/disk/lookup.h"

#include <algorithm>

#include "common/base/cancel.h"

namespace weir {
namespace {

using Places = std::vector<TableFile::Place>;

// Calls visit(segment, its probes, their places) for each segment of the run that may have some.
template <typename Visit>
Status LocateIn(const SortedRun& run, std::span<Probe> probes, KeyMatch match, Places& places, const Visit& visit) {
  while (!probes.empty()) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    const std::span<const Segment> segments = run.From(probes[0].key);
    if (segments.empty()) break;
    const auto passed = std::ranges::partition_point(probes, [&](const Probe& p) { return p.key < segments[0].until; });
    // A map may go on in the segments that follow.
    for (const Segment& segment : segments) {
      const auto first = std::partition_point(probes.begin(), passed, [&](const Probe& probe) {
        return probe.key < segment.from && !(match == KeyMatch::kMap && segment.from.starts_with(probe.key));
      });
      if (first == passed) break;
      WEIR_RETURN_IF_ERROR(segment.file->Locate({first, passed}, match, places));
      if (!places.empty()) WEIR_RETURN_IF_ERROR(visit(segment, std::span(first, passed), places));
    }
    probes = {passed, probes.end()};
  }
  return OkStatus();
}

// Passes on what is found in one segment, at once or after converting all of it together.
class Finds {
 public:
  Finds(const Segment& segment, Lookup::Found found) : conversions_(segment.conversions.get()), found_(found) {}

  void Add(uint32_t index, const DiskEntry& entry) {
    if (conversions_ == nullptr) return found_(index, entry);
    indexes_.push_back(index);
    copies_.Add(entry);
  }

  Status Finish() {
    if (indexes_.empty()) return OkStatus();
    WEIR_RETURN_IF_ERROR(conversions_->Apply(copies_.entries, copies_.bytes));
    for (size_t i = 0; i < indexes_.size(); ++i) found_(indexes_[i], copies_.entries[i]);
    return OkStatus();
  }

 private:
  const PendingConversions* conversions_;
  Lookup::Found found_;
  std::vector<uint32_t> indexes_;
  EntryCopies copies_;
};

// What one segment has of the maps that are sought.
struct MapsInSegment {
  const Segment* segment;
  std::span<const Probe> probes;
  Places places;
};

// The first pages of a map cost no more than those of any lookup. What it has beyond them counts against a limit.
void PassOverLargeMaps(std::span<const MapsInSegment> located, uint64_t most_bytes, std::vector<uint8_t>& passed_over) {
  constexpr uint64_t kMostBytesInARun = uint64_t{32} << 10;
  uint64_t bytes = 0;
  for (const MapsInSegment& maps : located) {
    for (const TableFile::Place& place : maps.places) {
      const uint64_t size = place.pages.size();
      const uint64_t excess = size - std::min(size, 3 * maps.segment->file->usual_page_size());
      const bool is_large = size == 0 || size > kMostBytesInARun || bytes + excess > most_bytes;
      bytes += is_large ? 0 : excess;
      if (is_large) passed_over[maps.probes[place.probe].index] = 1;
    }
  }
}

}  // namespace

std::vector<Probe> Lookup::SortedProbes() {
  keys_.Sort();
  std::vector<Probe> probes;
  probes.reserve(keys_.all().size());
  for (const KeyedRecords::Record& record : keys_.all())
    probes.emplace_back(record.key(), Load<uint32_t>(record.payload()));
  return probes;
}

Status Lookup::FindEntries(const SortedRuns& runs, Found found) {
  constexpr uint32_t kFound = UINT32_MAX;
  std::vector<Probe> pending = SortedProbes();
  Places places;
  Buffer scratch;
  for (const SortedRun& run : runs) {
    bool found_any = false;
    const auto read = [&](const Segment& segment, std::span<Probe> probes, const Places& located) {
      Finds finds(segment, found);
      WEIR_RETURN_IF_ERROR(segment.file->Read(located, scratch, [&](const auto& place, std::string_view entries) {
        Probe& probe = probes[place.probe];
        for (DiskEntry entry; probe.index != kFound && entry.TakeFrom(entries);) {
          if (!SameBytes(entry.key, probe.key)) continue;
          finds.Add(std::exchange(probe.index, kFound), entry);
          found_any = true;
        }
      }));
      return finds.Finish();
    };
    WEIR_RETURN_IF_ERROR(LocateIn(run, pending, KeyMatch::kKey, places, read));
    if (found_any) std::erase_if(pending, [](const Probe& probe) { return probe.index == kFound; });
  }
  return OkStatus();
}

Status Lookup::FindSmallMaps(const SortedRuns& runs, uint64_t most_bytes, Found found,
                             std::vector<uint8_t>& passed_over) {
  std::vector<Probe> probes = SortedProbes();
  std::vector<MapsInSegment> located;
  Places places;
  const auto note = [&](const Segment& segment, std::span<const Probe> own, const Places& own_places) {
    located.push_back({&segment, own, own_places});
    return OkStatus();
  };
  for (const SortedRun& run : runs) WEIR_RETURN_IF_ERROR(LocateIn(run, probes, KeyMatch::kMap, places, note));
  passed_over.assign(probes.size(), 0);
  PassOverLargeMaps(located, most_bytes, passed_over);

  Buffer scratch;
  for (MapsInSegment& maps : located) {
    const Segment& segment = *maps.segment;
    Finds finds(segment, found);
    std::erase_if(maps.places, [&](const auto& place) { return passed_over[maps.probes[place.probe].index] != 0; });
    WEIR_RETURN_IF_ERROR(segment.file->Read(maps.places, scratch, [&](const auto& place, std::string_view entries) {
      const Probe& probe = maps.probes[place.probe];
      for (DiskEntry entry; entry.TakeFrom(entries);) {
        if (SameBytes(entry.key.substr(0, probe.key.size()), probe.key) && entry.key >= segment.from)
          finds.Add(probe.index, entry);
      }
    }));
    WEIR_RETURN_IF_ERROR(finds.Finish());
  }
  return OkStatus();
}

StatusOr<bool> Lookup::MayHaveMap(const SortedRun& run, std::string_view prefix) {
  Probe probe(prefix, 0);
  Places places;
  bool may_have = false;
  WEIR_RETURN_IF_ERROR(LocateIn(run, {&probe, 1}, KeyMatch::kMap, places, [&](const auto&... /*where*/) {
    may_have = true;
    return OkStatus();
  }));
  return may_have;
}

}  // namespace weir
