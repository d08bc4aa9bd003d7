// The row type that samples of JSON suggest. See Format::InferRowType.
#pragma once

#include <span>

#include "common/format/stream_format.h"

namespace weir {

// Has the members of all records, in the order in which they first appear.
StatusOr<Type> InferJsonRowType(std::span<const DecodeInput> samples);

}  // namespace weir
