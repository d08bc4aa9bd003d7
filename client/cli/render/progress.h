// How far a job has come, while it runs and once it has ended.
#pragma once

#include <string>
#include <thread>
#include <vector>

#include "client/cli/render/console.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// Keeps the console's line of progress up to date for as long as it lasts.
class ProgressLine {
 public:
  ProgressLine(std::vector<std::string> coordinators, std::string job_id, Console& console);

 private:
  std::jthread thread_;
};

// One line about a job that has ended.
std::string SummaryOf(const v1::JobStatus& job);
bool HasDroppedRows(const v1::JobStatus& job);

}  // namespace weir
