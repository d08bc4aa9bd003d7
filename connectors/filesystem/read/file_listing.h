// Finds the files of a table.
#pragma once

#include <string_view>
#include <vector>

#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/read/file_split.h"

namespace weir {

// A path that names no file and has one of these is a pattern, as in a shell.
inline constexpr std::string_view kWildcards = "*?[";

// In the order of their names. NotFound if the path is missing or matches nothing.
StatusOr<std::vector<FileSplit>> ListFiles(const FileTable& table);

}  // namespace weir
