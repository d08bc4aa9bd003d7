// A file on the worker's disk, read at random.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "worker/state/files/state_file.h"

namespace weir {

// All such files together keep at most a quarter of the process's descriptors, and any more are opened for each call.
// Thread-safe.
class LocalFile {
 public:
  // These two make the directory of `path`, and the destructor removes `path`. Link gives null unless `from` has
  // `size` bytes, and can be linked to.
  static StatusOr<std::shared_ptr<LocalFile>> Create(std::string path);
  static std::shared_ptr<LocalFile> Link(const std::string& from, std::string path, uint64_t size);
  // For a file that belongs to another, and stays. Null unless it has `size` bytes.
  static std::shared_ptr<LocalFile> Borrow(std::string path, uint64_t size);

  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile();

  const std::string& path() const { return path_; }
  // OutOfRange if the file ends too early.
  Status Read(std::span<const StateFile::Range> ranges) const;
  // REQUIRES: it was made by Create.
  Status Write(uint64_t offset, std::string_view bytes) const;
  // Whether its first `size` bytes can be read, and have that checksum. It fails only if it is cancelled.
  StatusOr<bool> Matches(uint64_t size, uint64_t checksum) const;

 private:
  LocalFile(std::string path, int access, bool is_owned);

  static std::shared_ptr<LocalFile> OpenIfOfSize(std::string path, uint64_t size, bool is_owned);
  // Keeps the descriptor if the process can spare it.
  Status Open(int flags);
  Status WithDescriptor(const std::function<Status(int)>& use) const;
  Status ReadTogether(int descriptor, std::span<const StateFile::Range> ranges) const;
  Status ReadOne(int descriptor, StateFile::Range range) const;

  const std::string path_;
  const int access_;
  const bool is_owned_;
  int kept_descriptor_ = -1;
  // False on a file system that cannot tell whether a read would wait.
  mutable std::atomic<bool> can_try_ = true;
};

// Frees what the page cache holds of a file that has been synced. It is only a hint, and so cannot fail.
void DropFromPageCache(const std::string& path);

}  // namespace weir
