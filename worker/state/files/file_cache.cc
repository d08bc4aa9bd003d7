#include "worker/state/files/file_cache.h"

#include <filesystem>
#include <utility>

namespace weir {
namespace {

namespace fs = std::filesystem;

FileCache::Files EntriesOf(const std::string& directory) {
  FileCache::Files entries;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end; entry.increment(error))
    entries.emplace(entry->path().filename(), entry->path());
  return entries;
}

}  // namespace

FileCache::FileCache(std::string directory, uint32_t subtask)
    : directory_(std::move(directory)), own_directory_(fmt::format("{}/{}", directory_, subtask)) {}

FileCache::Files FileCache::List() const {
  Files files;
  for (const auto& [subtask, path] : EntriesOf(directory_)) files.merge(EntriesOf(path));
  return files;
}

void FileCache::Keep(const Files& files) const {
  std::error_code ignored;
  const Files present = EntriesOf(own_directory_);
  for (const auto& [name, path] : present) {
    if (!files.contains(name)) fs::remove(path, ignored);
  }
  if (present.empty() && !files.empty()) fs::create_directories(own_directory_, ignored);
  for (const auto& [name, path] : files) {
    if (!path.empty() && !present.contains(name)) fs::create_hard_link(path, own_directory_ + "/" + name, ignored);
  }
}

void FileCache::Discard() const {
  std::error_code ignored;
  for (const auto& [subtask, directory] : EntriesOf(directory_)) {
    for (const auto& [name, path] : EntriesOf(directory)) fs::remove(path, ignored);
  }
}

Status FileCache::Distrust(std::string_view path, std::string_view what) const {
  Discard();
  return Unavailable("the worker's state file '{}' is damaged: {}; a restart takes the state from the checkpoint", path,
                     what);
}

}  // namespace weir
