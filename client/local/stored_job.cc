#include "client/local/stored_job.h"

#include <algorithm>
#include <map>

#include "client/local/scratch_directory.h"
#include "common/data/type_proto.h"
#include "coordinator/checkpoint/kept_checkpoint.h"
#include "worker/inspect/operator_state.h"

namespace weir {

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
  WEIR_ASSIGN_OR_RETURN(std::optional<StoredSavepoint> stored, ReadKeptCheckpoint(*files, path));
  is_savepoint_ = !stored;
  if (is_savepoint_) {
    WEIR_ASSIGN_OR_RETURN(stored, ReadSavepoint(*files, path));
  }
  contents_ = std::move(stored->contents);
  return stored->directory;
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
