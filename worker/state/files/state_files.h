// The files of one backend: new ones, those of the checkpoint that it was restored from, and their way into the next.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "worker/state/files/state_file.h"
#include "worker/state/state_config.h"

namespace weir {

namespace v1 {
class StateFile;
class SubtaskState;
}  // namespace v1

class Fetcher;
class Uploader;

// Thread-safe. Every wait ends if the calling thread is cancelled.
class StateFiles {
 public:
  explicit StateFiles(StateConfig config);
  // Ends its work in the background, and removes the instance's directory. Its files are not read after this.
  ~StateFiles();

  StatusOr<std::unique_ptr<NewStateFile>> Create();

  // Gives a file for each of `stored`, and the same one for the same name. They can be read at once, while the
  // background fetches them. DataLoss names one that is damaged, among those that were checked first. Call it once.
  StatusOr<std::vector<std::shared_ptr<StateFile>>> Inherit(std::span<const v1::StateFile* const> stored,
                                                            uint64_t checkpoint);

  // Adds `files` to `state`, in order, once storage has them all. What was stored for an earlier call is not sent
  // again, whether or not that checkpoint completed. REQUIRES: calls come one at a time, with rising ids, and no
  // checkpoint completes without its call, unless the backend has no files from then on.
  Status Upload(std::span<const std::shared_ptr<StateFile>> files, uint64_t checkpoint, uint64_t last_completed,
                v1::SubtaskState& state);

  // Copies a stored file to a local path, whose directory it makes. DataLoss if the file is missing or damaged.
  Status Download(const v1::StateFile& file, const std::string& to) const;

 private:
  // Null if the configuration has one.
  const std::unique_ptr<StateTransfers> own_transfers_;
  StateConfig config_;
  std::unique_ptr<Fetcher> fetcher_;
  std::unique_ptr<Uploader> uploader_;
  std::atomic<uint64_t> created_ = 0;
};

}  // namespace weir
