// Whether the first row of a CSV file is its header, where no declared names can tell.
#pragma once

#include <cstdint>
#include <span>

#include "formats/csv/csv_layout.h"

namespace weir {

enum class HeaderGuess : uint8_t {
  kRow,
  kInDoubt,
  // It is all text, and so is all below it.
  kLikely,
  // It differs from what is below it as names differ from values.
  kEvident,
};

// Compares the first record with the others of its width. REQUIRES: there is one.
HeaderGuess GuessHeader(std::span<const SampledRecord> records, const CsvOptions& options);

}  // namespace weir
