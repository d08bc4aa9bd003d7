#include "worker/state/disk/table_file.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace weir {

StatusOr<std::shared_ptr<TableFile>> TableFile::Open(std::shared_ptr<StateFile> file, StateBudget& budget) {
  std::shared_ptr<TableFile> opened(new TableFile(std::move(file), budget));
  WEIR_RETURN_IF_ERROR(opened->ReadDirectory());
  return opened;
}

TableFile::~TableFile() {
  budget_.indexes -= counted_bytes_;
  budget_.disk_entries -= static_cast<int64_t>(totals_.entries);
  budget_.disk_bytes -= static_cast<int64_t>(summaries_offset_);
}

Status TableFile::ReadAt(uint64_t offset, std::span<char> into) const {
  return file_->Read(std::array{StateFile::Range{offset, into}});
}

Status TableFile::ReadDirectory() {
  constexpr uint64_t kUsualTail = uint64_t{16} << 10;
  const uint64_t size = file_->size();
  if (size < kFooterSize) return file_->Damaged("it has no footer");
  std::string tail(std::min(size, kUsualTail), '\0');
  WEIR_RETURN_IF_ERROR(ReadAt(size - tail.size(), tail));
  ByteReader footer(std::string_view(tail).substr(tail.size() - kFooterSize));
  const auto checksum = footer.Fixed<uint64_t>();
  const uint64_t directory_size = footer.Fixed<uint32_t>();
  if (footer.Fixed<uint32_t>() != kTableFileVersion || directory_size + kFooterSize > size)
    return file_->Damaged("its footer is not of a version that this release knows");
  if (directory_size + kFooterSize > tail.size()) {
    tail.resize(directory_size + kFooterSize);
    WEIR_RETURN_IF_ERROR(ReadAt(size - tail.size(), tail));
  }
  ByteReader directory(std::string_view(tail).substr(tail.size() - kFooterSize - directory_size, directory_size));
  if (HashBytes(directory.rest()) != checksum) return file_->Damaged("the checksum of its directory is wrong");

  totals_ = directory.Fixed<FileTotals>();
  summaries_offset_ = directory.Fixed<uint64_t>();
  budget_.disk_entries += static_cast<int64_t>(totals_.entries);
  budget_.disk_bytes += static_cast<int64_t>(summaries_offset_);
  last_key_ = directory.Sized();
  bool fits = true;
  uint64_t pages = 0;
  while (!directory.rest().empty()) {
    const auto shape = directory.Fixed<ChapterShape>();
    const Chapter& chapter = chapters_.emplace_back(Chapter{shape, std::string(directory.Sized())});
    heads_.push_back(HeadOf(chapter.lower));
    fits &= chapter.pages > 0 && chapter.summary_offset == summaries_size_ && chapter.shared <= chapter.lower.size() &&
            chapter.first_digits <= chapter.last_digits;
    pages += chapter.pages;
    summaries_size_ += chapter.summary_size();
    counted_bytes_ += static_cast<int64_t>(sizeof(Chapter) + sizeof(uint64_t) + chapter.lower.size());
  }
  budget_.indexes += counted_bytes_;
  usual_page_size_ = std::min<uint64_t>(summaries_offset_ / std::max<uint64_t>(pages, 1), kLargestUsualPage);
  fits &= summaries_offset_ + summaries_size_ + directory_size + kFooterSize == size;
  return fits && directory.ok() && !chapters_.empty() ? OkStatus() : file_->Damaged("its directory does not fit it");
}

size_t TableFile::ChapterOf(std::string_view key, uint64_t head, size_t at_least) const {
  constexpr size_t kNear = 4;
  const auto starts_by = [&](size_t i) { return heads_[i] != head ? heads_[i] < head : chapters_[i].lower <= key; };
  for (const size_t near_end = at_least + kNear; at_least < near_end; ++at_least) {
    if (at_least + 1 == heads_.size() || !starts_by(at_least + 1)) return at_least;
  }
  const auto later = std::views::iota(at_least + 1, heads_.size());
  return at_least + (std::ranges::partition_point(later, starts_by) - later.begin());
}

double TableFile::ShareOf(std::string_view from, std::string_view until) const {
  const size_t chapters = ChapterOf(until, HeadOf(until)) + 1 - ChapterOf(from, HeadOf(from));
  return static_cast<double>(chapters) / static_cast<double>(chapters_.size());
}

Status TableFile::CheckSummary(const Chapter& chapter, const char* summary) const {
  const size_t size = chapter.summary_size() - sizeof(uint64_t);
  if (HashBytes({summary, size}) == Load<uint64_t>(summary + size)) return OkStatus();
  return file_->Damaged("the checksum of an index is wrong");
}

Status TableFile::HoldSummaries() {
  const auto size = static_cast<int64_t>(summaries_size_);
  if (holds_summaries_ || budget_.indexes + size > budget_.most_for_indexes()) return OkStatus();
  summaries_ = MakePages(summaries_size_);
  auto* const bytes = static_cast<char*>(summaries_.get());
  WEIR_RETURN_IF_ERROR(ReadAt(summaries_offset_, {bytes, summaries_size_}));
  for (const Chapter& chapter : chapters_) WEIR_RETURN_IF_ERROR(CheckSummary(chapter, bytes + chapter.summary_offset));
  counted_bytes_ += size;
  budget_.indexes += size;
  holds_summaries_ = true;
  return OkStatus();
}

ChapterSummary TableFile::HeldSummaryOf(const Chapter& chapter) const {
  return {chapter, static_cast<const char*>(summaries_.get()) + chapter.summary_offset};
}

StatusOr<ChapterSummary> TableFile::SummaryOf(const Chapter& chapter, Buffer& scratch) const {
  if (holds_summaries_) return HeldSummaryOf(chapter);
  scratch.Resize(chapter.summary_size());
  WEIR_RETURN_IF_ERROR(ReadAt(summaries_offset_ + chapter.summary_offset, {scratch.data(), scratch.size()}));
  WEIR_RETURN_IF_ERROR(CheckSummary(chapter, scratch.data()));
  return ChapterSummary(chapter, scratch.data());
}

// Where the digits of many pages are the same, their first keys decide.
StatusOr<PageSpan> TableFile::Search(const ChapterSummary& summary, std::string_view key) const {
  constexpr size_t kFewPages = 4;
  ChapterSummary::Candidates pages = summary.Find(key, KeyMatch::kKey);
  Buffer scratch;
  while (pages.last - pages.first >= kFewPages) {
    const size_t middle = (pages.first + pages.last + 1) / 2;
    bool starts_later = false;
    const std::array place = {Place{.pages = summary.SpanOf({middle, middle})}};
    WEIR_RETURN_IF_ERROR(Read(place, scratch, [&](const Place& /*place*/, std::string_view entries) {
      DiskEntry first;
      starts_later = first.TakeFrom(entries) && first.key > key;
    }));
    pages = starts_later ? ChapterSummary::Candidates{pages.first, middle - 1}
                         : ChapterSummary::Candidates{middle, pages.last};
  }
  return summary.SpanOf(pages);
}

StatusOr<PageSpan> TableFile::PagesAround(std::string_view key) const {
  Buffer scratch;
  WEIR_ASSIGN_OR_RETURN(const ChapterSummary summary, SummaryOf(chapters_[ChapterOf(key, HeadOf(key))], scratch));
  return Search(summary, key);
}

Status TableFile::Locate(std::span<const Probe> probes, KeyMatch match, std::vector<Place>& places) {
  places.clear();
  WEIR_RETURN_IF_ERROR(HoldSummaries());
  Buffer scratch;
  std::array<Sought, 128> round;
  size_t chapter = 0;
  for (uint32_t next = 0; next < probes.size();) {
    chapter = ChapterOf(probes[next].key, probes[next].head, chapter);
    WEIR_ASSIGN_OR_RETURN(ChapterSummary summary, SummaryOf(chapters_[chapter], scratch));
    // A summary that is not held serves all its probes before the next is read.
    for (bool goes_on = true; goes_on;) {
      size_t count = 0;
      for (; count < round.size() && next < probes.size(); ++count, ++next) {
        if (const size_t own = ChapterOf(probes[next].key, probes[next].head, chapter); own != chapter) {
          if (!holds_summaries_) break;
          chapter = own;
          summary = HeldSummaryOf(chapters_[own]);
        }
        summary.PrefetchFilter(probes[next].tag);
        round[count] = {summary, next};
      }
      WEIR_RETURN_IF_ERROR(LocateRound(probes, {round.data(), count}, match, places));
      goes_on = count == round.size();
    }
  }
  return OkStatus();
}

// With a loop for each step, the cache misses of different probes overlap.
Status TableFile::LocateRound(std::span<const Probe> probes, std::span<Sought> round, KeyMatch match,
                              std::vector<Place>& places) const {
  const auto goes_on_in_next = [&](const Chapter& chapter, const Probe& probe) {
    if (match == KeyMatch::kKey || &chapter == &chapters_.back()) return false;
    const size_t next = &chapter + 1 - chapters_.data();
    return (heads_[next] ^ probe.head) >> (64 - (kTagSize * 8)) == 0 && chapters_[next].lower.starts_with(probe.key);
  };
  const auto may_have = [&](const ChapterSummary& summary, const Probe& probe) {
    if (!summary.chapter().filters_whole_keys()) return summary.MayHave(probe.tag);
    if (!summary.chapter().lower.starts_with(probe.key.substr(0, kTagSize))) return false;
    return match == KeyMatch::kMap || summary.MayHave(FilterBits::OfWholeKey(probe.key));
  };
  size_t hits = 0;
  for (const Sought& sought : round) {
    const Probe& probe = probes[sought.probe];
    if (!may_have(sought.summary, probe) && !goes_on_in_next(sought.summary.chapter(), probe)) continue;
    sought.summary.PrefetchIndex(probe.key);
    round[hits++] = sought;
  }
  for (const auto& [summary, number] : round.first(hits)) {
    const Probe& probe = probes[number];
    Place& place = places.emplace_back(Place{number});
    if (match == KeyMatch::kKey) {
      WEIR_ASSIGN_OR_RETURN(place.pages, Search(summary, probe.key));
    } else if (!goes_on_in_next(summary.chapter(), probe)) {
      place.pages = summary.SpanOf(summary.Find(probe.key, match));
    }
  }
  return OkStatus();
}

StatusOr<std::string_view> TableFile::TakePage(std::string_view& pages) const {
  constexpr size_t kFrame = kPageHeaderSize + kPageTrailerSize;
  const size_t size = pages.size() < kFrame ? 0 : Load<uint32_t>(pages.data());
  if (size < kFrame || size > pages.size()) return file_->Damaged("the size of a page is wrong");
  const std::string_view entries = pages.substr(kPageHeaderSize, size - kFrame);
  if (PageChecksum(entries) != Load<uint32_t>(entries.data() + entries.size()))
    return file_->Damaged("the checksum of a page is wrong");
  pages.remove_prefix(size);
  return entries;
}

Status TableFile::Read(std::span<const Place> places, Buffer& scratch,
                       absl::FunctionRef<void(const Place&, std::string_view)> visit) const {
  // Copying this much costs what one more system call does.
  constexpr uint64_t kWidestBridgedGap = uint64_t{4} << 10;
  constexpr uint64_t kRoundBytes = uint64_t{256} << 10;
  std::vector<PageSpan> spans;
  std::vector<StateFile::Range> ranges;
  // Where each place of this round lies in `scratch`.
  std::vector<size_t> starts;
  for (; !places.empty(); places = places.subspan(starts.size())) {
    spans.clear();
    starts.clear();
    uint64_t bytes = 0;
    for (const Place& place : places) {
      if (bytes >= kRoundBytes || (!spans.empty() && place.pages.offset < spans.back().offset)) break;
      if (spans.empty() || place.pages.offset > spans.back().end + kWidestBridgedGap)
        spans.push_back({place.pages.offset, place.pages.offset});
      PageSpan& span = spans.back();
      starts.push_back(bytes - span.size() + (place.pages.offset - span.offset));
      if (place.pages.end > span.end) bytes += place.pages.end - std::exchange(span.end, place.pages.end);
    }
    scratch.Resize(bytes);
    ranges.clear();
    char* to = scratch.data();
    for (const PageSpan& span : spans)
      ranges.push_back({span.offset, {std::exchange(to, to + span.size()), span.size()}});
    WEIR_RETURN_IF_ERROR(file_->Read(ranges));
    for (size_t i = 0; i < starts.size(); ++i) {
      for (std::string_view pages = scratch.view().substr(starts[i], places[i].pages.size()); !pages.empty();) {
        WEIR_ASSIGN_OR_RETURN(const std::string_view entries, TakePage(pages));
        visit(places[i], entries);
      }
    }
  }
  return OkStatus();
}

}  // namespace weir
