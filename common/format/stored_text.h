// Appends values as Flink's formats write them.
#pragma once

#include <cstdint>
#include <string>

#include "common/data/column.h"

namespace weir {

// A fraction of a second has no trailing zeros,
// and a TIMESTAMP_LTZ is in UTC and ends in Z. `separator` comes between the date and the time.
void WriteStoredTime(const Column& column, size_t row, char separator, std::string& out);
// Without trailing zeros, so that 100.00 is "1E+2" if `scientific` and otherwise "100".
void WriteStoredDecimal(Int128 unscaled, int scale, bool scientific, std::string& out);
void WriteInteger(int64_t value, std::string& out);

}  // namespace weir
