// The formats 'avro' and 'avro-confluent'.
#pragma once

#include <memory>

#include "common/format/format.h"

namespace weir {

// Files carry their schema. A message is a bare record of the table's schema.
std::shared_ptr<const Format> MakeAvroFormat(const FormatSpec& spec, TableOptions& options);
// A message is a zero byte, the big-endian id of its schema in a Schema Registry, and a record.
std::shared_ptr<const Format> MakeConfluentAvroFormat(const FormatSpec& spec, TableOptions& options);

}  // namespace weir
