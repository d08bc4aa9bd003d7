#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/read/file_split.h"

namespace weir {

// While a file is being packed, or rotated by copying, its rows are there twice. This finds such copies: by a name
// such as "log.1" or "log.gz" beside "log", and by holding nothing but what that begins with.
class CopyFinder {
 public:
  // `table` must outlive this.
  explicit CopyFinder(const FileTable& table) : table_(table) {}

  // Takes the copies out of `files`. `listed` has the path of each file of the table. Only "log.gz" stays a copy of
  // "log" once it has long been still.
  Status DropCopies(std::vector<FileSplit>& files, const std::map<std::string, FileStamp>& listed);

  // Whether the last call dropped the file as a copy of the one at `original`.
  [[nodiscard]] bool WasCopy(const FileSplit& file, const std::string& original) const;

 private:
  struct Verdict {
    FileStamp stamp;
    // Empty if it is no copy.
    std::string original;
    uint64_t original_size = 0;
  };

  [[nodiscard]] StatusOr<Verdict> Judge(const FileSplit& file, const std::map<std::string, FileStamp>& listed) const;

  const FileTable& table_;
  std::map<std::string, Verdict> verdicts_;
};

}  // namespace weir
