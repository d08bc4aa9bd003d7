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
struct Mandate {
  uint64_t epoch = 0;
  // Once this is false, the coordinator does nothing more.
  std::function<bool()> holds = [] { return true; };
  // In place of that in the data directory.
  std::string jobs_dir;
  // Fenced.
  std::function<StatusOr<FileSystem*>(std::string_view path)> find_files = &FileSystem::For;
  // weir.v1.Leadership.
  grpc::Service* role_service = nullptr;
};

}  // namespace weir
