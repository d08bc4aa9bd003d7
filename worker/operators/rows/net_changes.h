#pragma once

#include "common/data/batch.h"

namespace weir {

bool HasRetractions(const Batch& batch);

// `batch` without each retraction that undoes an earlier row of the batch, and without that row.
// So the retractions that are left are all of rows from earlier batches. It may come back empty.
Batch NetChanges(const Batch& batch);

}  // namespace weir
