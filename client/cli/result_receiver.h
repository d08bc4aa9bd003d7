// The attached client's end of a job's results.
#pragma once

#include <cstdint>
#include <memory>

#include "client/cli/render/result_printer.h"
#include "client/cli/result_journal.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// Prints each change once, however often the job restarts or the stream of events is opened anew.
class ResultReceiver {
 public:
  ResultReceiver(OutputFormat format, const ResultShape& shape, Console& console);

  Status Handle(const v1::ResultEvent& event);
  // `complete` if the job has finished.
  Status Finish(bool complete);

 private:
  Type row_type_;
  Console& console_;
  std::unique_ptr<ResultPrinter> printer_;
  std::unique_ptr<ResultJournal> journal_;
  uint32_t attempt_ = 0;
  // Of the last chunk of `attempt_` that was printed.
  uint64_t sequence_ = 0;
};

}  // namespace weir
