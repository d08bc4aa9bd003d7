// The row type that samples of CSV suggest. See Format::InferRowType.
#pragma once

#include <span>

#include "common/format/stream_format.h"
#include "formats/csv/csv_format.h"

namespace weir {

// The first row that is as wide as most is the header, unless an option or a value in it says otherwise.
// Without one, the columns are f0, f1 and so on.
StatusOr<Type> InferCsvRowType(std::span<const DecodeInput> samples, const CsvOptions& options);

}  // namespace weir
