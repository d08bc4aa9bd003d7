// A file of one table's entries, in order of key. This is a stored format, of little-endian numbers.
//
//   file        pages, summaries, directory, footer
//   page        its size (4), entries, their checksum (4), its size again (4)
//   summary     of one chapter: an IndexLine for each page, the words of a filter, their checksum (8)
//   directory   FileTotals, where the summaries begin (8), the last key, and a Chapter for each 256 pages
//   footer      the directory's checksum (8) and size (4), the version (4)
//
// Pages are small, as a read of one costs little more than its system call. A lookup asks the directory for the
// chapter, its filter whether to go on, and its index for the page.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "worker/state/disk/disk_format.h"

namespace weir {

// Version 1 is RocksDB's.
inline constexpr uint32_t kTableFileVersion = 2;
inline constexpr size_t kPageHeaderSize = 4;
inline constexpr size_t kPageTrailerSize = 8;
inline constexpr size_t kFooterSize = 16;
// Only one with a large entry is much larger.
inline constexpr size_t kLargestUsualPage = size_t{8} << 10;

struct FileTotals {
  uint64_t entries = 0;
  uint64_t deletions = 0;
  // Entries that hide others and are no deletions.
  uint64_t replacements = 0;
  // Of the entries that are no deletions.
  Millis earliest_expiry = kMaxTime;
  Millis latest_expiry = kMinTime;
};

struct IndexLine {
  // Those of the page's first key.
  uint32_t digits = 0;
  // Counted from the start of the chapter.
  uint32_t end = 0;
};

struct ChapterShape {
  uint64_t offset = 0;
  uint32_t pages = 0;
  uint32_t filter_words = 0;
  // How many bytes all its keys have in common.
  uint32_t shared = 0;
  // Counted from the first summary.
  uint32_t summary_offset = 0;
  // Of its first and its last key.
  uint32_t first_digits = 0;
  uint32_t last_digits = 0;

  size_t summary_size() const { return (pages * sizeof(IndexLine)) + ((filter_words + 1) * sizeof(uint64_t)); }
  // The filter holds the tags of the keys, so that it answers for whole maps. Within one map it holds whole keys.
  bool filters_whole_keys() const { return shared >= kTagSize; }
  // The four bytes of a key that follow the shared ones, by which the index finds pages.
  uint32_t DigitsOf(std::string_view key) const { return HeadOf(key, shared) >> 32; }
};

struct Chapter : ChapterShape {
  // The start of its first key: all that is shared, and enough to sort after the chapter before.
  std::string lower;
};

// A Bloom filter with all four bits of a key in one word, so that a test misses the cache once.
struct FilterBits {
  uint64_t hash = 0;

  static FilterBits OfTag(std::string_view key) { return {HashBytes(key.substr(0, kTagSize))}; }
  static FilterBits OfWholeKey(std::string_view key) { return {HashBytes(key)}; }

  size_t word(size_t words) const { return ((hash >> 32) * words) >> 32; }
  uint64_t mask() const { return Bit(0) | Bit(1) | Bit(2) | Bit(3); }
  uint64_t Bit(int which) const { return uint64_t{1} << ((hash >> (which * 6)) & 63); }
};

inline uint32_t PageChecksum(std::string_view entries) { return static_cast<uint32_t>(HashBytes(entries)); }

}  // namespace weir
