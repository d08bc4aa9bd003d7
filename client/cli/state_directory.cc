#include "client/cli/state_directory.h"

#include <filesystem>
#include <map>

#include "client/local/local_cluster.h"
#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/checkpoint/savepoint.h"
#include "common/checkpoint/stored_file.h"
#include "common/net/daemon.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

// A manifest has a name and a value on each line. The first has the version, and the last the checksum of those before.
// Version 1 also had two hashes of the script, which are passed over.
constexpr std::string_view kManifestMagic = "weir-state-dir";
constexpr int kManifestVersion = 2;

constexpr StoredFormat kPlanFormat{"plan file", "WEIRPLAN", 2};

std::string WithChecksum(std::string_view lines) {
  return fmt::format("{}checksum {:016x}\n", lines, HashBytes(lines));
}

}  // namespace

StatusOr<StateDirectory> StateDirectory::Open(const std::string& path) {
  if (path.find("://") != std::string::npos) return Unsupported("{} is not a local path", Quoted(path));
  StateDirectory state;
  WEIR_ASSIGN_OR_RETURN(state.lock_, LockDirectory(path));
  std::error_code error;
  state.path_ = std::filesystem::canonical(path, error);
  if (error) return SystemError(error.value(), "resolve", path);
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(state.path_));

  const StatusOr<std::string> manifest = files->ReadAll(state.ManifestPath());
  if (manifest.ok()) {
    WEIR_RETURN_IF_ERROR(state.Parse(*manifest));
    return state;
  }
  if (!absl::IsNotFound(manifest.status())) return manifest.status();
  for (const std::string_view name : {"coordinator", "worker"}) {
    if (!files->Stat(fmt::format("{}/{}", state.path_, name)).ok()) continue;
    return FailedPrecondition("'{}' is missing, though '{}' is there: name a new directory to start afresh",
                              state.ManifestPath(), name);
  }
  state.run_ = RandomHex(16);
  WEIR_RETURN_IF_ERROR(state.Save());
  return state;
}

std::string StateDirectory::JobId(size_t step) const { return fmt::format("{}-{}", run_, step + 1); }

Status StateDirectory::RecordFinished(size_t step) {
  next_step_ = step + 1;
  return Save();
}

std::string StateDirectory::PlanPath(size_t step) const { return fmt::format("{}/plan-{}", path_, step + 1); }

Status StateDirectory::RecordPlan(size_t step, v1::JobGraph plan) const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(path_));
  plan.clear_libraries();
  plan.clear_script();
  RemoveSecrets(plan);
  return WriteStoredFile(*files, PlanPath(step), kPlanFormat, plan);
}

StatusOr<bool> StateDirectory::HasRun(size_t step, v1::JobGraph plan) const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(path_));
  WEIR_RETURN_IF_ERROR(files->Stat(PlanPath(step)).status());
  v1::JobGraph recorded;
  WEIR_RETURN_IF_ERROR(ReadStoredFile(*files, PlanPath(step), kPlanFormat, recorded));
  RemoveSecrets(plan);
  return LocalCluster::ComputesTheSame(recorded, plan);
}

Status StateDirectory::Parse(std::string_view manifest) {
  std::map<std::string_view, std::string_view> values;
  for (const std::string_view line : SplitText(manifest, '\n')) {
    const size_t gap = line.find(' ');
    if (gap != std::string_view::npos) values[line.substr(0, gap)] = line.substr(gap + 1);
  }
  const int64_t version = ToInteger(values[kManifestMagic]).value_or(0);
  if (version > kManifestVersion) {
    return Unsupported("'{}' has format version {}, and this Weir reads version {}", ManifestPath(), version,
                       kManifestVersion);
  }
  if (manifest != WithChecksum(manifest.substr(0, manifest.rfind("checksum "))))
    return DataLoss("'{}' is damaged: name a new directory to start afresh", ManifestPath());
  run_ = values["run"];
  next_step_ = ToInteger(values["next-step"]).value_or(0);
  return OkStatus();
}

Status StateDirectory::Save() const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(path_));
  const std::string lines =
      fmt::format("{} {}\nrun {}\nnext-step {}\n", kManifestMagic, kManifestVersion, run_, next_step_);
  return files->WriteAtomically(ManifestPath(), WithChecksum(lines));
}

}  // namespace weir
