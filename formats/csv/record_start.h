// Finds the start of a record in the middle of a file. See Format::FindRecordStart.
#pragma once

#include <optional>

#include "common/format/format.h"
#include "formats/csv/csv_tokenizer.h"

namespace weir {

StatusOr<std::optional<uint64_t>> FindCsvRecordStart(const ReadRange& read, uint64_t from, const CsvDialect& dialect);

}  // namespace weir
