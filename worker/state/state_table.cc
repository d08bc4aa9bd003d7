#include "worker/state/state_table.h"

#include "worker/state/disk/disk_cursor.h"
#include "worker/state/disk/disk_store.h"
#include "worker/state/memory/slab.h"

namespace weir {

StateTable::StateTable(uint8_t id, Millis ttl, std::optional<Millis> clock, DiskStore& disk)
    : id_(id), ttl_(ttl), disk_(disk), complete_(disk.IsEmpty(id)), now_(clock.value_or(kMinTime)) {}

void StateTable::KeepUpWithDisk(Slab& slab) {
  constexpr Millis kBetweenTellings = 200;
  if (slab.has_deferred()) {
    // A slab never shrinks, so blocks taken in place of lent ones would soon force a spill.
    if (disk_.budget().room() < disk_.budget().limit / 8) disk_.AwaitWrites();
    if (!disk_.has_queued_writes()) slab.FreeDeferred();
  }
  if (!complete_) complete_ = disk_.IsEmpty(id_);
  ReadClock();
  if (now_ == told_ || SteadyMillis() < next_telling_) return;
  next_telling_ = SteadyMillis() + kBetweenTellings;
  if (disk_.ExpireUpTo(id_, now_)) told_ = now_;
}

bool StateTable::TtlSweepIsDue() {
  if (ttl_ == 0 || now_ < next_sweep_) return false;
  next_sweep_ = now_ + (ttl_ / 2) + 1;
  return true;
}

Status StateTable::ReadAll(absl::FunctionRef<void(const DiskEntry&)> visit) {
  ReadClock();
  const std::shared_ptr<const SortedRuns> runs = disk_.Read(id_);
  DiskCursor cursor(KindOfTable(id_), {}, *runs);
  while (const DiskEntry* entry = cursor.NextLive(now_)) visit(*entry);
  return cursor.status();
}

}  // namespace weir
