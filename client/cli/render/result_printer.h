// A query's changes, as text on standard output.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "client/cli/render/console.h"
#include "client/cli/render/text_table.h"
#include "common/base/status.h"
#include "common/base/time_zone.h"
#include "common/data/batch.h"

namespace weir {

enum class OutputFormat : uint8_t { kTable, kCsv, kJson };

struct ResultShape {
  Type row_type;
  // Whether rows can be retracted.
  bool updating = false;
  TimeZone zone;
  // Whether a terminal shows the rows rather than their changes.
  bool in_place = true;
};

// Its errors are those of Console::Write.
class ResultPrinter {
 public:
  virtual ~ResultPrinter() = default;
  virtual Status Print(const Batch& changes) = 0;
  // Ends the result. Unless it is `complete`, one without rows prints nothing at all.
  virtual Status Finish(bool complete) = 0;
};

// On a terminal, a table shows the rows of the result and is updated in place. All else is a stream
// of changes, each written before Print returns.
std::unique_ptr<ResultPrinter> MakeResultPrinter(OutputFormat format, const ResultShape& shape, Console& console);

// What the two kinds of table share.
std::unique_ptr<ResultPrinter> MakeStreamingTable(const ResultShape& shape, Console& console);
std::vector<TableColumn> ResultColumns(const Type& row_type);
TableRow ResultCells(const Batch& batch, size_t row, const TimeZone& zone);

}  // namespace weir
