#include "worker/state/disk/change_set.h"

#include <algorithm>

#include "common/base/cancel.h"

namespace weir {
namespace {

// A flag beside those of DiskEntry.
constexpr uint8_t kPoints = 1 << DiskEntry::kFlagBits;
constexpr size_t kHeaderSize = 1 + sizeof(uint32_t);

struct Address {
  const char* start;
};

DiskEntry EntryOf(const KeyedRecords::Record& record) {
  const char* rest = record.payload();
  const auto flags = static_cast<uint8_t>(*rest);
  const auto size = Load<uint32_t>(rest + 1);
  rest += kHeaderSize;
  Millis expires_at = kMaxTime;
  if ((flags & DiskEntry::kExpires) != 0) expires_at = Load<Millis>(std::exchange(rest, rest + sizeof(Millis)));
  return {.key = record.key(),
          .value = {{(flags & kPoints) != 0 ? Load<Address>(rest).start : rest, size}, expires_at},
          .is_deletion = (flags & DiskEntry::kDeletion) != 0,
          .hides = (flags & DiskEntry::kHides) != 0};
}

// In the order of their keys, changes lie all over memory. A record is fetched first, as it leads to the value.
void PrefetchNext(std::span<const KeyedRecords::Record> records) {
  constexpr size_t kAhead = 8;
  constexpr size_t kLine = 64;
  constexpr size_t kMostBytes = 8 * kLine;
  if (records.size() <= 2 * kAhead) return;
  records[2 * kAhead].Prefetch();
  const std::string_view value = EntryOf(records[kAhead]).value.bytes;
  for (size_t at = 0; at < std::min(value.size() + kLine - 1, kMostBytes); at += kLine)
    __builtin_prefetch(value.data() + at);
}

}  // namespace

void ChangeSet::Put(std::initializer_list<std::string_view> key, StoredValue value, bool hides) {
  const bool points = Borrows(value.bytes);
  const size_t header = kHeaderSize + (value.expires_at != kMaxTime ? sizeof(Millis) : 0);
  char* to = records_.Add(key, header + (points ? sizeof(Address) : value.bytes.size()));
  *to = static_cast<char>(DiskEntry{.value = value, .hides = hides}.flags() | (points ? kPoints : 0));
  Store<uint32_t>(to + 1, value.bytes.size());
  if (value.expires_at != kMaxTime) Store(to + kHeaderSize, value.expires_at);
  if (points) {
    Store(to + header, Address{value.bytes.data()});
  } else {
    CopyBytes(value.bytes, to + header);
  }
}

void ChangeSet::Delete(std::initializer_list<std::string_view> key) {
  char* to = records_.Add(key, kHeaderSize);
  *to = DiskEntry::kDeletion | DiskEntry::kHides;
  Store<uint32_t>(to + 1, 0);
  has_deletions_ = true;
}

Status ChangeSet::ForEachInOrder(absl::FunctionRef<Status(const DiskEntry&)> visit) {
  constexpr size_t kBetweenCancelChecks = 4096;
  records_.Sort();
  const std::span<const KeyedRecords::Record> records = records_.all();
  for (size_t i = 0; i < records.size();) {
    if (i % kBetweenCancelChecks == 0) WEIR_RETURN_IF_ERROR(CheckCancelled());
    PrefetchNext(records.subspan(i));
    DiskEntry entry = EntryOf(records[i]);
    for (++i; i < records.size() && SameBytes(records[i].key(), entry.key); ++i) {
      const DiskEntry other = EntryOf(records[i]);
      const bool hides = entry.hides || other.hides;
      if (entry.is_deletion) entry = other;
      entry.hides = hides;
    }
    WEIR_RETURN_IF_ERROR(visit(entry));
  }
  return OkStatus();
}

}  // namespace weir
