// Writing with the connector 'filesystem'. Rows go to hidden files, which a completed checkpoint renames.
#pragma once

#include <memory>

#include "common/connector/sink.h"
#include "common/format/table_options.h"

namespace weir {

std::unique_ptr<Sink> MakeFileSink(const TableSpec& table, TableOptions& options);

}  // namespace weir
