#include "coordinator/job/ledger.h"

#include <algorithm>
#include <utility>

#include "common/checkpoint/savepoint.h"
#include "common/plugin/library_store.h"

namespace weir {
namespace {

constexpr Millis kSaveRetryInterval = 500;
// A job fails if its record cannot be saved for this long, or for its checkpoint timeout.
constexpr Millis kSavePatience = 60'000;

}  // namespace

Ledger::Ledger(v1::JobRecord record, JobConfig config, bool stored)
    : record_(std::move(record)),
      config_(std::move(config)),
      unsaved_libraries_(TakeLibraries(*record_.mutable_request()->mutable_graph())),
      graph_(std::make_shared<v1::JobGraph>(record_.request().graph())),
      last_checkpoint_id_(record_.highest_checkpoint()),
      committed_(record_.committed()),
      ever_stored_(stored) {}

v1::JobRecord& Ledger::Amend() {
  NoteChange();
  unsaved_ = true;
  return record_;
}

v1::JobStatus& Ledger::Report() {
  NoteChange();
  return *record_.mutable_status();
}

void Ledger::Await(Step& step, Awaited awaited, StorageRequest::Operation operation) {
  WEIR_CHECK(awaited_ == Awaited::kNothing);
  awaited_ = awaited;
  step.actions.emplace_back(StorageRequest{id(), config_.checkpoint_dir, std::move(operation)});
}

void Ledger::CleanUp(Step& step, StorageRequest::Operation operation) const {
  step.actions.emplace_back(StorageRequest{id(), config_.checkpoint_dir, std::move(operation), /*awaited=*/false});
}

Ledger::Awaited Ledger::OnAnswer() { return std::exchange(awaited_, Awaited::kNothing); }

void Ledger::SaveIfDue(Step& step) {
  if (step.now < NextDeadline()) return;
  unsaved_ = false;
  revision_being_saved_ = revision_;
  // This reserves the next id. However that checkpoint ends, the record is saved before another begins.
  record_.set_highest_checkpoint(last_checkpoint_id_ + 1);
  SaveJob save{record_, unsaved_libraries_, /*only_libraries=*/round_ != nullptr};
  if (trial_) {
    *save.record.mutable_request() = trial_->version.request;
    *save.record.mutable_uncorrected() = trial_->version.uncorrected;
    save.record.mutable_retained()->Assign(trial_->retained.begin(), trial_->retained.end());
    save.record.mutable_status()->set_name(trial_->version.request.graph().name());
  }
  Await(step, Awaited::kSave, std::move(save));
}

Status Ledger::OnSaved(Step& step, const Status& status) {
  if (status != save_error_) {
    save_error_ = status;
    NoteChange();
    if (!status.ok()) Log(step, LogLevel::kWarning, fmt::format("cannot be stored: {}", Message(status)));
  }
  if (status.ok()) {
    ever_stored_ = true;
    saved_revision_ = revision_being_saved_;
    unsaved_libraries_.clear();
    give_up_saving_at_ = kMaxTime;
    return OkStatus();
  }
  unsaved_ = true;
  retry_save_at_ = step.now + kSaveRetryInterval;
  // The submitter of a new job is waiting to hear.
  const Millis patience = ever_stored_ ? std::min(kSavePatience, config_.checkpoints.timeout) : 0;
  give_up_saving_at_ = std::min(give_up_saving_at_, step.now + patience);
  return step.now < give_up_saving_at_ ? OkStatus() : status;
}

Millis Ledger::NextDeadline() const { return unsaved_ && awaited_ == Awaited::kNothing ? retry_save_at_ : kMaxTime; }

std::optional<uint64_t> Ledger::TakeCheckpointId() {
  if (last_checkpoint_id_ < record_.highest_checkpoint()) return ++last_checkpoint_id_;
  Amend();
  return std::nullopt;
}

void Ledger::AddCheckpoint(uint64_t id) {
  auto& retained = *Amend().mutable_retained();
  retained.Add(id);
  // Checkpoint 0 only stands in until there is a real one.
  while (retained.size() > config_.checkpoints.retained || retained[0] == 0) retained.erase(retained.begin());
  trial_.reset();
}

void Ledger::set_committed(bool committed) {
  committed_ = committed;
  // The record says so only from the job's end on, as it must never claim too much.
  record_.clear_committed();
}

void Ledger::SetParallelism(uint32_t requested, uint32_t slots) {
  Amend().mutable_request()->set_parallelism(requested);
  config_.parallelism = slots;
}

void Ledger::BeginTrial(JobVersion version, std::optional<RebuiltState> rebuilt) {
  trial_ = Trial{.version = {record_.request(), config_, record_.uncorrected()},
                 .retained = {record_.retained().begin(), record_.retained().end()},
                 .committed = committed_,
                 .rebuilt = std::move(rebuilt)};
  record_.clear_retained();
  unsaved_libraries_ = TakeLibraries(*version.request.mutable_graph());
  Install(std::move(version));
}

void Ledger::GoBack() {
  record_.mutable_retained()->Assign(trial_->retained.begin(), trial_->retained.end());
  committed_ = trial_->committed;
  Install(std::move(trial_->version));
  trial_.reset();
}

void Ledger::Install(JobVersion version) {
  *Amend().mutable_request() = std::move(version.request);
  *record_.mutable_uncorrected() = std::move(version.uncorrected);
  config_ = std::move(version.config);
  graph_ = std::make_shared<v1::JobGraph>(record_.request().graph());
  Report().set_name(graph_->name());
}

void Ledger::Close() {
  graph_.reset();
  Amend().set_committed(committed_);
  if (record_.retained().empty() && record_.stop_savepoint().empty()) record_.clear_resumed_graph();
  if (status().resumable()) return;
  record_.clear_uncorrected();
  v1::JobGraph& graph = *record_.mutable_request()->mutable_graph();
  if (status().state() != v1::JobStatus::FINISHED || !IsNamedExplicitly(graph)) graph.clear_operators();
  RemoveSecrets(graph);
}

}  // namespace weir
