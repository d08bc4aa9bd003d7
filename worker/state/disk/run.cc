#include "worker/state/disk/run.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

namespace weir {
namespace {

constexpr size_t kDigitBytes = sizeof(__uint128_t);

int BitWidth(__uint128_t value) {
  const auto high = static_cast<uint64_t>(value >> 64);
  return static_cast<int>(high != 0 ? 64 + std::bit_width(high) : std::bit_width(static_cast<uint64_t>(value)));
}

}  // namespace

void Run::Change::ReadDigits(size_t offset) {
  std::array<uint64_t, 2> words = {};
  if (offset < key_size_) CopyBytes(key().substr(offset, kDigitBytes), reinterpret_cast<char*>(words.data()));
  digits_ = (__uint128_t{be64toh(words[0])} << 64) | be64toh(words[1]);
}

char* Run::Add(std::initializer_list<std::string_view> key, uint8_t flags, size_t rest) {
  Change& change = changes_.emplace_back();
  for (const std::string_view part : key) change.key_size_ += part.size();
  auto* to = static_cast<char*>(bytes_.AllocateForGood(change.key_size_ + 1 + rest));
  change.bytes_ = to;
  for (const std::string_view part : key) to = CopyBytes(part, to);
  *to = static_cast<char>(flags);
  return to + 1;
}

void Run::Put(std::initializer_list<std::string_view> key, StoredValue value) {
  const bool expires = value.expires_at != kMaxTime;
  const bool points = Borrows(value.bytes);
  const size_t header = expires ? sizeof(Millis) : 0;
  const size_t body = points ? sizeof(Change::Address) : value.bytes.size();
  const uint8_t flags = (expires ? Change::kExpires : 0) | (points ? Change::kPoints : 0);
  char* to = Add(key, flags, header + body);
  changes_.back().value_size_ = value.bytes.size();
  if (expires) Store(to, value.expires_at);
  if (points) {
    Store(to + header, Change::Address{value.bytes.data()});
  } else {
    CopyBytes(value.bytes, to + header);
  }
}

// A radix sort in place. Keys have long parts in common, so each level goes straight to the first bits that differ.
void Run::SortByDigits(std::span<Change> changes) {
  constexpr size_t kFew = 24;
  constexpr int kMostBits = 8;
  if (std::ranges::is_sorted(changes, {}, &Change::digits_)) return;
  if (changes.size() <= kFew) {
    std::ranges::sort(changes, {}, &Change::digits_);
    return;
  }
  __uint128_t differing = 0;
  for (const Change& change : changes) differing |= change.digits_ ^ changes[0].digits_;
  const int bits = std::min(kMostBits, BitWidth(changes.size()));
  const int shift = std::max(0, BitWidth(differing) - bits);
  const size_t buckets = size_t{1} << bits;
  const auto bucket_of = [&](const Change& change) {
    return static_cast<size_t>(change.digits_ >> shift) & (buckets - 1);
  };

  std::array<size_t, (1 << kMostBits) + 1> starts = {};
  for (const Change& change : changes) ++starts[bucket_of(change) + 1];
  std::partial_sum(starts.begin(), starts.begin() + buckets + 1, starts.begin());
  // Each swap puts one change in its place. Unlike following a cycle, it does not wait for the swap before it.
  auto filled = starts;
  size_t unplaced = changes.size();
  while (unplaced > 0) {
    for (size_t bucket = 0; bucket < buckets; ++bucket) {
      for (size_t i = filled[bucket]; i < starts[bucket + 1]; ++i) {
        const size_t place = filled[bucket_of(changes[i])]++;
        std::swap(changes[i], changes[place]);
        --unplaced;
      }
    }
  }
  for (size_t bucket = 0; bucket < buckets; ++bucket) {
    if (const size_t count = starts[bucket + 1] - starts[bucket]; count > 1)
      SortByDigits(changes.subspan(starts[bucket], count));
  }
}

void Run::LoadDigits(std::span<Change> some, size_t offset) {
  constexpr size_t kAhead = 16;
  for (Change& change : some) {
    // It looks past `some`, as the next ties lie there.
    const size_t index = &change - changes_.data();
    const Change& ahead = changes_[std::min(index + kAhead, changes_.size() - 1)];
    if (ahead.bytes_ != nullptr && offset < ahead.key_size_) __builtin_prefetch(ahead.bytes_ + offset);
    change.ReadDigits(offset);
  }
}

std::span<Run::Change> Run::TakeAlike(std::span<Change>& sorted) {
  size_t count = 1;
  while (count < sorted.size() && sorted[count].digits_ == sorted[0].digits_) ++count;
  const std::span<Change> alike = sorted.first(count);
  sorted = sorted.subspan(count);
  return alike;
}

// Sorts by sixteen bytes at a time, and then those that tie by the next sixteen. A key is thus read once in each
// round, where comparing whole keys would miss the cache at each comparison.
void Run::Sort() {
  std::vector<std::span<Change>> ties = {changes_};
  bool has_repeats = false;
  for (size_t offset = 0; !ties.empty(); offset += kDigitBytes) {
    const auto has_more_digits = [&](const Change& change) { return change.key_size_ > offset + kDigitBytes; };
    for (const std::span<Change> tie : ties) LoadDigits(tie, offset);
    std::vector<std::span<Change>> next_ties;
    for (std::span<Change> tie : ties) {
      SortByDigits(tie);
      while (!tie.empty()) {
        const std::span<Change> alike = TakeAlike(tie);
        if (alike.size() == 1) continue;
        if (std::ranges::any_of(alike, has_more_digits)) {
          next_ties.push_back(alike);
        } else {
          has_repeats |= DropRepeats(alike);
        }
      }
    }
    ties = std::move(next_ties);
  }
  if (has_repeats) std::erase_if(changes_, [](const Change& change) { return change.bytes_ == nullptr; });
}

// The keys differ at most in how many zeros end them. Sorts them, and clears the bytes of those that repeat one.
bool Run::DropRepeats(std::span<Change> alike) {
  std::ranges::sort(alike, {}, [](const Change& change) { return std::pair(change.key_size_, change.is_deletion()); });
  bool any = false;
  for (size_t i = 1; i < alike.size(); ++i) {
    if (alike[i].key_size_ != alike[i - 1].key_size_) continue;
    alike[i].bytes_ = nullptr;
    any = true;
  }
  return any;
}

std::span<const Run::Change> Run::Sorted() {
  std::call_once(sorted_, [this] { Sort(); });
  return changes_;
}

std::span<const Run::Change> Run::From(std::string_view key) {
  const std::span<const Change> all = Sorted();
  return {std::ranges::lower_bound(all, key, {}, &Change::key), all.end()};
}

}  // namespace weir
