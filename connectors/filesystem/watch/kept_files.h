#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "connectors/filesystem/read/file_reader.h"
#include "connectors/filesystem/watch/file_likeness.h"

namespace weir {

// A watched file as its subtask has it open.
struct OpenFile {
  // Of the FollowedFile.
  uint64_t number = 0;
  uint64_t edition = 0;
  std::shared_ptr<ListedBytes> bytes;
  // Null unless it stands at the file's place.
  std::unique_ptr<FileReader> reader;
  // Some of `bytes` are yet to be read.
  bool has_rest = false;
};

// The files that a subtask has read last stay open between their splits. So one that grows is not decoded from its
// start again, and what is written to one just before it is removed or moved away can still be read.
class KeptFiles {
 public:
  void Keep(OpenFile file);
  // Without `bytes` if it is not kept.
  OpenFile Take(uint64_t number);
  // Frees the space of those that are removed and read to their end.
  void CloseRemoved();

 private:
  // The oldest comes first.
  std::deque<OpenFile> files_;
};

}  // namespace weir
