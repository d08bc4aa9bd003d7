// Reading a table once: in the order of its key, so that a restore goes on where it was, or else as one version.
#pragma once

#include <memory>
#include <vector>

#include "common/connector/source.h"
#include "connectors/postgres/relation.h"

namespace weir::jdbc {

// The transaction that holds the cursors of one subtask, so that it needs one connection however many they are.
struct ScanTransaction {
  Connection connection;
  Relation relation;
  uint64_t cursors = 0;

  static StatusOr<std::shared_ptr<ScanTransaction>> Begin(const Table& table, const TimeZone& zone);
};

// Also checks that the table is there.
StatusOr<std::vector<Split>> EnumerateScan(const Table& table);

// `table` must outlive the reader.
StatusOr<std::unique_ptr<SplitReader>> OpenScan(const Table& table, std::shared_ptr<ScanTransaction> transaction,
                                                const Split& split, const ReadRequest& request);

}  // namespace weir::jdbc
