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
  char* to = Add(key, (expires ? Change::kExpires : 0) | (points ? Change::kPoints : 0),
                 header + (points ? sizeof(Change::Address) : value.bytes.size()));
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
  if (changes.size() <= kFew) return static_cast<void>(std::ranges::sort(changes, {}, &Change::digits_));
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
  for (bool moved = true; std::exchange(moved, false);) {
    for (size_t bucket = 0; bucket < buckets; ++bucket) {
      for (size_t i = filled[bucket]; i < starts[bucket + 1]; ++i) {
        std::swap(changes[i], changes[filled[bucket_of(changes[i])]++]);
        moved = true;
      }
    }
  }
  for (size_t bucket = 0; bucket < buckets; ++bucket) {
    if (const size_t count = starts[bucket + 1] - starts[bucket]; count > 1)
      SortByDigits(changes.subspan(starts[bucket], count));
  }
}

// Sorts by sixteen bytes at a time, and then those that tie by the next sixteen. A key is thus read once in each
// round, where comparing whole keys would miss the cache at each comparison.
void Run::Sort() {
  constexpr size_t kAhead = 16;
  std::vector<std::span<Change>> ties = {changes_};
  bool has_repeats = false;
  for (size_t offset = 0; !ties.empty(); offset += kDigitBytes) {
    for (const std::span<Change> tie : ties) {
      for (Change& change : tie) {
        const Change& ahead = changes_[std::min<size_t>(&change - changes_.data() + kAhead, changes_.size() - 1)];
        if (ahead.bytes_ != nullptr && offset < ahead.key_size_) __builtin_prefetch(ahead.bytes_ + offset);
        change.ReadDigits(offset);
      }
    }
    const auto goes_on = [&](const Change& change) { return change.key_size_ > offset + kDigitBytes; };
    for (std::span<Change> rest : std::exchange(ties, {})) {
      SortByDigits(rest);
      for (size_t count = 1; !rest.empty(); rest = rest.subspan(std::exchange(count, 1))) {
        while (count < rest.size() && rest[count].digits_ == rest[0].digits_) ++count;
        if (count == 1) continue;
        if (std::ranges::any_of(rest.first(count), goes_on)) {
          ties.push_back(rest.first(count));
        } else {
          has_repeats |= DropRepeats(rest.first(count));
        }
      }
    }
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
