// The one interface to files that outlive a worker: tables and checkpoints.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace weir {

class Options;

struct FileInfo {
  std::string name;
  uint64_t size = 0;
  Millis modified = 0;
  bool is_directory = false;
  // Stays with a file when it is renamed, and differs for one that replaces it. An object's tells its contents.
  uint64_t identity = 0;
};

// For one thread at a time.
class ReadableFile {
 public:
  virtual ~ReadableFile() = default;
  // Gives fewer bytes than fit only at the end of the file. Aborted if an object was replaced since it was opened.
  virtual StatusOr<size_t> ReadAt(uint64_t offset, std::span<char> into) = 0;
  // As it is now, even if it has been renamed or removed.
  virtual StatusOr<FileInfo> Stat() = 0;
  // Whether it has lost its last name.
  virtual bool IsRemoved() { return false; }
  // Whether a program is known to have it open for writing. That shows only for this user's files on a local disk.
  virtual bool IsBeingWritten() { return false; }
};

// For one thread at a time. Append large blocks, as it may not buffer. After an error, or if it is destroyed without
// Close, all that follows the last good Sync is unknown: write no more to it.
class WritableFile {
 public:
  virtual ~WritableFile() = default;
  virtual Status Append(std::string_view bytes) = 0;
  // Once either is OK, the contents so far and the name are durable.
  virtual Status Sync() = 0;
  virtual Status Close() = 0;
  // Lets go of its descriptor and its buffers until the next call, so that thousands can be under way at once.
  virtual Status Suspend() { return OkStatus(); }
};

// Thread-safe. Every error names the path, and is NotFound if the path is missing. A change that ends in any
// other error may still have happened. A call that waits for a server ends early if its thread is cancelled.
class FileSystem {
 public:
  // The file system of a plain path, or a "file:" or "s3:" URI, which its methods then accept. It
  // lives as long as the process. Unsupported, by name, for other schemes. It sends no request.
  static StatusOr<FileSystem*> For(std::string_view path);
  // Takes the `s3.*` options of this process.
  static void Configure(const Options& options);
  virtual ~FileSystem() = default;

  // If so, files are replaced but never grow, and every call is a request to a server.
  virtual bool is_object_store() const { return false; }

  // Unsupported for a pipe, a socket or a device, as is OpenForRead.
  virtual StatusOr<FileInfo> Stat(const std::string& path) = 0;
  // The entries of a directory, sorted by name.
  virtual StatusOr<std::vector<FileInfo>> List(const std::string& directory) = 0;
  virtual StatusOr<std::unique_ptr<ReadableFile>> OpenForRead(const std::string& path) = 0;
  // Like OpenForRead and ReadAt, but an object store is asked for just these bytes, in one request.
  virtual StatusOr<size_t> ReadRange(const std::string& path, uint64_t offset, std::span<char> into);
  // Replaces any file that is there.
  virtual StatusOr<std::unique_ptr<WritableFile>> Create(const std::string& path) = 0;
  // With its parents, durably. OK if it exists.
  virtual Status MakeDirectory(const std::string& path) = 0;
  // Durable, and replaces `to` atomically. An object store renames only files of up to 5 GB, and an error or a
  // crash may leave them under both names.
  virtual Status Rename(const std::string& from, const std::string& to) = 0;
  // Gives a file that never changes a second name, durably, without its bytes passing through this process: as a hard
  // link, or a copy inside the server. Either name outlasts the other. Fails where that cannot be done, as between
  // disks.
  virtual Status Share(const std::string& from, const std::string& to);
  // A file, or a directory with all in it. OK if it is missing.
  virtual Status Remove(const std::string& path) = 0;

  StatusOr<std::string> ReadAll(const std::string& path);
  // Readers see the old contents or the new, even after a crash. After an error, either may hold.
  virtual Status WriteAtomically(const std::string& path, std::string_view contents);

 protected:
  Status WriteAll(const std::string& path, std::string_view contents);
};

// Resolves a relative local path against the working directory, and leaves others alone.
std::string AbsolutePath(std::string_view path);

}  // namespace weir
