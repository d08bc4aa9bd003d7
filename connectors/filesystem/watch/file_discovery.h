// Watches a table under 'ignore' or 'append', where each file with something to read is a split of its own.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "connectors/filesystem/watch/file_tracker.h"

namespace weir {

// What the readers of one subtask share.
class WatchedTable {
 public:
  explicit WatchedTable(std::shared_ptr<const FileTable> table) : table_(std::move(table)) {}

  [[nodiscard]] const std::shared_ptr<const FileTable>& table() const { return table_; }
  [[nodiscard]] bool appends() const { return table_->watch->on_change == OnChange::kAppend; }
  // Null until the discovery has been opened.
  [[nodiscard]] FileTracker* tracker() { return tracker_ ? &*tracker_ : nullptr; }
  void Start(KnownFiles known);
  // As FileTracker::Poll.
  StatusOr<bool> Poll(ReadResult& result);

  // Whether the file needs a split: to be read, or to hold time back.
  [[nodiscard]] bool IsFollowed(uint64_t number);
  // The files of a change log are read strictly in turn. This is the one that the others wait for, if any.
  [[nodiscard]] std::optional<uint64_t> Turn();
  // How soon a reader asks again that waits for another.
  [[nodiscard]] int64_t TurnPauseUs();

 private:
  std::shared_ptr<const FileTable> table_;
  std::optional<FileTracker> tracker_;
  // No file before this one has the turn.
  uint64_t turn_ = 0;
};

// The reader gives no rows, only the splits that it discovers. Its position is that of all files.
std::unique_ptr<SplitReader> OpenFileDiscovery(std::shared_ptr<WatchedTable> watched, KnownFiles known);

}  // namespace weir
