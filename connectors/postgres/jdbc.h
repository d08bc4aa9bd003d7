// The connector `jdbc`, for PostgreSQL. See docs/postgresql.md.
#pragma once

#include <memory>

#include "common/connector/sink.h"
#include "common/connector/source.h"
#include "common/format/table_options.h"

namespace weir {

std::unique_ptr<Source> MakeJdbcSource(const TableSpec& table, TableOptions& options);
std::unique_ptr<Sink> MakeJdbcSink(const TableSpec& table, TableOptions& options);

}  // namespace weir
