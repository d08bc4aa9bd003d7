#pragma once

#include <cstdint>
#include <memory>

#include "worker/state/disk/change_set.h"
#include "worker/state/snapshot/stored_tables.h"

namespace weir {

// Writes entries, in any order, straight to a table on disk. One part is written while the next is filled.
class TableFiller {
 public:
  TableFiller(DiskStore& disk, uint8_t table) : disk_(disk), table_(table) {}

  // Copies the entry. REQUIRES: the table has no other with its key.
  void Put(const StateEntry& entry);
  // Waits until all are written.
  Status Finish();

 private:
  void WritePart();

  DiskStore& disk_;
  const uint8_t table_;
  std::shared_ptr<ChangeSet> part_ = std::make_shared<ChangeSet>(ChangeSet::Values::kCopied);
};

}  // namespace weir
