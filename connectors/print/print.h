// The connector 'print': a sink that writes each change to the worker's standard output, as Flink does.
#pragma once

#include <memory>

#include "common/connector/connector.h"
#include "common/format/table_options.h"

namespace weir {

std::unique_ptr<Sink> MakePrintSink(const TableSpec& table, TableOptions& options);

}  // namespace weir
