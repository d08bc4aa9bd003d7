// A savepoint's directory: the file `_metadata`, and the files that it names in `state`. Nothing in it refers to a
// place outside, so it can be moved.
#pragma once

#include <string>

#include "common/base/status.h"
#include "common/storage/file_system.h"
#include "weir/v1/savepoint.pb.h"

namespace weir {

struct StoredSavepoint {
  std::string directory;
  v1::Savepoint contents;
};

// `path` is the directory or its metadata file. NotFound if there is no savepoint, and otherwise fails as
// ReadStoredFile does. It does not look at the state files.
StatusOr<StoredSavepoint> ReadSavepoint(FileSystem& files, std::string path);

// DataLoss if one of its state files has a name that could lead out of its directory.
Status CheckFileNames(const StoredSavepoint& savepoint);

// For a graph that is kept only to be compared with.
void RemoveSecrets(v1::JobGraph& graph);

// Makes the directory a savepoint, whose graph lacks the secrets. REQUIRES: its state files are durable.
Status SealSavepoint(FileSystem& files, const StoredSavepoint& savepoint);

}  // namespace weir
