// What is remembered of the files of a watched table, and how that is stored.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/filesystem/read/file_split.h"

namespace weir {

struct KnownFile {
  // Its stamp is the one that the file last had with the bytes that were read.
  FileSplit place;
  // A hash of its first and last bytes at that stamp, which soon tells a file that has only grown.
  std::optional<uint64_t> edges;
  // It may hold whole records behind the offset.
  bool unread = true;
  // It may end in half a record, or its writer may not be done.
  bool unfinished = false;
  // A last row has been taken without its line break.
  bool ends_in_line = false;
  // It has been renamed or packed, as old logs are, and so time does not wait for it.
  bool rotated = false;
  // Its path has been seen without a file, so whatever comes there is new.
  bool vacated = false;
};

// The position of the split that watches a table, unless under 'diff'. It holds those of all files.
struct KnownFiles {
  // The files that were there at first have been dealt with.
  bool started = false;
  uint64_t next_number = 0;
  // Numbered as they came.
  std::map<uint64_t, KnownFile> files;

  [[nodiscard]] Split ToSplit() const;
  static StatusOr<KnownFiles> FromSplit(const Split& split);
};

// The split that reads a known file, so that it has a watermark of its own.
struct FollowedFile {
  uint64_t number = 0;
  // For people.
  std::string path;

  [[nodiscard]] Split ToSplit() const;
  static StatusOr<FollowedFile> FromSplit(const Split& split);
};

// Turns a WatchProgress and the splits of its files, as release 0.1 stored them, into the two above.
StatusOr<std::vector<Split>> MigrateWatch(std::vector<Split> splits);

}  // namespace weir
