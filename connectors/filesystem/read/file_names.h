// What the names of files say about their order and their kinship.
#pragma once

#include <string_view>
#include <vector>

#include "connectors/filesystem/read/file_split.h"

namespace weir {

inline bool IsPacked(std::string_view path) { return WithoutPacking(path) != path; }

// The paths from which rotating and packing may have made this one, nearest first: "log.1" and "log" for "log.1.gz".
std::vector<std::string_view> EarlierNames(std::string_view path);
bool IsEarlierName(std::string_view earlier, std::string_view path);
// The last of those, or the path itself.
std::string_view FirstName(std::string_view path);

// Oldest first: by name, with numbers by their value, and a rotated file before the one whose name it had.
void SortAsLog(std::vector<FileSplit>& files);

}  // namespace weir
