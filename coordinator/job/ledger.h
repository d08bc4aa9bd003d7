// A job's record, and its one line to storage. Exactly-once rests on two rules about that record:
//  - A checkpoint is complete when the stored record lists it. Only then do sinks commit and old files go.
//  - Nothing is deployed, triggered or deleted unless the ledger is settled(). So an attempt begins from the
//    checkpoint that any later coordinator would choose, and no number is used twice.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/job/job_config.h"
#include "coordinator/job/step.h"

namespace weir {

class Ledger {
 public:
  // The one request to storage that a job can be waiting for.
  enum class Awaited : uint8_t {
    kNothing,
    kSave,
    kPlan,
    kCheckpoint,
    kSavepointDirectory,
    kSavepoint,
    kDiscard,
    kRound
  };

  // `stored` says that the record came from storage.
  Ledger(v1::JobRecord record, JobConfig config, bool stored);

  const v1::JobRecord& record() const { return record_; }
  const v1::JobStatus& status() const { return record_.status(); }
  const std::string& id() const { return record_.request().job_id(); }
  const JobConfig& config() const { return config_; }
  // Null after Close().
  const std::shared_ptr<const v1::JobGraph>& graph() const { return graph_; }
  void Log(Step& step, LogLevel level, std::string text) const { step.Log(level, std::move(text), id()); }

  // For a change that must be saved before the job goes on.
  v1::JobRecord& Amend();
  // For one that only informs users, and can wait for the next save.
  v1::JobStatus& Report();
  // For one outside the record that users see, or that another part of the job may act on.
  void NoteChange() { ++revision_; }
  // Rises with each of those three.
  uint64_t revision() const { return revision_; }

  // Whether the record is known to be saved, and no request is awaited.
  bool settled() const { return !unsaved_ && awaited_ == Awaited::kNothing; }
  // Whether all that was amended up to that revision is known to be saved.
  bool IsSaved(uint64_t revision) const { return revision <= saved_revision_; }
  bool ever_stored() const { return ever_stored_; }
  // OK unless the latest save has failed.
  const Status& save_error() const { return save_error_; }

  // REQUIRES: nothing is awaited.
  void Await(Step& step, Awaited awaited, StorageRequest::Operation operation);
  // For a request whose result does not matter.
  void CleanUp(Step& step, StorageRequest::Operation operation) const;
  Awaited awaited() const { return awaited_; }
  // Storage has answered. Gives the question.
  Awaited OnAnswer();

  void SaveIfDue(Step& step);
  // A save that has failed is tried again. Returns its error once that has gone on for too long.
  Status OnSaved(Step& step, const Status& status);
  void RetrySaveAt(Millis time) { retry_save_at_ = time; }
  Millis NextDeadline() const;

  // An id that no coordinator has used or will use. If none is reserved, the next save reserves one.
  std::optional<uint64_t> TakeCheckpointId();
  // REQUIRES: the record lists one.
  uint64_t newest_checkpoint() const { return *record_.retained().rbegin(); }
  // Lists a checkpoint whose files are written, in place of the oldest. That ends a trial.
  void AddCheckpoint(uint64_t id);
  // Whether the newest checkpoint was a last one, all of whose output is known to be committed.
  bool committed() const { return committed_; }
  void set_committed(bool committed);

  // `slots` is what a job of the `requested` parallelism has a use for.
  void SetParallelism(uint32_t requested, uint32_t slots);

  // Null unless the job is the shadow of a backfill: how far its next attempt reads.
  const std::shared_ptr<const Round>& round() const { return round_; }
  void set_round(std::shared_ptr<const Round> round) { round_ = std::move(round); }

  // An upgraded job is on trial until its first checkpoint. Until then the job is saved as it was before, and nothing
  // of the new one is committed, so going back is only a restart.
  struct Trial {
    // Of the job before the upgrade.
    JobVersion version;
    std::vector<uint64_t> retained;
    bool committed = false;
    // For the new job, after a backfill.
    std::optional<RebuiltState> rebuilt;
  };
  const std::optional<Trial>& trial() const { return trial_; }
  void BeginTrial(JobVersion version, std::optional<RebuiltState> rebuilt = std::nullopt);
  // REQUIRES: trial().
  void GoBack();

  // The job's end is recorded, so the plan goes, unless it can be resumed, or must not be run again under its name.
  void Close();

 private:
  void Install(JobVersion version);

  v1::JobRecord record_;
  JobConfig config_;
  // The contents of libraries, which are stored beside the record.
  std::vector<std::string> unsaved_libraries_;
  std::shared_ptr<const v1::JobGraph> graph_;
  std::optional<Trial> trial_;
  std::shared_ptr<const Round> round_;
  uint64_t last_checkpoint_id_;
  bool committed_;

  uint64_t revision_ = 1;
  uint64_t revision_being_saved_ = 0;
  uint64_t saved_revision_ = 0;
  Awaited awaited_ = Awaited::kNothing;
  bool unsaved_ = false;
  bool ever_stored_;
  Status save_error_;
  Millis retry_save_at_ = kMinTime;
  Millis give_up_saving_at_ = kMaxTime;
};

}  // namespace weir
