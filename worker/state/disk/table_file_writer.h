#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "worker/state/disk/file_format.h"
#include "worker/state/files/state_file.h"

namespace weir {

// What a file's summaries cost in memory, and so how little a lookup reads.
struct FileDensity {
  size_t page_bytes = 0;
  // For each key. 0 for no filter.
  double filter_bits = 0;
};

// Makes one file of file_format.h.
class TableFileWriter {
 public:
  TableFileWriter(std::unique_ptr<NewStateFile> file, FileDensity density)
      : file_(std::move(file)), density_(density) {}

  // REQUIRES: keys ascend.
  Status Add(const DiskEntry& entry);
  uint64_t size() const { return written_ + pending_.size(); }
  // REQUIRES: an entry was added.
  StatusOr<std::shared_ptr<StateFile>> Finish();

 private:
  void ClosePage();
  Status CloseChapter();
  void AddFilter(Chapter& chapter);
  // The entries of a closed page of the open chapter.
  std::string_view PageAt(size_t page) const;

  const std::unique_ptr<NewStateFile> file_;
  const FileDensity density_;
  uint64_t written_ = 0;
  // The pages of the open chapter, and where in them the open page and the last key begin.
  Buffer pending_;
  std::optional<size_t> open_page_;
  size_t last_key_start_ = 0;
  size_t last_key_size_ = 0;
  std::vector<IndexLine> index_;
  std::vector<FilterBits> filtered_;

  FileTotals totals_;
  std::vector<Chapter> chapters_;
  // Of the last closed chapter.
  std::string last_key_;
  std::string summaries_;
};

}  // namespace weir
