#include "worker/state/snapshot/table_filler.h"

#include <algorithm>

#include "worker/state/disk/disk_store.h"

namespace weir {

void TableFiller::Put(const StateEntry& entry) {
  const auto hash = static_cast<uint32_t>(HashBytes(entry.key));
  const TableKind kind = KindOfTable(table_);
  const KeyPrefix prefix = kind == TableKind::kValues ? KeyPrefix::OfValue(entry.group, hash)
                           : kind == TableKind::kMaps ? KeyPrefix::OfMap(entry.group, hash, entry.key.size())
                                                      : KeyPrefix::OfTimer(entry.time, entry.group, hash);
  // A migration may make the same timer twice.
  part_->Put({prefix.view(), entry.key, entry.item_key}, entry.value, /*hides=*/kind == TableKind::kTimers);
  const int64_t most_bytes = std::clamp<int64_t>(disk_.budget().room() / 4, 1 << 20, 64 << 20);
  if (std::cmp_greater(part_->allocated_bytes(), most_bytes)) WritePart();
}

void TableFiller::WritePart() {
  disk_.AwaitWrites();
  disk_.Write(table_, std::exchange(part_, std::make_shared<ChangeSet>(ChangeSet::Values::kCopied)));
}

Status TableFiller::Finish() {
  WritePart();
  disk_.AwaitWrites();
  return disk_.status();
}

}  // namespace weir
