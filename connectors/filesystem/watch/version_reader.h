// Watches a table under 'reread' or 'diff', and reads it version by version. See Versioning.
#pragma once

#include <memory>

#include "common/connector/reader.h"
#include "connectors/filesystem/file_table.h"

namespace weir {

// A version that cannot be read is an error only if it is the first. A reader that is opened again begins its
// version again.
StatusOr<std::unique_ptr<SplitReader>> OpenVersionReader(std::shared_ptr<const FileTable> table, const Split& split,
                                                         const ReadRequest& request);

}  // namespace weir
