#include "coordinator/checkpoint/job_storage.h"

#include "common/checkpoint/stored_file.h"
#include "common/plugin/library_store.h"
#include "common/storage/local_file_system.h"
#include "coordinator/checkpoint/checkpoint_store.h"
#include "coordinator/checkpoint/savepoint_copies.h"
#include "coordinator/evolution/inheritance.h"
#include "coordinator/sources/source_starts.h"

namespace weir {
namespace {

constexpr std::string_view kRecordSuffix = ".job";

StorageResult PlanAttempt(const PrepareAttempt& request, v1::CheckpointMetadata checkpoint) {
  AttemptPlan plan{.checkpoint = checkpoint.id()};
  WEIR_ASSIGN_OR_RETURN(plan.sources, ResumeSources(*request.graph, request.parallelism, checkpoint, request.drained));
  for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
    std::vector<v1::SubtaskState>& states = plan.states[state.operator_uid()];
    states.push_back(std::move(state));
  }
  return plan;
}

Status WriteWithCarriedStates(const WriteCheckpoint& request, CheckpointStore& store) {
  if (request.carried.empty()) return store.Write(request.metadata);
  WEIR_ASSIGN_OR_RETURN(const v1::CheckpointMetadata previous, store.Load(request.previous));
  v1::CheckpointMetadata merged = request.metadata;
  merged.clear_states();
  for (const v1::SubtaskState& state : request.metadata.states()) {
    if (!request.carried.contains(state.operator_uid())) *merged.add_states() = state;
  }
  for (const v1::SubtaskState& state : previous.states()) {
    if (request.carried.contains(state.operator_uid())) *merged.add_states() = state;
  }
  return store.Write(merged);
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

StatusOr<StoredSavepoint> JobStorage::LoadSavepoint(const std::string& path) const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(path));
  WEIR_ASSIGN_OR_RETURN(StoredSavepoint savepoint, ReadSavepoint(*files, path));
  WEIR_RETURN_IF_ERROR(CheckSavepointFiles(*files, savepoint));
  return savepoint;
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
  WEIR_RETURN_IF_ERROR(store.MakeDirectories());
  WEIR_RETURN_IF_ERROR(store.Write(start));
  return start;
}

StatusOr<v1::CheckpointMetadata> JobStorage::Inherit(const PrepareAttempt& request, CheckpointStore& store) const {
  const Inheritance& from = *request.inheritance;
  v1::CheckpointMetadata start;
  if (from.savepoint.empty()) {
    WEIR_ASSIGN_OR_RETURN(v1::CheckpointMetadata old, store.Load(from.old_checkpoint));
    WEIR_ASSIGN_OR_RETURN(start, InheritStates(*from.old_graph, std::move(old), from.committed, *request.graph));
    start.set_id(from.new_checkpoint);
    return start;
  }
  WEIR_ASSIGN_OR_RETURN(const StoredSavepoint savepoint, LoadSavepoint(from.savepoint));
  const v1::Savepoint& saved = savepoint.contents;
  WEIR_RETURN_IF_ERROR(Annotate(CheckStateFits(saved, *request.graph), "the savepoint"));
  WEIR_ASSIGN_OR_RETURN(start, InheritStates(saved.graph(), saved.checkpoint(), /*committed=*/true, *request.graph));
  start.set_id(from.new_checkpoint);
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(savepoint.directory));
  WEIR_RETURN_IF_ERROR(store.MakeDirectories());
  WEIR_RETURN_IF_ERROR(ImportStateFiles({*files, savepoint.directory}, {store.files(), store.directory()}, start));
  return start;
}

Status JobStorage::Export(const WriteSavepoint& request, CheckpointStore& store) const {
  v1::Savepoint savepoint = request.savepoint;
  WEIR_ASSIGN_OR_RETURN(*savepoint.mutable_checkpoint(), store.Load(request.checkpoint));
  WEIR_RETURN_IF_ERROR(ForgetCommittedOutput(savepoint.graph(), *savepoint.mutable_checkpoint()));
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(request.path));
  return ExportSavepoint({store.files(), store.directory()}, {*files, request.path}, std::move(savepoint));
}

StorageResult JobStorage::Run(const StorageRequest& request) const {
  KeepPrivate(request.checkpoint_dir);
  const StorageRequest::Operation& operation = request.operation;
  if (const auto* save = std::get_if<SaveJob>(&operation)) {
    for (const std::string& content : save->libraries) {
      WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(request.checkpoint_dir));
      WEIR_RETURN_IF_ERROR(StoreLibrary(*files, request.checkpoint_dir, content));
    }
    return WithoutPlan(ReplaceRecord(request.job_id, &save->record));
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
  WEIR_CHECK(std::holds_alternative<DiscardCheckpoints>(operation));
  return WithoutPlan(store.Discard());
}

}  // namespace weir
