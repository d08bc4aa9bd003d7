#include "coordinator/job_storage.h"

#include "common/plugin/library_store.h"
#include "coordinator/checkpoint_store.h"
#include "coordinator/splits.h"
#include "common/checkpoint/stored_file.h"

namespace weir {
namespace {

constexpr std::string_view kRecordSuffix = ".job";

StorageResult PlanAttempt(const PrepareAttempt& request, const std::string& job_id, CheckpointStore& store) {
  AttemptPlan plan;
  if (request.checkpoint) {
    WEIR_ASSIGN_OR_RETURN(plan.restore, store.Load(*request.checkpoint));
    WEIR_RETURN_IF_ERROR(store.MakeDirectories());
  } else {
    WEIR_ASSIGN_OR_RETURN(plan.restore, EnumerateSources(*request.graph, request.parallelism));
    plan.restore.set_job_id(job_id);
    WEIR_RETURN_IF_ERROR(store.MakeDirectories());
    WEIR_RETURN_IF_ERROR(store.Write(plan.restore));
  }
  WEIR_ASSIGN_OR_RETURN(plan.assignments, AssignSplits(*request.graph, request.parallelism, plan.restore));
  return plan;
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

StorageResult JobStorage::Run(const StorageRequest& request) const {
  const StorageRequest::Operation& operation = request.operation;
  if (const auto* save = std::get_if<SaveJob>(&operation)) {
    for (const std::string& content : save->libraries) {
      WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(request.checkpoint_dir));
      WEIR_RETURN_IF_ERROR(StoreLibrary(*files, request.checkpoint_dir, content));
    }
    return WithoutPlan(ReplaceRecord(request.job_id, &save->record));
  }
  if (std::holds_alternative<ForgetJob>(operation)) return WithoutPlan(ReplaceRecord(request.job_id, nullptr));

  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, find_files_(request.checkpoint_dir));
  CheckpointStore store(*files, request.checkpoint_dir, request.job_id);
  if (const auto* prepare = std::get_if<PrepareAttempt>(&operation))
    return PlanAttempt(*prepare, request.job_id, store);
  if (const auto* write = std::get_if<WriteCheckpoint>(&operation)) return WithoutPlan(store.Write(write->metadata));
  if (const auto* sweep = std::get_if<SweepCheckpoints>(&operation)) return WithoutPlan(store.Sweep(sweep->retained));
  WEIR_CHECK(std::holds_alternative<DiscardCheckpoints>(operation));
  return WithoutPlan(store.Discard());
}

}  // namespace weir
