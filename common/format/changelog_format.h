// The JSON change logs of Debezium, Canal and Maxwell.
#pragma once

#include <memory>

#include "common/format/format.h"

namespace weir {

std::shared_ptr<const Format> MakeDebeziumFormat(const Type& row_type, TableOptions& options);
std::shared_ptr<const Format> MakeCanalFormat(const Type& row_type, TableOptions& options);
std::shared_ptr<const Format> MakeMaxwellFormat(const Type& row_type, TableOptions& options);

}  // namespace weir
