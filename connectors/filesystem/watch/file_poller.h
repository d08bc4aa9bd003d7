// Lists a watched table again and again, and tells which files have stopped changing.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/read/file_split.h"

namespace weir {

class FilePoller {
 public:
  struct Listing {
    // Those that are as they were at the poll before. At the first, those that are not fresh.
    std::vector<FileSplit> settled;
    std::vector<FileSplit> changing;
    // No file has changed, come or gone.
    bool all_settled = false;
    // Otherwise it is empty, and the cause has been reported.
    bool succeeded = false;
    // That cause is that the path names nothing.
    bool missing = false;
  };

  // `table` must be watched, and outlive this.
  explicit FilePoller(const FileTable& table) : table_(table) {}

  // Nothing unless it is time.
  std::optional<Listing> Poll(std::vector<std::string>& warnings);

  [[nodiscard]] bool has_polled_twice() const { return polls_ > 1; }
  [[nodiscard]] int64_t next_poll_us() const { return next_poll_us_; }
  // The files of the last listing, by path.
  [[nodiscard]] const std::map<std::string, FileStamp>& listed() const { return previous_; }

  // Adds a warning, unless it is the same as the last since Recovered.
  void Warn(std::string text, std::vector<std::string>& warnings);
  void Recovered() { last_warning_.clear(); }

 private:
  const FileTable& table_;
  uint64_t polls_ = 0;
  int64_t next_poll_us_ = 0;
  bool failed_ = false;
  std::map<std::string, FileStamp> previous_;
  std::string last_warning_;
};

}  // namespace weir
