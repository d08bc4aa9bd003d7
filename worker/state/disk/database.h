// One RocksDB instance, in the layout of disk_format.h. No header includes RocksDB's.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/key_groups.h"
#include "worker/state/disk/run.h"

namespace weir {

// One thread may write while others read. There is no log: checkpoints are what survives a crash.
class Database {
 public:
  // Sees the entries as they were when it was made.
  class Cursor {
   public:
    virtual ~Cursor() = default;
    virtual void Seek(std::string_view key) = 0;
    virtual void Next() = 0;
    // Empty past the end, and after an error.
    virtual std::string_view key() const = 0;
    virtual std::string_view value() const = 0;
    virtual Status status() const = 0;
  };

  // The first `size` bytes of a file in the instance's directory.
  struct LiveFile {
    std::string name;
    uint64_t size = 0;

    // Any other is the manifest, which grows.
    bool is_immutable() const { return name.ends_with(".sst"); }
  };

  struct Size {
    // An estimate.
    uint64_t entries = 0;
    uint64_t bytes = 0;
  };

  // For the caches, the indexes and the write buffers of all instances of the process.
  static void LimitMemory(int64_t bytes);

  // Opens the instance that these files make up in `directory`, or a new one if there are none.
  // Compactions drop expired entries only while `*expires` is true, which must outlive the instance.
  static StatusOr<std::unique_ptr<Database>> Open(const std::string& directory, std::span<const LiveFile> files = {},
                                                  const std::atomic<bool>* expires = nullptr);
  virtual ~Database() = default;

  virtual Size Measure() = 0;
  virtual Status Write(Run& run) = 0;
  // Copies in the entries of `other` that belong to these key groups.
  virtual Status Import(Database& other, KeyGroupRange groups) = 0;
  virtual Status DropTable(uint8_t table) = 0;
  // Starts a compaction of everything, which frees what has expired or was dropped, unless one is running.
  virtual void PurgeExpired() = 0;
  // Calls `use` with files that hold all that was written, and keeps them in place meanwhile.
  virtual Status WithLiveFiles(const std::function<Status(std::span<const LiveFile>)>& use) = 0;

  // Calls found(i, value) for each keys[i] that has one.
  virtual Status Get(std::span<const std::string_view> keys,
                     const std::function<void(size_t, std::string_view)>& found) = 0;
  // If `within_maps`, each Seek is to the start of a map and the cursor may end with it. Bloom
  // filters then answer for most maps that do not exist.
  virtual std::unique_ptr<Cursor> NewCursor(bool within_maps) = 0;
};

}  // namespace weir
