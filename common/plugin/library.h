// A user's shared library, loaded into this process.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/options/options.h"
#include "common/base/status.h"
#include "common/storage/file_system.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

namespace abi {
class Module;
}  // namespace abi

// One call of a library's entry point. Immutable, so any thread may use it. The code itself stays
// loaded, once for each content, until the process ends.
class Library {
 public:
  // Reads a file on the client, under the `s3.*` options of `session`.
  // InvalidArgument says why it cannot be used: for one that was built
  // against an incompatible SDK, with both versions.
  static StatusOr<std::shared_ptr<const Library>> Read(const std::string& path, std::vector<std::string> arguments,
                                                       const Options& session);
  // Loads a job's library on a worker.
  static StatusOr<std::shared_ptr<const Library>> Fetch(FileSystem& files, const std::string& checkpoint_dir,
                                                        const v1::Library& library);
  // One that something in this process holds.
  static StatusOr<std::shared_ptr<const Library>> Find(std::string_view id);

  Library(v1::Library description, std::unique_ptr<abi::Module> module);
  ~Library();

  // With its content only if it came from Read.
  const v1::Library& description() const { return description_; }
  const abi::Module& module() const { return *module_; }

 private:
  v1::Library description_;
  std::unique_ptr<abi::Module> module_;
};

}  // namespace weir
