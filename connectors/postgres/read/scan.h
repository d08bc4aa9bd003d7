// Reading a table once: in the order of its key, so that a restore goes on where it was, or else as one version.
#pragma once

#include <memory>

#include "common/connector/source.h"
#include "connectors/postgres/table.h"

namespace weir::jdbc {

// Its splits are the ranges of the table's partitioning, or else the whole table.
std::unique_ptr<Enumerator> MakeScanEnumerator(std::shared_ptr<const Table> table);

std::unique_ptr<Reader> MakeScanReader(std::shared_ptr<const Table> table, const ReadRequest& request);

}  // namespace weir::jdbc
