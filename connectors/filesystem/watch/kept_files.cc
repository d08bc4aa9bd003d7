#include "connectors/filesystem/watch/kept_files.h"

#include <algorithm>

namespace weir {

void KeptFiles::Keep(OpenFile file) {
  constexpr size_t kMostFiles = 64;
  if (files_.size() == kMostFiles) files_.pop_front();
  files_.push_back(std::move(file));
}

OpenFile KeptFiles::Take(uint64_t number) {
  const auto kept = std::ranges::find(files_, number, &OpenFile::number);
  if (kept == files_.end()) return {.number = number};
  OpenFile file = std::move(*kept);
  files_.erase(kept);
  return file;
}

void KeptFiles::CloseRemoved() {
  std::erase_if(files_, [](const OpenFile& file) {
    ReadableFile& handle = file.bytes->whole();
    if (file.has_rest || !handle.IsRemoved() || handle.IsBeingWritten()) return false;
    const StatusOr<FileInfo> now = handle.Stat();
    return !now.ok() || now->size <= file.bytes->size();
  });
}

}  // namespace weir
