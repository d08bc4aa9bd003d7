#include "worker/state/disk/keyed_records.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

#include "worker/state/disk/disk_format.h"

namespace weir {

char* KeyedRecords::Add(std::initializer_list<std::string_view> key, size_t payload_size) {
  uint32_t key_size = 0;
  for (const std::string_view part : key) key_size += part.size();
  auto* to = static_cast<char*>(bytes_.AllocateForGood(sizeof(key_size) + key_size + payload_size));
  records_.emplace_back().bytes_ = to;
  Store(to, key_size);
  to += sizeof(key_size);
  for (const std::string_view part : key) to = CopyBytes(part, to);
  return to;
}

// A radix sort in place. Keys have long parts in common, so each level goes straight to the first bits that differ.
void KeyedRecords::SortByDigits(std::span<Record> records) {
  constexpr size_t kFew = 12;
  constexpr int kMostBits = 8;
  if (records.size() <= kFew) {
    std::ranges::sort(records, {}, &Record::digits_);
    return;
  }
  if (std::ranges::is_sorted(records, {}, &Record::digits_)) return;
  uint64_t differing = 0;
  for (const Record& record : records) differing |= record.digits_ ^ records[0].digits_;
  const int bits = std::min<int>(kMostBits, std::bit_width(records.size()));
  const int shift = std::max<int>(0, static_cast<int>(std::bit_width(differing)) - bits);
  const size_t buckets = size_t{1} << bits;
  const auto bucket_of = [&](const Record& record) { return (record.digits_ >> shift) & (buckets - 1); };

  std::array<uint32_t, (1 << kMostBits) + 1> starts = {};
  for (const Record& record : records) ++starts[bucket_of(record) + 1];
  std::partial_sum(starts.begin(), starts.begin() + buckets + 1, starts.begin());
  // Each swap puts one record in its place. Unlike following a cycle, it does not wait for the swap before it.
  auto filled = starts;
  size_t unplaced = records.size();
  while (unplaced > 0) {
    for (size_t bucket = 0; bucket < buckets; ++bucket) {
      for (size_t i = filled[bucket]; i < starts[bucket + 1]; ++i) {
        const size_t place = filled[bucket_of(records[i])]++;
        std::swap(records[i], records[place]);
        --unplaced;
      }
    }
  }
  for (size_t bucket = 0; bucket < buckets; ++bucket) {
    if (const size_t count = starts[bucket + 1] - starts[bucket]; count > 1)
      SortByDigits(records.subspan(starts[bucket], count));
  }
}

void KeyedRecords::LoadDigits(std::span<Record> some, size_t offset) {
  constexpr size_t kAhead = 16;
  for (Record& record : some) {
    // It looks past `some`, as the next ties lie there.
    const size_t index = &record - records_.data();
    records_[std::min(index + kAhead, records_.size() - 1)].Prefetch();
    record.digits_ = HeadOf(record.key(), offset);
  }
}

std::span<KeyedRecords::Record> KeyedRecords::TakeAlike(std::span<Record>& sorted) {
  size_t count = 1;
  while (count < sorted.size() && sorted[count].digits_ == sorted[0].digits_) ++count;
  const std::span<Record> alike = sorted.first(count);
  sorted = sorted.subspan(count);
  return alike;
}

// Sorts by eight bytes at a time, and then those that tie by the next eight. A key is thus read once in each round,
// where comparing whole keys would miss the cache at each comparison.
void KeyedRecords::Sort() {
  constexpr size_t kFewTies = 4;
  std::vector<std::span<Record>> ties = {records_};
  for (size_t offset = 0; !ties.empty(); offset += sizeof(uint64_t)) {
    const auto has_more_digits = [&](const Record& record) { return record.key().size() > offset + sizeof(uint64_t); };
    for (const std::span<Record> tie : ties) LoadDigits(tie, offset);
    std::vector<std::span<Record>> next_ties;
    for (std::span<Record> tie : ties) {
      SortByDigits(tie);
      while (!tie.empty()) {
        const std::span<Record> alike = TakeAlike(tie);
        if (alike.size() == 1) continue;
        if (alike.size() > kFewTies && std::ranges::any_of(alike, has_more_digits)) {
          next_ties.push_back(alike);
        } else {
          std::ranges::sort(alike, {}, &Record::key);
        }
      }
    }
    ties = std::move(next_ties);
  }
}

}  // namespace weir
