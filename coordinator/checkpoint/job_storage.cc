#include "coordinator/checkpoint/job_storage.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/checkpoint/stored_file.h"
#include "common/data/vertices.h"
#include "common/plugin/library_store.h"
#include "common/storage/local_file_system.h"
#include "coordinator/backfill/handover.h"
#include "coordinator/checkpoint/checkpoint_store.h"
#include "coordinator/checkpoint/kept_checkpoint.h"
#include "coordinator/checkpoint/savepoint_copies.h"
#include "coordinator/evolution/inheritance.h"
#include "coordinator/evolution/job_versions.h"
#include "coordinator/sources/source_starts.h"

namespace weir {
namespace {

constexpr std::string_view kRecordSuffix = ".job";

StorageResult PlanAttempt(const PrepareAttempt& request, v1::CheckpointMetadata checkpoint) {
  AttemptPlan plan{.checkpoint = checkpoint.id()};
  WEIR_ASSIGN_OR_RETURN(plan.sources, ResumeSources(*request.graph, request.parallelism, checkpoint, request.drained,
                                                    request.round.get()));
  for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
    std::vector<v1::SubtaskState>& states = plan.states[state.operator_uid()];
    state.clear_origin();
    states.push_back(std::move(state));
  }
  return plan;
}

void Describe(const v1::JobGraph& graph, v1::CheckpointMetadata& checkpoint) {
  *checkpoint.mutable_graph() = graph;
  checkpoint.mutable_graph()->clear_script();
  RemoveSecrets(*checkpoint.mutable_graph());
}

Status WriteWithCarriedStates(const WriteCheckpoint& request, CheckpointStore& store) {
  v1::CheckpointMetadata merged = request.metadata;
  Describe(*request.graph, merged);
  if (request.carried.empty()) return store.Write(merged);
  WEIR_ASSIGN_OR_RETURN(const v1::CheckpointMetadata previous, store.Load(request.previous));
  merged.clear_states();
  for (const v1::SubtaskState& state : request.metadata.states()) {
    if (!request.carried.contains(state.operator_uid())) *merged.add_states() = state;
  }
  for (const v1::SubtaskState& state : previous.states()) {
    if (request.carried.contains(state.operator_uid())) *merged.add_states() = state;
  }
  return store.Write(merged);
}

// Output that was pending even before the predecessor's time keeps the one that it has.
void NamePredecessor(const v1::Predecessor& predecessor, const v1::JobGraph& graph, v1::CheckpointMetadata& start) {
  for (v1::SubtaskState& state : *start.mutable_states()) {
    const auto op = std::ranges::find(graph.operators(), state.operator_uid(), &v1::Operator::uid);
    const bool writes = op != graph.operators().end() && WritesOutput(*op);
    if (writes && !state.has_predecessor()) *state.mutable_predecessor() = predecessor;
  }
}

StorageResult MakeRound(const ReadRound& request, CheckpointStore& store) {
  WEIR_ASSIGN_OR_RETURN(const v1::CheckpointMetadata checkpoint, store.Load(request.checkpoint));
  WEIR_ASSIGN_OR_RETURN(Round round,
                        RoundUpTo(*request.graph, checkpoint, *request.plan, request.number, request.last));
  return AttemptPlan{.round = std::make_shared<const Round>(std::move(round))};
}

// The shadow stores those itself that have come with the new job.
Status LendLibraries(const BackfillPlan& plan, CheckpointStore& store) {
  for (const v1::Library& library : plan.shadow.libraries()) {
    if (!library.content().empty()) continue;
    WEIR_ASSIGN_OR_RETURN(const std::string content, FetchLibrary(store.files(), store.directory(), library));
    WEIR_RETURN_IF_ERROR(StoreLibrary(store.files(), BackfillDirectory(store.directory()), content));
  }
  return OkStatus();
}

Status AddRebuiltStates(const RebuiltState& rebuilt, CheckpointStore& store, v1::CheckpointMetadata& start) {
  CheckpointStore shadow(store.files(), BackfillDirectory(store.directory()), rebuilt.shadow_id);
  WEIR_ASSIGN_OR_RETURN(v1::CheckpointMetadata last, shadow.Load(rebuilt.checkpoint));
  WEIR_ASSIGN_OR_RETURN(v1::CheckpointMetadata taken, TakeRebuiltStates(*rebuilt.plan, std::move(last), start));
  WEIR_RETURN_IF_ERROR(
      ImportStateFiles({store.files(), shadow.directory()}, {store.files(), store.directory()}, taken));
  start.mutable_states()->MergeFrom(taken.states());
  return OkStatus();
}

Status RemoveAllButLibraries(FileSystem& files, const std::string& directory) {
  if (absl::IsNotFound(files.Stat(directory + "/libraries").status())) return files.Remove(directory);
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> entries, files.List(directory));
  for (const FileInfo& entry : entries) {
    if (entry.name != "libraries") WEIR_RETURN_IF_ERROR(files.Remove(directory + "/" + entry.name));
  }
  return OkStatus();
}

StorageResult WithoutPlan(const Status& status) {
  WEIR_RETURN_IF_ERROR(status);
  return AttemptPlan{};
}

}  // namespace

JobStorage::JobStorage(std::string jobs_dir, FileSystemFinder find_files)
    : jobs_dir_(std::move(jobs_dir)), find_files_(std::move(find_files)) {}

StatusOr<std::vector<v1::JobRecord>> JobStorage::LoadJobs() const {
  std::vector<v1::JobRecord> records;
  if (jobs_dir_.empty()) return records;
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(jobs_dir_));
  WEIR_RETURN_IF_ERROR(files->MakeDirectory(jobs_dir_));
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, files->List(jobs_dir_));
  for (const FileInfo& file : listed) {
    const std::string path = jobs_dir_ + "/" + file.name;
    if (file.name.starts_with('.') && file.name.ends_with(".tmp")) WEIR_RETURN_IF_ERROR(files->Remove(path));
    if (!file.name.ends_with(kRecordSuffix)) continue;
    v1::JobRecord& record = records.emplace_back();
    if (const Status read = ReadStoredFile(*files, path, kJobFormat, record); !read.ok()) {
      return Status(read.code(), fmt::format("{}; remove the file to go on without its job", Message(read)));
    }
    if (file.name != record.request().job_id() + std::string(kRecordSuffix)) {
      return DataLoss("the job file '{}' holds job {}; remove the file or give it back its name", path,
                      record.request().job_id());
    }
  }
  return records;
}

Status JobStorage::ReplaceRecord(const std::string& job_id, const v1::JobRecord* record) const {
  if (jobs_dir_.empty()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(jobs_dir_));
  const std::string path = fmt::format("{}/{}{}", jobs_dir_, job_id, kRecordSuffix);
  return record == nullptr ? files->Remove(path) : WriteStoredFile(*files, path, kJobFormat, *record);
}

StatusOr<std::optional<v1::JobRecord>> JobStorage::FindRecord(const std::string& jobs_dir,
                                                              const std::string& job_id) const {
  if (jobs_dir.empty()) return std::nullopt;
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(jobs_dir));
  const std::string path = fmt::format("{}/{}{}", jobs_dir, job_id, kRecordSuffix);
  if (absl::IsNotFound(files->Stat(path).status())) return std::nullopt;
  v1::JobRecord record;
  WEIR_RETURN_IF_ERROR(ReadStoredFile(*files, path, kJobFormat, record));
  return record;
}

StatusOr<StartingState> JobStorage::CompleteCheckpoint(FileSystem& files, const std::string& path,
                                                       StoredSavepoint kept) const {
  const std::string job_id = kept.contents.checkpoint().job_id();
  WEIR_RETURN_IF_ERROR(CheckId("job", job_id));
  WEIR_ASSIGN_OR_RETURN(std::optional<v1::JobRecord> record, FindRecord(jobs_dir_, job_id));
  if (record && !record->status().ended()) {
    return FailedPrecondition(
        "the checkpoint '{}' belongs to job {}, which has not ended: start from `weir savepoint {}` instead", path,
        job_id, job_id);
  }
  // The data directory of another coordinator has its records beside its checkpoints.
  if (const std::string suffix = "/checkpoints/" + job_id; !record && kept.directory.ends_with(suffix)) {
    const std::string data_dir = kept.directory.substr(0, kept.directory.size() - suffix.size());
    WEIR_ASSIGN_OR_RETURN(record, FindRecord(data_dir + "/jobs", job_id));
  }
  const uint64_t newest = record && !record->retained().empty() ? *record->retained().rbegin() : UINT64_MAX;
  if (kept.contents.checkpoint().id() > newest) {
    // It was written, but never completed.
    const std::string complete = fmt::format("{}/{}{}", kept.directory, kMetadataPrefix, newest);
    WEIR_ASSIGN_OR_RETURN(std::optional<StoredSavepoint> older, ReadKeptCheckpoint(files, complete));
    if (!older) return DataLoss("the checkpoint file '{}' is missing", complete);
    kept = *std::move(older);
  }

  StartingState start = {std::move(kept)};
  v1::Savepoint& contents = start.contents;
  const uint64_t id = contents.checkpoint().id();
  if (contents.graph().operators().empty()) {
    if (!record || std::ranges::count(record->retained(), id) == 0) {
      return FailedPrecondition(
          "release 0.1 wrote the checkpoint '{}', so only the record of job {} says what it holds: submit to the "
          "coordinator that ran that job",
          path, job_id);
    }
    *contents.mutable_graph() = GraphOfState(*record);
    RemoveSecrets(*contents.mutable_graph());
  }
  WEIR_ASSIGN_OR_RETURN(const Options options, OptionsOf(contents.graph()));
  contents.set_key_groups(options.Integer(opt::kMaxParallelism));
  contents.set_drained(id == newest && record->drained());
  if (id == newest && record->committed()) {
    WEIR_RETURN_IF_ERROR(ForgetCommittedOutput(contents.graph(), *contents.mutable_checkpoint()));
    return start;
  }
  start.predecessor.emplace().set_job_id(job_id);
  start.predecessor->set_checkpoint_dir(start.directory);
  start.predecessor->set_attempt(record ? record->status().attempt() + 1 : INT32_MAX);
  return start;
}

StatusOr<StartingState> JobStorage::LoadSavepoint(const std::string& path) const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(path));
  WEIR_ASSIGN_OR_RETURN(std::optional<StoredSavepoint> kept, ReadKeptCheckpoint(*files, path));
  StartingState start;
  if (kept) {
    WEIR_ASSIGN_OR_RETURN(start, CompleteCheckpoint(*files, path, *std::move(kept)));
  } else {
    WEIR_ASSIGN_OR_RETURN(StoredSavepoint savepoint, ReadSavepoint(*files, path));
    start = {std::move(savepoint)};
  }
  WEIR_RETURN_IF_ERROR(CheckSavepointFiles(*files, start));
  return start;
}

StatusOr<v1::CheckpointMetadata> JobStorage::StartingPoint(const PrepareAttempt& request,
                                                           CheckpointStore& store) const {
  v1::CheckpointMetadata start;
  if (request.checkpoint) {
    WEIR_ASSIGN_OR_RETURN(start, store.Load(*request.checkpoint));
    WEIR_RETURN_IF_ERROR(store.MakeDirectories());
    return start;
  }
  if (request.inheritance) {
    WEIR_ASSIGN_OR_RETURN(start, Inherit(request, store));
  }
  WEIR_RETURN_IF_ERROR(BeginSources(*request.graph, request.parallelism, start));
  start.set_job_id(store.job_id());
  Describe(*request.graph, start);
  WEIR_RETURN_IF_ERROR(store.MakeDirectories());
  WEIR_RETURN_IF_ERROR(store.Write(start));
  return start;
}

StatusOr<v1::CheckpointMetadata> JobStorage::Inherit(const PrepareAttempt& request, CheckpointStore& store) const {
  const Inheritance& from = *request.inheritance;
  v1::CheckpointMetadata start;
  if (from.savepoint.empty()) {
    WEIR_ASSIGN_OR_RETURN(v1::CheckpointMetadata old, store.Load(from.old_checkpoint));
    if (from.only_starts) return InheritStarts(*from.old_graph, old, *request.graph);
    WEIR_ASSIGN_OR_RETURN(start, InheritStates(*from.old_graph, std::move(old), from.committed, *request.graph));
    start.set_id(from.new_checkpoint);
    if (from.rebuilt) WEIR_RETURN_IF_ERROR(AddRebuiltStates(*from.rebuilt, store, start));
    return start;
  }
  WEIR_ASSIGN_OR_RETURN(const StartingState savepoint, LoadSavepoint(from.savepoint));
  const v1::Savepoint& saved = savepoint.contents;
  WEIR_RETURN_IF_ERROR(Annotate(CheckStateFits(saved, *request.graph), "the savepoint"));
  WEIR_ASSIGN_OR_RETURN(
      start, InheritStates(saved.graph(), saved.checkpoint(), /*committed=*/!savepoint.predecessor, *request.graph));
  if (savepoint.predecessor) NamePredecessor(*savepoint.predecessor, *request.graph, start);
  start.set_id(from.new_checkpoint);
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(savepoint.directory));
  WEIR_RETURN_IF_ERROR(store.MakeDirectories());
  WEIR_RETURN_IF_ERROR(ImportStateFiles({*files, savepoint.directory}, {store.files(), store.directory()}, start));
  return start;
}

Status JobStorage::Export(const WriteSavepoint& request, CheckpointStore& store) const {
  v1::Savepoint savepoint = request.savepoint;
  WEIR_ASSIGN_OR_RETURN(*savepoint.mutable_checkpoint(), store.Load(request.checkpoint));
  savepoint.mutable_checkpoint()->clear_graph();
  WEIR_RETURN_IF_ERROR(ForgetCommittedOutput(savepoint.graph(), *savepoint.mutable_checkpoint()));
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(request.path));
  return ExportSavepoint({store.files(), store.directory()}, {*files, request.path}, std::move(savepoint));
}

Status JobStorage::CheckHistory(const std::string& job_id, const std::string& checkpoint_dir,
                                const ReadRound& first) const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(checkpoint_dir));
  CheckpointStore store(*files, checkpoint_dir, job_id);
  WEIR_ASSIGN_OR_RETURN(const AttemptPlan read, MakeRound(first, store));
  return weir::CheckHistory(first.plan->shadow, *read.round);
}

StorageResult JobStorage::Run(const StorageRequest& request) const {
  KeepPrivate(request.checkpoint_dir);
  const StorageRequest::Operation& operation = request.operation;
  if (const auto* save = std::get_if<SaveJob>(&operation)) {
    for (const std::string& content : save->libraries) {
      WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(request.checkpoint_dir));
      WEIR_RETURN_IF_ERROR(StoreLibrary(*files, request.checkpoint_dir, content));
    }
    return WithoutPlan(save->only_libraries ? OkStatus() : ReplaceRecord(request.job_id, &save->record));
  }
  if (std::holds_alternative<ForgetJob>(operation)) return WithoutPlan(ReplaceRecord(request.job_id, nullptr));
  if (const auto* make = std::get_if<MakeSavepointDirectory>(&operation)) {
    WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(make->directory));
    return WithoutPlan(files->MakeDirectory(make->directory));
  }

  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(request.checkpoint_dir));
  CheckpointStore store(*files, request.checkpoint_dir, request.job_id);
  if (const auto* prepare = std::get_if<PrepareAttempt>(&operation)) {
    WEIR_ASSIGN_OR_RETURN(v1::CheckpointMetadata start, StartingPoint(*prepare, store));
    return PlanAttempt(*prepare, std::move(start));
  }
  if (const auto* write = std::get_if<WriteCheckpoint>(&operation))
    return WithoutPlan(WriteWithCarriedStates(*write, store));
  if (const auto* save = std::get_if<WriteSavepoint>(&operation)) return WithoutPlan(Export(*save, store));
  if (const auto* sweep = std::get_if<SweepCheckpoints>(&operation)) return WithoutPlan(store.Sweep(sweep->retained));
  if (const auto* read = std::get_if<ReadRound>(&operation)) {
    if (read->number == 1) WEIR_RETURN_IF_ERROR(LendLibraries(*read->plan, store));
    return MakeRound(*read, store);
  }
  if (std::holds_alternative<DiscardBackfill>(operation))
    return WithoutPlan(files->Remove(BackfillDirectory(request.checkpoint_dir)));
  if (std::get<DiscardCheckpoints>(operation).keeps_libraries)
    return WithoutPlan(RemoveAllButLibraries(*files, request.checkpoint_dir));
  return WithoutPlan(store.Discard());
}

}  // namespace weir
