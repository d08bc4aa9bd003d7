#include "worker/state/run.h"

#include <algorithm>
#include <array>

namespace weir {

char* Run::Add(std::initializer_list<std::string_view> key, size_t value_size) {
  size_t key_size = 0;
  for (const std::string_view part : key) key_size += part.size();
  char* const start = bytes_.Allocate(key_size + value_size);
  char* end = start;
  for (const std::string_view part : key) end = std::ranges::copy(part, end).out;
  std::array<uint64_t, 2> first = {};
  std::memcpy(first.data(), start, std::min(key_size, sizeof(first)));
  changes_.push_back({__builtin_bswap64(first[0]), __builtin_bswap64(first[1]), start, static_cast<uint32_t>(key_size),
                      static_cast<uint32_t>(value_size)});
  return end;
}

void Run::Put(std::initializer_list<std::string_view> key, StoredValue value) {
  const bool expires = value.expires_at != kMaxTime;
  const size_t header = expires ? 1 + sizeof(Millis) : 1;
  char* to = Add(key, header + value.bytes.size());
  *to = static_cast<char>(expires);
  if (expires) Store(to + 1, value.expires_at);
  std::ranges::copy(value.bytes, to + header);
}

std::span<const Run::Change> Run::Sorted() {
  std::call_once(sorted_, [this] {
    std::sort(changes_.begin(), changes_.end(), [](const Change& a, const Change& b) {
      if (a.head != b.head) return a.head < b.head;
      if (a.neck != b.neck) return a.neck < b.neck;
      const int order = a.key().compare(b.key());
      return order != 0 ? order < 0 : a.value_size > b.value_size;
    });
    const auto same_key = [](const Change& a, const Change& b) { return a.neck == b.neck && a.key() == b.key(); };
    changes_.erase(std::unique(changes_.begin(), changes_.end(), same_key), changes_.end());
  });
  return changes_;
}

std::span<const Run::Change> Run::From(std::string_view key) {
  const std::span<const Change> all = Sorted();
  return {std::ranges::lower_bound(all, key, {}, &Change::key), all.end()};
}

}  // namespace weir
