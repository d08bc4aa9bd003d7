#pragma once

#include <memory>

#include "common/connector/history.h"
#include "connectors/filesystem/file_table.h"

namespace weir {

// Null for a table that is read version by version, as its files hold only the latest.
std::unique_ptr<History> MakeFileHistory(std::shared_ptr<const FileTable> table, const SourceTraits& traits);

}  // namespace weir
