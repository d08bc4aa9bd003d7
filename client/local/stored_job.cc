#include "client/local/stored_job.h"

#include <algorithm>
#include <map>

#include "client/local/scratch_directory.h"
#include "common/base/strings.h"
#include "common/checkpoint/savepoint.h"
#include "common/checkpoint/stored_file.h"
#include "common/data/type_proto.h"
#include "coordinator/checkpoint/checkpoint_store.h"
#include "worker/inspect/operator_state.h"

namespace weir {
namespace {

// Negative unless it is the name of a checkpoint's metadata.
int64_t CheckpointIdOf(std::string_view name) {
  return name.starts_with(kMetadataPrefix) ? ToInteger(name.substr(kMetadataPrefix.size())).value_or(-1) : -1;
}

// Empty if `path` is neither a checkpoint's metadata nor a directory of such.
std::string FindCheckpoint(FileSystem& files, const std::string& path) {
  const StatusOr<FileInfo> info = files.Stat(path);
  if (info.ok() && !info->is_directory) return CheckpointIdOf(path.substr(path.rfind('/') + 1)) >= 0 ? path : "";
  const std::vector<FileInfo> listed = files.List(path).value_or(std::vector<FileInfo>());
  const auto newest =
      std::ranges::max_element(listed, {}, [](const FileInfo& file) { return CheckpointIdOf(file.name); });
  return newest == listed.end() || CheckpointIdOf(newest->name) < 0 ? "" : path + "/" + newest->name;
}

// The checkpoint directory of the one job in a state directory. Any other path stays as it is.
StatusOr<std::string> LookIntoStateDirectory(FileSystem& files, const std::string& path) {
  const std::string checkpoints = path + "/coordinator/checkpoints";
  std::vector<std::string> jobs;
  for (const FileInfo& job : files.List(checkpoints).value_or(std::vector<FileInfo>()))
    jobs.push_back(checkpoints + "/" + job.name);
  if (jobs.size() > 1) return InvalidArgument("'{}' holds several jobs; name one of {}", path, JoinText(jobs, ", "));
  return jobs.empty() ? path : jobs.front();
}

}  // namespace

StatusOr<std::unique_ptr<StoredJob>> StoredJob::Open(const std::string& path) {
  std::unique_ptr<StoredJob> job(new StoredJob());
  WEIR_ASSIGN_OR_RETURN(const std::string directory, job->ReadMetadata(AbsolutePath(path)));
  WEIR_ASSIGN_OR_RETURN(job->scratch_dir_, MakePrivateDirectory());
  job->state_dir_ = directory + "/state";
  job->ListOperators();
  return job;
}

StatusOr<std::string> StoredJob::ReadMetadata(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(path));
  WEIR_ASSIGN_OR_RETURN(const std::string place, LookIntoStateDirectory(*files, path));
  if (const std::string checkpoint = FindCheckpoint(*files, place); !checkpoint.empty()) {
    WEIR_RETURN_IF_ERROR(ReadStoredFile(*files, checkpoint, kCheckpointFormat, *contents_.mutable_checkpoint()));
    return checkpoint.substr(0, checkpoint.rfind('/'));
  }
  WEIR_ASSIGN_OR_RETURN(StoredSavepoint savepoint, ReadSavepoint(*files, path));
  contents_ = std::move(savepoint.contents);
  return savepoint.directory;
}

void StoredJob::ListOperators() {
  std::map<std::string, size_t> places;
  const auto place_of = [&](const std::string& uid) -> StoredOperator& {
    const auto [place, is_new] = places.emplace(uid, operators_.size());
    if (is_new) operators_.push_back({.uid = uid, .name = uid});
    return operators_[place->second];
  };
  for (const v1::Operator& spec : contents_.graph().operators()) {
    StoredOperator& op = place_of(spec.uid());
    op.name = spec.name();
    op.spec = &spec;
  }
  for (const v1::SubtaskState& state : contents_.checkpoint().states())
    place_of(state.operator_uid()).subtasks.push_back(&state);
  std::erase_if(operators_, [](const StoredOperator& op) {
    const bool is_connector = op.spec != nullptr && (op.spec->has_source() || op.spec->has_sink());
    return std::ranges::none_of(op.subtasks, [&](const v1::SubtaskState* state) {
      return is_connector || !state->tables().empty() || !state->splits().empty() || !state->items().empty();
    });
  });
}

OperatorState StoredJob::StateOf(const StoredOperator& op) const {
  OperatorState state = {.op = op.spec, .subtasks = op.subtasks, .state_dir = state_dir_, .scratch_dir = scratch_dir_};
  const auto& specs = contents_.graph().operators();
  if (op.spec != nullptr && !op.spec->inputs().empty() && std::cmp_less(op.spec->inputs(0).from(), specs.size()))
    state.input = TypeFromProto(specs[static_cast<int>(op.spec->inputs(0).from())].output_type()).value_or(Type());
  return state;
}

StatusOr<std::vector<TableSummary>> StoredJob::Describe(const StoredOperator& op) const {
  return StateOf(op).Describe();
}

StatusOr<std::vector<TableSummary>> StoredJob::Measure(const StoredOperator& op) const { return StateOf(op).Measure(); }

Status StoredJob::Dump(const StoredOperator& op, const std::string& table,
                       const std::function<Status(const Batch&)>& visit) const {
  return StateOf(op).Dump(table, visit);
}

std::function<void()> StoredJob::Cleanup() const {
  return [directory = scratch_dir_] { RemoveScratchDirectory(directory); };
}

}  // namespace weir
