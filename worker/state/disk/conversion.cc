#include "worker/state/disk/conversion.h"

#include <algorithm>
#include <iterator>

namespace weir {

Status Conversion::Apply(std::span<DiskEntry> entries, Arena& bytes) {
  std::vector<DiskEntry> values;
  std::ranges::copy_if(entries, std::back_inserter(values), std::not_fn(&DiskEntry::is_deletion));
  if (values.empty()) return OkStatus();
  const MutexLock lock(mutex_);
  WEIR_RETURN_IF_ERROR(convert_(values));
  auto converted = values.begin();
  for (DiskEntry& entry : entries) {
    if (entry.is_deletion) continue;
    const StoredValue value = (converted++)->value;
    entry.is_deletion = value.expires_at == kMinTime;
    entry.value = entry.is_deletion ? StoredValue() : StoredValue{bytes.Copy(value.bytes), value.expires_at};
  }
  return OkStatus();
}

Status PendingConversions::Apply(std::span<DiskEntry> entries, Arena& bytes) const {
  for (const std::shared_ptr<Conversion>& step : steps) WEIR_RETURN_IF_ERROR(step->Apply(entries, bytes));
  return OkStatus();
}

}  // namespace weir
