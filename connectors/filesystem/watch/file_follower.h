// Reads the files of a table that is watched under 'ignore' or 'append', and gives only whole records.
#pragma once

#include <memory>

#include "common/connector/reader.h"
#include "connectors/filesystem/file_table.h"

namespace weir {

// A split is a FollowedFile, which is read as far as it was listed. It ends once the file holds time back no more.
std::unique_ptr<Reader> MakeFollowingReader(std::shared_ptr<const FileTable> table, const ReadRequest& request);

}  // namespace weir
