#include "coordinator/checkpoint/checkpoint_history.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/net/channel.h"

namespace weir {
namespace {

constexpr int kCheckpointsShown = 10;

v1::CheckpointReport& AddReport(const Step& step, const CheckpointTracker::Pending& checkpoint,
                                v1::CheckpointStatus& shown) {
  if (shown.history_size() >= kCheckpointsShown) shown.mutable_history()->DeleteSubrange(0, 1);
  v1::CheckpointReport& report = *shown.add_history();
  report.set_id(checkpoint.id);
  report.set_at_ms(step.wall);
  report.set_duration_ms(step.now - checkpoint.began);
  return report;
}

void AddSizes(const v1::CheckpointMetadata& metadata, v1::CheckpointReport& report) {
  std::map<std::string_view, v1::CheckpointReport::Share*> shares;
  // After a rescale, subtasks share files.
  std::set<std::string_view> counted;
  for (const v1::SubtaskState& state : metadata.states()) {
    uint64_t bytes = 0;
    for (const v1::StateFile& file : state.files()) {
      if (counted.insert(file.stored_name()).second) bytes += file.size();
    }
    if (bytes == 0 && state.uploaded_bytes() == 0) continue;
    v1::CheckpointReport::Share*& share = shares[state.operator_uid()];
    if (share == nullptr) {
      share = report.add_operators();
      share->set_operator_uid(state.operator_uid());
    }
    share->set_state_bytes(share->state_bytes() + bytes);
    share->set_uploaded_bytes(share->uploaded_bytes() + state.uploaded_bytes());
    report.set_state_bytes(report.state_bytes() + bytes);
    report.set_uploaded_bytes(report.uploaded_bytes() + state.uploaded_bytes());
  }
}

}  // namespace

void NoteCompleted(const Step& step, const CheckpointTracker::Pending& checkpoint, Millis answered_at,
                   v1::CheckpointStatus& shown) {
  v1::CheckpointReport& report = AddReport(step, checkpoint, shown);
  const Millis in_tasks = answered_at - checkpoint.began;
  report.set_upload_ms(std::clamp<Millis>(checkpoint.upload_time, 0, in_tasks));
  report.set_snapshot_ms(std::clamp<Millis>(checkpoint.snapshot_time, 0, in_tasks - report.upload_ms()));
  report.set_barrier_ms(in_tasks - report.upload_ms() - report.snapshot_ms());
  report.set_metadata_ms(step.now - answered_at);
  AddSizes(checkpoint.metadata, report);

  uint64_t in_flight_bytes = 0;
  for (const v1::SubtaskState& state : checkpoint.metadata.states()) in_flight_bytes += state.in_flight().size();
  shown.set_completed(shown.completed() + 1);
  shown.set_latest_id(report.id());
  shown.set_latest_at_ms(report.at_ms());
  shown.set_latest_duration_ms(report.duration_ms());
  shown.set_latest_state_bytes(report.state_bytes());
  shown.set_latest_in_flight_bytes(in_flight_bytes);
  shown.set_latest_uploaded_bytes(report.uploaded_bytes());
  shown.set_total_uploaded_bytes(shown.total_uploaded_bytes() + report.uploaded_bytes());
}

void NoteFailed(const Step& step, const CheckpointTracker& tracker, const Status& failure, std::optional<TaskKey> task,
                v1::CheckpointStatus& shown) {
  v1::CheckpointReport& report = AddReport(step, *tracker.pending(), shown);
  report.set_failure(ToFailure(failure).message());
  report.set_timed_out(step.now >= tracker.deadline());
  if (task) {
    report.mutable_failed_task()->set_vertex(task->first);
    report.mutable_failed_task()->set_subtask(task->second);
  }
  shown.set_failed(shown.failed() + 1);
  shown.set_latest_failure(report.failure());
}

}  // namespace weir
