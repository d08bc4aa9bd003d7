// What is remembered of the files of a watched table, and how that is stored.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "connectors/filesystem/file_table.h"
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
  // Of its split when that was last given back, if it still holds time back.
  Millis watermark = kMinTime;
};

// The state of the enumerator under 'ignore' and 'append', and the position of the one split under 'reread'.
struct KnownFiles {
  // The files that were there at first have been dealt with.
  bool started = false;
  uint64_t next_number = 0;
  // Numbered as they came.
  std::map<uint64_t, KnownFile> files;
  // How often rows that were read have gone from the table, and the name of the latest file that they were in.
  uint64_t losses = 0;
  std::string last_loss;

  void NoteLoss(const KnownFile& file) {
    ++losses;
    last_loss = file.place.path.substr(file.place.path.rfind('/') + 1);
  }

  [[nodiscard]] std::string Encode() const;
  // Brings what either of these two gave up to date, if only the files with `numbers` have changed since. That is much
  // quicker than Encode where files are many, and the bytes grow by their entries.
  void Amend(std::string& encoded, std::span<const uint64_t> numbers) const;
  static StatusOr<KnownFiles> Decode(std::string_view bytes);
};

// The split of a known file that is lent to a subtask. Its reader moves `file` on.
struct FollowedFile {
  uint64_t number = 0;
  KnownFile file;
  // Rises whenever bytes that were there may have changed.
  uint64_t edition = 0;
  // No path in the table or beside it leads to the file.
  bool missing = false;
  // It has been out of the table for two polls.
  bool has_left = false;
  // The later files of a change log wait for it, so the split ends when all whole records are read.
  bool has_turn = false;
  // Its subtask has it open. On the way there: it may go on using that.
  bool is_open = false;

  [[nodiscard]] bool HoldsTime(OnChange on_change) const;

  static std::string IdOf(uint64_t number);
  [[nodiscard]] Split ToSplit() const;
  static StatusOr<FollowedFile> FromSplit(const Split& split);
};

// The position of the one split under 'diff'.
struct WatchProgress {
  // The files that were there at first have been dealt with.
  bool started = false;
  // By path, as each file was when it was last taken.
  std::map<std::string, FileStamp> taken;

  [[nodiscard]] std::string Encode() const;
  static StatusOr<WatchProgress> Decode(std::string_view bytes);
};

}  // namespace weir
