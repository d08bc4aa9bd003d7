// What `weir inspect` says of a whole savepoint or checkpoint, for people and for programs.
#pragma once

#include <string>
#include <vector>

#include "client/local/stored_job.h"

namespace weir {

// An entry for each of StoredJob::operators. Measuring them has verified their files.
using TablesOfOperators = std::vector<std::vector<TableSummary>>;

std::string StoredJobAsText(const StoredJob& job, const TablesOfOperators& tables);
std::string StoredJobAsJson(const StoredJob& job, const TablesOfOperators& tables);

}  // namespace weir
