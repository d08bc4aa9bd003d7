#include "common/plugin/library_store.h"

#include "common/base/bytes.h"
#include "common/base/strings.h"

namespace weir {
namespace {

std::string LibraryPath(const std::string& checkpoint_dir, std::string_view digest) {
  return fmt::format("{}/libraries/{}.so", checkpoint_dir, digest);
}

}  // namespace

std::string DigestOf(std::string_view content) { return fmt::format("{:016x}", HashBytes(content)); }

Status CheckLibraries(const v1::JobGraph& graph) {
  for (const v1::Library& library : graph.libraries()) {
    if (library.content().size() > kMaxLibraryBytes)
      return InvalidArgument("the library {} is larger than {} MB", Quoted(library.name()), kMaxLibraryBytes >> 20);
    if (library.content().empty() || DigestOf(library.content()) != library.digest())
      return InvalidArgument("the content of the library {} does not match its digest", Quoted(library.name()));
  }
  return OkStatus();
}

std::vector<std::string> TakeLibraries(v1::JobGraph& graph) {
  std::vector<std::string> contents;
  for (v1::Library& library : *graph.mutable_libraries()) {
    if (!library.content().empty()) contents.push_back(std::exchange(*library.mutable_content(), {}));
  }
  return contents;
}

Status StoreLibrary(FileSystem& files, const std::string& checkpoint_dir, std::string_view content) {
  WEIR_RETURN_IF_ERROR(files.MakeDirectory(checkpoint_dir + "/libraries"));
  return files.WriteAtomically(LibraryPath(checkpoint_dir, DigestOf(content)), content);
}

StatusOr<std::string> FetchLibrary(FileSystem& files, const std::string& checkpoint_dir, const v1::Library& library) {
  const std::string path = LibraryPath(checkpoint_dir, library.digest());
  StatusOr<std::string> content = files.ReadAll(path);
  if (absl::IsNotFound(content.status()) || (content.ok() && DigestOf(*content) != library.digest())) {
    return DataLoss("the job's copy of {} at '{}' is {}; submit the job again", Quoted(library.name()), path,
                    content.ok() ? "damaged" : "missing");
  }
  return content;
}

}  // namespace weir
