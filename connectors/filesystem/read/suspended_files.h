#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/filesystem/read/file_split.h"
#include "connectors/filesystem/read/resumable_stream.h"

namespace weir {

// The streams of the files that one subtask has closed to make room for others. Each keeps its decompressor while
// those of the whole process fit into a budget, and unpacks ahead to the disk if not. They only save time, so any may
// be lost. For one thread at a time.
class SuspendedFiles {
 public:
  struct Limits {
    // Some 500 of gzip.
    size_t memory_bytes = 32 << 20;
    // For ResumableStream::SpoolAhead.
    uint64_t least_spooled_bytes = 8 << 20;
  };

  // Where a reader stood.
  struct Bookmark {
    FileStamp stamp;
    bool growing = false;
    ContentHasher hasher;
    // Its next bytes are those at hasher.end().
    std::shared_ptr<ResumableStream> stream;
  };

  SuspendedFiles() = default;
  explicit SuspendedFiles(Limits limits) : limits_(limits) {}

  // `unread` is what the stream has given beyond the bookmark. Fails only if the thread is cancelled.
  Status Keep(const std::string& path, Bookmark bookmark, std::string_view unread);
  // The bookmark, if it is at this place of this edition of the file. Its stream needs the file.
  std::optional<Bookmark> Take(const FileSplit& place, bool growing);
  // For a source without an end, whose files may never come back to this subtask.
  void DropOld();

 private:
  // A part of the budget, for as long as it lasts.
  class Charge {
   public:
    Charge() = default;
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge();

    // REQUIRES: it has not succeeded before.
    bool TryTake(size_t bytes, size_t budget);

   private:
    size_t bytes_ = 0;
  };

  struct Entry {
    Bookmark bookmark;
    Charge charge;
    // In SteadyMillis().
    Millis kept_at = 0;
  };

  const Limits limits_{};
  std::map<std::string, Entry> entries_;
  bool has_warned_ = false;
};

}  // namespace weir
