// Puts the table as a restored checkpoint has it. While the job runs, it serves only a table with a key: it lands the
// parcels of all writers in one transaction, and trims the undo log. Inserts are committed by the writer whose open
// transaction holds them.
#pragma once

#include <memory>

#include "common/connector/sink.h"
#include "common/storage/file_system.h"
#include "connectors/postgres/table.h"

namespace weir::jdbc {

// The arguments are those of TableLink.
std::unique_ptr<Committer> MakeTableCommitter(const Table& table, FileSystem& files, const SinkContext& context);

}  // namespace weir::jdbc
