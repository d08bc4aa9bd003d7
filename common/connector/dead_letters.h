// How bad rows are written to `dead-letter.path`, and spoken of where there is none.
#pragma once

#include <string>
#include <string_view>

#include "common/base/time_zone.h"
#include "common/connector/table.h"

namespace weir {

// Of a row of `rows`, whose columns are the fields of `row_type`. It keeps nothing of the batch alive.
DeadLetter LetterOfRow(const Type& row_type, const Batch& rows, size_t row, std::string reason);

// The letter as one line of JSON. `step` is the name of the operator that has set it aside.
std::string LineOf(const DeadLetter& letter, std::string_view step, const TimeZone& zone);

// The error for a row that has nowhere to go: its reason, the row, and the cures, of which `cure` is the first.
// REQUIRES: the letter is of a row.
Status UnwantedRow(const DeadLetter& letter, std::string_view cure, const TimeZone& zone);

}  // namespace weir
