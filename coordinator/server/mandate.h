// The right to act as a cluster's coordinator.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/storage/file_system.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace weir {

// What an elected leader has for one term. The defaults are those of a coordinator without standbys.
// What it refers to must outlive the Coordinator, which calls its functions from any thread.
struct Mandate {
  uint64_t epoch = 0;
  // Once this is false, the coordinator does nothing more.
  std::function<bool()> holds = [] { return true; };
  // Where the jobs' records are, in place of the data directory.
  std::string jobs_dir;
  // As FileSystem::For, but fenced: see coordinator/leadership/fenced_file_system.h.
  std::function<StatusOr<FileSystem*>(std::string_view path)> find_files = &FileSystem::For;
  // weir.v1.Leadership, to be served beside the coordinator's own services.
  grpc::Service* role_service = nullptr;
};

}  // namespace weir
