// What workers and the coordinator both do with the files that a checkpoint names: find, read and check them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/storage/file_system.h"

struct XXH3_state_s;

namespace weir {

namespace v1 {
class CheckpointMetadata;
class StateFile;
}  // namespace v1

// That of StateFile.checksum, of bytes that come a block at a time.
class FileChecksum {
 public:
  FileChecksum();

  void Add(std::string_view bytes);
  uint64_t value() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

// Fills all of `into`, or fails.
using BlockReader = std::function<Status(uint64_t offset, std::span<char> into)>;
using BlockConsumer = std::function<Status(std::string_view bytes)>;

// Reads `size` bytes from front to back, hands them to `consume` if that is set, and gives their checksum.
StatusOr<uint64_t> ReadChecksummed(uint64_t size, const BlockReader& read, const BlockConsumer& consume = nullptr);

// Hands over the contents of `file`, which lies at `path`. DataLoss if it proves to be missing or damaged.
Status ReadStateFile(FileSystem& files, const std::string& path, const v1::StateFile& file,
                     const BlockConsumer& consume);

// DataLoss, with `what` such as "its checksum is wrong".
Status DamagedStateFile(std::string_view path, std::string_view what);

// Whether it names a file in a directory, and nothing outside it or hidden.
bool IsPlainName(std::string_view name);
// The id of the checkpoint that the file was stored for, or 0 if its name does not tell.
uint64_t StoredFor(const v1::StateFile& file);

// The files of all subtasks' tables. After a rescale several may name the same, which comes once.
std::vector<const v1::StateFile*> DistinctFiles(const v1::CheckpointMetadata& checkpoint);

}  // namespace weir
