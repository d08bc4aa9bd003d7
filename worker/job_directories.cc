#include "worker/job_directories.h"

#include <filesystem>
#include <vector>

#include "common/storage/local_file_system.h"
#include "common/storage/spool.h"

namespace weir {
namespace {

std::vector<std::string> NamesIn(const std::string& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

void RemoveTree(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace

JobDirectories::JobDirectories(const std::string& data_dir) : root_(data_dir + "/state") {
  KeepPrivate(root_);
  SetSpoolDirectory(data_dir);
  for (const std::string& job_id : NamesIn(root_)) RemoveTree(Of(job_id) + "/live");
}

StatusOr<std::string> JobDirectories::PlaceFor(const std::string& job_id) const {
  WEIR_RETURN_IF_ERROR(LocalFiles().MakeDirectory(root_));
  return Of(job_id);
}

void JobDirectories::Remove(const std::string& job_id) {
  RemoveTree(Of(job_id));
  const MutexLock lock(mutex_);
  unused_since_.erase(job_id);
}

void JobDirectories::Sweep(const std::set<std::string>& running) {
  constexpr Millis kGrace = 600'000;
  const Millis now = SteadyMillis();
  const MutexLock lock(mutex_);
  for (const std::string& job_id : NamesIn(root_)) {
    if (running.contains(job_id)) {
      unused_since_.erase(job_id);
    } else if (now - unused_since_.try_emplace(job_id, now).first->second > kGrace) {
      RemoveTree(Of(job_id));
      unused_since_.erase(job_id);
    }
  }
}

}  // namespace weir
