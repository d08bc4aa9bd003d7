// The connector 'datagen': a source of sequences and random values, at a steady rate.
#pragma once

#include <memory>

#include "common/connector/connector.h"
#include "common/format/table_options.h"

namespace weir {

std::unique_ptr<Source> MakeDatagenSource(const TableSpec& table, TableOptions& options);

}  // namespace weir
