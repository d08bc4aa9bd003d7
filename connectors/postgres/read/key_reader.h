#pragma once

#include <memory>

#include "common/connector/key_lookup.h"
#include "connectors/postgres/table.h"

namespace weir::jdbc {

// It asks for all keys of a batch in one statement. `table` must outlive it.
StatusOr<std::unique_ptr<KeyReader>> OpenKeyReader(const Table& table, const LookupRequest& request);

}  // namespace weir::jdbc
