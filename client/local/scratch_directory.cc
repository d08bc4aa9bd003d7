#include "client/local/scratch_directory.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>

namespace weir {

StatusOr<std::string> MakePrivateDirectory() {
  std::error_code error;
  std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (!error) parent = std::filesystem::absolute(parent, error);
  if (error) return Unavailable("there is no temporary directory ({}): set TMPDIR to one", error.message());
  std::string path = parent / "weir-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return SystemError(errno, "make a directory in", parent.native());
  return path;
}

void RemoveScratchDirectory(const std::string& path) {
  // Tasks that still run may add a file to a directory that is being removed.
  constexpr int kTries = 3;
  for (int i = 0; i < kTries && !path.empty(); ++i) {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    if (!error) return;
  }
}

}  // namespace weir
