// The connector "cpp": a source that a user's library reads. The SDK writes its options.
#pragma once

#include "common/connector/connector.h"
#include "common/format/table_options.h"

namespace weir {

std::unique_ptr<Source> MakeUserSource(const TableSpec& table, TableOptions& options);

}  // namespace weir
