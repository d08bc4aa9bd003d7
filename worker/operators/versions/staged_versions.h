// Makes the versions of a table count whole or not at all. See Versioning.
#pragma once

#include <memory>

#include "common/connector/source.h"
#include "worker/operators/operator.h"
#include "worker/source/table_copy.h"

namespace weir {

// Keeps what `versions` reads in state, dead letters too, and gives it out once its version has ended. A restore
// then goes on giving it out, whatever has become of the files. With a `copy`, it gives only what differs from that.
// A source may make only one such reader.
StatusOr<std::unique_ptr<SplitReader>> StageVersions(std::unique_ptr<SplitReader> versions, OperatorContext& context,
                                                     const Type& row_type, TableCopy* copy);

}  // namespace weir
