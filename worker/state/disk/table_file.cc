#include "worker/state/disk/table_file.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace weir {

// The index and the filter of one chapter.
class TableFile::Summary {
 public:
  // The numbers of two pages, of which the second is not the earlier.
  struct Candidates {
    size_t first = 0;
    size_t last = 0;
  };

  Summary(const Chapter& chapter, const char* bytes) : chapter_(chapter), bytes_(bytes) {}

  void Prefetch(FilterBits bits) const { __builtin_prefetch(WordOf(bits)); }
  bool MayHave(FilterBits bits) const {
    return chapter_.filter_words == 0 || (Load<uint64_t>(WordOf(bits)) & bits.mask()) == bits.mask();
  }

  // The pages where the key would lie, or under kMap all keys that begin with it.
  Candidates Find(std::string_view key, Match match) const {
    const size_t last_page = chapter_.pages - 1;
    const std::string_view shared = std::string_view(chapter_.lower).substr(0, chapter_.shared);
    if (match == Match::kMap && shared.starts_with(key)) return {0, last_page};
    if (!key.starts_with(shared)) return key < shared ? Candidates{0, 0} : Candidates{last_page, last_page};
    const uint32_t least = chapter_.DigitsOf(key);
    const size_t known_digits = key.size() - shared.size();
    const bool is_open_ended = match == Match::kMap && known_digits < sizeof(least);
    const uint32_t most = is_open_ended ? least | (UINT32_MAX >> (known_digits * 8)) : least;
    Candidates found;
    for (size_t count = chapter_.pages; count > 1; count -= count / 2)
      found.first += LineAt(found.first + (count / 2)).digits < least ? count / 2 : 0;
    for (found.last = found.first; found.last < last_page && LineAt(found.last + 1).digits <= most;) ++found.last;
    return found;
  }

  PageSpan SpanOf(Candidates pages) const {
    return {chapter_.offset + (pages.first == 0 ? 0 : LineAt(pages.first - 1).end),
            chapter_.offset + LineAt(pages.last).end};
  }

 private:
  IndexLine LineAt(size_t page) const { return Load<IndexLine>(bytes_ + (page * sizeof(IndexLine))); }
  const char* WordOf(FilterBits bits) const {
    return bytes_ + (chapter_.pages * sizeof(IndexLine)) + (bits.word(chapter_.filter_words) * sizeof(uint64_t));
  }

  const Chapter& chapter_;
  const char* bytes_;
};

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
    fits &= chapter.pages > 0 && chapter.summary_offset == summaries_size_ && chapter.shared <= chapter.lower.size();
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
  const auto starts_by = [&](size_t i) { return heads_[i] != head ? heads_[i] < head : chapters_[i].lower <= key; };
  const auto later = std::views::iota(at_least + 1, chapters_.size());
  if (later.empty() || !starts_by(at_least + 1)) return at_least;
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

StatusOr<TableFile::Summary> TableFile::SummaryOf(const Chapter& chapter, Buffer& scratch) const {
  if (holds_summaries_) return Summary(chapter, static_cast<const char*>(summaries_.get()) + chapter.summary_offset);
  scratch.Resize(chapter.summary_size());
  WEIR_RETURN_IF_ERROR(ReadAt(summaries_offset_ + chapter.summary_offset, {scratch.data(), scratch.size()}));
  WEIR_RETURN_IF_ERROR(CheckSummary(chapter, scratch.data()));
  return Summary(chapter, scratch.data());
}

// Where the digits of many pages are the same, their first keys decide.
StatusOr<PageSpan> TableFile::Search(const Summary& summary, std::string_view key) const {
  constexpr size_t kFewPages = 4;
  Summary::Candidates pages = summary.Find(key, Match::kKey);
  Buffer scratch;
  while (pages.last - pages.first >= kFewPages) {
    const size_t middle = (pages.first + pages.last + 1) / 2;
    bool starts_later = false;
    const std::array place = {Place{.pages = summary.SpanOf({middle, middle})}};
    WEIR_RETURN_IF_ERROR(Read(place, scratch, [&](const Place& /*place*/, std::string_view entries) {
      DiskEntry first;
      starts_later = first.TakeFrom(entries) && first.key > key;
    }));
    pages = starts_later ? Summary::Candidates{pages.first, middle - 1} : Summary::Candidates{middle, pages.last};
  }
  return summary.SpanOf(pages);
}

StatusOr<PageSpan> TableFile::PagesAround(std::string_view key) const {
  Buffer scratch;
  WEIR_ASSIGN_OR_RETURN(const Summary summary, SummaryOf(chapters_[ChapterOf(key, HeadOf(key))], scratch));
  return Search(summary, key);
}

Status TableFile::Locate(std::span<const Probe> probes, Match match, std::vector<Place>& places) {
  places.clear();
  WEIR_RETURN_IF_ERROR(HoldSummaries());
  Buffer scratch;
  size_t chapter = 0;
  for (size_t first = 0, end = 0; first < probes.size(); first = end) {
    chapter = ChapterOf(probes[first].key, probes[first].head, chapter);
    const bool is_last = chapter + 1 == chapters_.size();
    for (end = is_last ? probes.size() : first + 1; end < probes.size(); ++end) {
      const uint64_t next = heads_[chapter + 1];
      if (probes[end].head != next ? probes[end].head > next : probes[end].key >= chapters_[chapter + 1].lower) break;
    }
    WEIR_RETURN_IF_ERROR(LocateInChapter(chapter, probes.first(end), first, match, scratch, places));
  }
  return OkStatus();
}

Status TableFile::LocateInChapter(size_t number, std::span<const Probe> probes, size_t first, Match match,
                                  Buffer& scratch, std::vector<Place>& places) const {
  const Chapter& chapter = chapters_[number];
  const std::string_view next = number + 1 < chapters_.size() ? chapters_[number + 1].lower : std::string_view();
  WEIR_ASSIGN_OR_RETURN(const Summary summary, SummaryOf(chapter, scratch));
  for (const Probe& probe : probes.subspan(first)) summary.Prefetch(probe.tag);
  const auto may_have = [&](const Probe& probe) {
    if (!chapter.filters_whole_keys()) return summary.MayHave(probe.tag);
    if (!chapter.lower.starts_with(probe.key.substr(0, kTagSize))) return false;
    return match == Match::kMap || summary.MayHave(FilterBits::OfWholeKey(probe.key));
  };
  for (auto i = static_cast<uint32_t>(first); i < probes.size(); ++i) {
    const Probe& probe = probes[i];
    if (match == Match::kMap && next.starts_with(probe.key)) {
      places.push_back({i});
    } else if (!may_have(probe)) {
      continue;
    } else if (match == Match::kMap) {
      places.push_back({i, summary.SpanOf(summary.Find(probe.key, match))});
    } else {
      WEIR_ASSIGN_OR_RETURN(const PageSpan pages, Search(summary, probe.key));
      places.push_back({i, pages});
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
