#include "worker/state/disk/table_file_writer.h"

#include <algorithm>

namespace weir {
namespace {

constexpr size_t kChapterPages = 256;
constexpr size_t kMostChapterBytes = size_t{1} << 20;
constexpr uint32_t kMostSharedByOnePage = 256;

size_t CommonBytes(std::string_view a, std::string_view b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

std::string_view FirstKeyOf(std::string_view page) {
  DiskEntry entry;
  entry.TakeFrom(page);
  return entry.key;
}

}  // namespace

Status TableFileWriter::Add(const DiskEntry& entry) {
  // A large entry gets a page of its own, so that its neighbours are read without it.
  if (open_page_ && entry.value.bytes.size() >= density_.page_bytes) ClosePage();
  if (!open_page_) {
    if (index_.size() == kChapterPages || pending_.size() >= kMostChapterBytes) WEIR_RETURN_IF_ERROR(CloseChapter());
    open_page_ = pending_.size();
    pending_.Extend(kPageHeaderSize);
  }
  entry.AppendTo(pending_);
  last_key_size_ = entry.key.size();
  last_key_start_ = pending_.size() - entry.value.bytes.size() - last_key_size_;
  if (density_.filter_bits > 0) {
    const FilterBits bits = FilterBits::OfTag(entry.key);
    if (filtered_.empty() || filtered_.back().hash != bits.hash) filtered_.push_back(bits);
  }
  ++totals_.entries;
  if (entry.is_deletion) {
    ++totals_.deletions;
  } else {
    totals_.replacements += entry.hides ? 1 : 0;
    totals_.earliest_expiry = std::min(totals_.earliest_expiry, entry.value.expires_at);
    totals_.latest_expiry = std::max(totals_.latest_expiry, entry.value.expires_at);
  }
  if (pending_.size() - *open_page_ >= density_.page_bytes) ClosePage();
  return OkStatus();
}

void TableFileWriter::ClosePage() {
  const size_t start = *std::exchange(open_page_, std::nullopt);
  const uint32_t checksum = PageChecksum(pending_.view().substr(start + kPageHeaderSize));
  char* const trailer = pending_.Extend(kPageTrailerSize);
  const auto size = static_cast<uint32_t>(pending_.size() - start);
  Store(pending_.data() + start, size);
  Store(trailer, checksum);
  Store(trailer + sizeof(checksum), size);
  index_.push_back({.end = static_cast<uint32_t>(pending_.size())});
}

std::string_view TableFileWriter::PageAt(size_t page) const {
  const size_t start = (page == 0 ? 0 : index_[page - 1].end) + kPageHeaderSize;
  return pending_.view().substr(start, index_[page].end - kPageTrailerSize - start);
}

Status TableFileWriter::CloseChapter() {
  const std::string_view first = FirstKeyOf(PageAt(0));
  const std::string_view last = pending_.view().substr(last_key_start_, last_key_size_);
  Chapter chapter;
  chapter.offset = written_;
  chapter.pages = index_.size();
  chapter.shared = CommonBytes(first, last);
  // What is shared stays in memory. For a huge key that is alone in its chapter, that would be all of it.
  if (chapter.pages == 1) chapter.shared = std::min(chapter.shared, kMostSharedByOnePage);
  chapter.summary_offset = summaries_.size();
  chapter.first_digits = chapter.DigitsOf(first);
  chapter.last_digits = chapter.DigitsOf(last);
  chapter.lower = first.substr(
      0, chapters_.empty() ? first.size() : std::max<size_t>(chapter.shared, CommonBytes(first, last_key_) + 1));
  for (size_t page = 0; page < index_.size(); ++page)
    PutFixed(summaries_, IndexLine{chapter.DigitsOf(FirstKeyOf(PageAt(page))), index_[page].end});
  if (density_.filter_bits > 0) AddFilter(chapter);
  PutFixed(summaries_, HashBytes(std::string_view(summaries_).substr(chapter.summary_offset)));
  chapters_.push_back(std::move(chapter));
  last_key_ = last;

  WEIR_RETURN_IF_ERROR(file_->Append(pending_.view()));
  written_ += pending_.size();
  pending_.Clear();
  index_.clear();
  filtered_.clear();
  return OkStatus();
}

void TableFileWriter::AddFilter(Chapter& chapter) {
  if (chapter.filters_whole_keys()) {
    filtered_.clear();
    for (size_t page = 0; page < index_.size(); ++page) {
      DiskEntry entry;
      for (std::string_view rest = PageAt(page); entry.TakeFrom(rest);)
        filtered_.push_back(FilterBits::OfWholeKey(entry.key));
    }
  }
  chapter.filter_words = 1 + static_cast<uint32_t>(static_cast<double>(filtered_.size()) * density_.filter_bits / 64);
  std::vector<uint64_t> words(chapter.filter_words);
  for (const FilterBits bits : filtered_) words[bits.word(words.size())] |= bits.mask();
  summaries_.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t));
}

StatusOr<std::shared_ptr<StateFile>> TableFileWriter::Finish() {
  if (open_page_) ClosePage();
  WEIR_RETURN_IF_ERROR(CloseChapter());
  std::string directory;
  PutFixed(directory, totals_);
  PutFixed(directory, written_);
  PutSized(directory, last_key_);
  for (const Chapter& chapter : chapters_) {
    PutFixed<ChapterShape>(directory, chapter);
    PutSized(directory, chapter.lower);
  }
  std::string& tail = summaries_.append(directory);
  PutFixed(tail, HashBytes(directory));
  PutFixed<uint32_t>(tail, directory.size());
  PutFixed(tail, kTableFileVersion);
  WEIR_RETURN_IF_ERROR(file_->Append(tail));
  return file_->Finish();
}

}  // namespace weir
