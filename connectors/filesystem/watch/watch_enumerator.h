#pragma once

#include <memory>

#include "common/connector/enumerator.h"
#include "connectors/filesystem/file_table.h"

namespace weir {

// Lists a watched table again and again. Under 'ignore' and 'append', it lends each file that has something to read,
// or that holds time back, to a subtask as a FollowedFile. Under 'reread' and 'diff', a version counts whole, so there
// is one split, whose reader does the listing.
std::unique_ptr<Enumerator> MakeWatchEnumerator(std::shared_ptr<const FileTable> table);

}  // namespace weir
