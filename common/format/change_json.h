// The lines of `--format json`.
#pragma once

#include <string>

#include "common/base/time_zone.h"
#include "common/data/batch.h"

namespace weir {

// Appends one line for each row: {"op":"+I","row":{"column":value,...}}. Decimals keep their scale,
// times are text as CAST gives it, rows and maps are objects, bytes are base64, and NaN and the
// infinities are text.
void WriteChangesAsJson(const Batch& batch, const Type& row_type, const TimeZone& zone, std::string& out);

}  // namespace weir
