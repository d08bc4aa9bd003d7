#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "worker/state/disk/file_format.h"

namespace weir {

// Neighbouring pages of a file.
struct PageSpan {
  uint64_t offset = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - offset; }
};

// What a key that is looked for stands for: itself, or all the items of the map whose keys begin with it.
enum class KeyMatch : uint8_t { kKey, kMap };

// A view of the index and the filter of one chapter.
class ChapterSummary {
 public:
  // The numbers of two pages, of which the second is not the earlier.
  struct Candidates {
    size_t first = 0;
    size_t last = 0;
  };

  ChapterSummary() = default;
  ChapterSummary(const Chapter& chapter, const char* bytes) : chapter_(&chapter), bytes_(bytes) {}

  const Chapter& chapter() const { return *chapter_; }

  void PrefetchFilter(FilterBits bits) const { __builtin_prefetch(WordOf(bits)); }
  bool MayHave(FilterBits bits) const {
    return chapter_->filter_words == 0 || (Load<uint64_t>(WordOf(bits)) & bits.mask()) == bits.mask();
  }

  void PrefetchIndex(std::string_view key) const {
    const Candidates likely = LikelyPages(chapter_->DigitsOf(key));
    for (const size_t page : {likely.first, (likely.first + likely.last) / 2, likely.last})
      __builtin_prefetch(bytes_ + (page * sizeof(IndexLine)));
  }

  // The pages where the key would lie, or all keys that begin with it.
  Candidates Find(std::string_view key, KeyMatch match) const {
    const size_t last_page = chapter_->pages - 1;
    const std::string_view shared = std::string_view(chapter_->lower).substr(0, chapter_->shared);
    if (match == KeyMatch::kMap && shared.starts_with(key)) return {0, last_page};
    if (!key.starts_with(shared)) return key < shared ? Candidates{0, 0} : Candidates{last_page, last_page};
    const uint32_t least = chapter_->DigitsOf(key);
    const size_t known_digits = key.size() - shared.size();
    const bool is_open_ended = match == KeyMatch::kMap && known_digits < sizeof(least);
    const uint32_t most = is_open_ended ? least | (UINT32_MAX >> (known_digits * 8)) : least;

    Candidates found = LikelyPages(least);
    if (LineAt(found.first).digits >= least) found.first = 0;
    if (LineAt(found.last).digits < least) found.last = last_page;
    for (size_t count = found.last + 1 - found.first; count > 1; count -= count / 2)
      found.first += LineAt(found.first + (count / 2)).digits < least ? count / 2 : 0;
    for (found.last = found.first; found.last < last_page && LineAt(found.last + 1).digits <= most;) ++found.last;
    return found;
  }

  PageSpan SpanOf(Candidates pages) const {
    return {chapter_->offset + (pages.first == 0 ? 0 : LineAt(pages.first - 1).end),
            chapter_->offset + LineAt(pages.last).end};
  }

 private:
  // Hashes are spread evenly, so the digits tell roughly where a key lies.
  Candidates LikelyPages(uint32_t digits) const {
    constexpr size_t kMargin = 8;
    const uint64_t offset =
        std::min(std::max(digits, chapter_->first_digits), chapter_->last_digits) - chapter_->first_digits;
    const size_t page = offset * chapter_->pages / (uint64_t{chapter_->last_digits - chapter_->first_digits} + 1);
    return {page - std::min(page, kMargin), std::min<size_t>(page + kMargin, chapter_->pages - 1)};
  }
  IndexLine LineAt(size_t page) const { return Load<IndexLine>(bytes_ + (page * sizeof(IndexLine))); }
  const char* WordOf(FilterBits bits) const {
    return bytes_ + (chapter_->pages * sizeof(IndexLine)) + (bits.word(chapter_->filter_words) * sizeof(uint64_t));
  }

  const Chapter* chapter_ = nullptr;
  const char* bytes_ = nullptr;
};

}  // namespace weir
