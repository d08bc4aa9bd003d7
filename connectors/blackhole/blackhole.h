// The connector 'blackhole': a sink that discards every change.
#pragma once

#include <memory>

#include "common/connector/connector.h"
#include "common/format/table_options.h"

namespace weir {

std::unique_ptr<Sink> MakeBlackholeSink(const TableSpec& table, TableOptions& options);

}  // namespace weir
