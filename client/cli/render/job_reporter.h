// Tells the user what befalls a job, on standard error.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "client/cli/render/console.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// Reports waits, restarts, failed checkpoints, warnings, and late and bad rows, each once.
class JobReporter {
 public:
  // What happened up to `known` is no news. `embedded` hides the moment in which the job waits for
  // the worker of its own process.
  JobReporter(Console& console, const v1::JobStatus& known, bool embedded);

  void Report(const v1::JobStatus& status);

 private:
  void ReportRestarts(const v1::JobStatus& status);
  void ReportWarnings(const v1::JobStatus& status);
  void ReportDroppedRows(const v1::JobStatus& status);

  Console& console_;
  bool embedded_;
  std::string waiting_;
  uint32_t restarts_;
  uint32_t known_attempt_;
  uint32_t reported_attempt_;
  uint64_t failed_checkpoints_;
  // The counts that were last reported, by operator, in the order of FatesOf.
  std::map<std::string, std::vector<uint64_t>> reported_rows_;
  // Those of the last status, with their times.
  std::set<std::pair<int64_t, std::string>> warnings_;
};

// OK if a job that has ended did what it was asked to, and otherwise why not.
Status OutcomeOf(const v1::JobStatus& status);

}  // namespace weir
