// Keeps a writer of an earlier attempt, which may only have been paused, from writing over newer rows.
//
// Each connection holds an advisory lock that names its sink and its attempt, and each attempt leaves its number beside
// the checkpoints. A writer locks and then reads the numbers; its successor leaves its number and then ends the holders
// of older locks. So either the writer sees its successor, or it is ended.
#pragma once

#include <string>

#include "common/connector/sink.h"
#include "common/storage/file_system.h"
#include "connectors/postgres/connection.h"

namespace weir::jdbc {

class Fence {
 public:
  // `directory` is the sink's own.
  Fence(FileSystem& files, std::string directory, const SinkContext& context);

  // For each new connection. Once OK, no earlier attempt or connection of this writer can commit anything.
  // Aborted if a later attempt has begun.
  Status Enter(Connection& connection);

 private:
  Status Claim();
  Status EndEarlierWriters(Connection& connection) const;

  FileSystem& files_;
  std::string directory_;
  uint32_t lock_;
  uint32_t attempt_;
  bool claimed_ = false;
  int last_process_ = 0;
};

}  // namespace weir::jdbc
