// Gives the hidden files of all writers their names, and then marks the partitions that all writers have passed.
#pragma once

#include <memory>

#include "common/connector/sink.h"
#include "connectors/filesystem/file_table.h"

namespace weir {

// `table` must outlive it.
std::unique_ptr<Committer> MakeFileCommitter(const FileTable& table, const SinkContext& context);

}  // namespace weir
