// Finding, listing and reading objects.
#pragma once

#include <memory>

#include "common/storage/file_system.h"
#include "common/storage/s3/s3_client.h"

namespace weir {

// Of an object. It knows no directories.
StatusOr<FileInfo> StatObject(S3Client& client, const S3Path& path);

enum class ListDepth : uint8_t {
  kFirstEntry,
  // Keys that go on past another slash come as one directory.
  kChildren,
  kAllKeys,
};

// What lies inside a directory, named by the rest of its key. The directory's marker has an empty name.
StatusOr<std::vector<FileInfo>> ListObjects(S3Client& client, const S3Path& directory, ListDepth depth);

// Gives fewer bytes than fit only at the end of the object.
StatusOr<size_t> ReadObjectRange(S3Client& client, const S3Path& path, uint64_t offset, std::span<char> into);

// It reads the object as it was when opened, and gives Aborted once that has been replaced.
StatusOr<std::unique_ptr<ReadableFile>> OpenObject(std::shared_ptr<S3Client> client, const S3Path& path);

}  // namespace weir
