// The format 'raw': each line is the value of the table's one column.
#pragma once

#include <memory>

#include "common/format/stream_format.h"

namespace weir {

std::shared_ptr<const Format> MakeRawFormat(const FormatSpec& spec, TableOptions& options);

}  // namespace weir
