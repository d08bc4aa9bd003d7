// Reading with the connector 'filesystem'.
#pragma once

#include <memory>

#include "common/connector/source.h"
#include "common/format/table_options.h"

namespace weir {

std::unique_ptr<Source> MakeFileSource(const TableSpec& table, TableOptions& options);

}  // namespace weir
