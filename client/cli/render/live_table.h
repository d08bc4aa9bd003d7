// A result as a table that is updated in place.
#pragma once

#include <memory>

#include "client/cli/render/result_printer.h"

namespace weir {

// An updating result is kept sorted, so that a row stays where it is while its aggregates change.
// It shows what fits the screen, and all of it at the end. An insert-only result keeps the order of
// its rows, and scrolls once it outgrows the screen. REQUIRES: the console's output is a terminal.
std::unique_ptr<ResultPrinter> MakeLiveTable(const ResultShape& shape, Console& console);

}  // namespace weir
