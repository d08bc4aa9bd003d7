// The splits of a table that is not watched.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "common/connector/enumerator.h"
#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/read/file_split.h"

namespace weir {

// Lists the files once. Those in partitions that the request's filters rule out stay in its state, unread.
std::unique_ptr<Enumerator> MakeFileEnumerator(std::shared_ptr<const FileTable> table,
                                               const EnumerationRequest& request);

// Whether the file's partition passes the filters.
bool IsWanted(const FileTable& table, std::span<const ColumnFilter> filters, const FileSplit& file);
// Those that such an enumerator has in its state.
StatusOr<std::vector<FileSplit>> PassedOverFiles(const Enumeration& stored);

// For the files of a change log, oldest first. The ids sort in that order, so a restore keeps it.
std::vector<Split> SplitsOfLog(const std::vector<FileSplit>& files);

}  // namespace weir
