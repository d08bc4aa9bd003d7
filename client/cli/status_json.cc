// Protocol Buffers' own JSON would quote 64-bit counts, and tie this interface to the wire's names.
#include <optional>
#include <vector>

#include "client/cli/json_object.h"
#include "client/cli/status_text.h"

namespace weir {
namespace {

std::string WarningObject(const v1::Warning& warning) {
  return JsonObject().Value("at_ms", warning.at_ms()).Text("text", warning.text()).Finish();
}

std::string OperatorObject(const v1::OperatorStatus& op) {
  return JsonObject()
      .Text("uid", op.uid())
      .Text("name", op.name())
      .Value("vertex", op.vertex())
      .Value("parallelism", op.parallelism())
      .Value("rows_in", op.rows_in())
      .Value("rows_out", op.rows_out())
      .Value("late_rows", op.late_rows())
      .Value("bad_rows", op.bad_rows())
      .Value("shed_rows", op.shed_rows())
      .Value("lag_rows", op.lag_rows(), op.has_lag_rows())
      .Json("warnings", JsonArray(op.warnings(), WarningObject))
      .Value("watermark", op.watermark(), op.has_watermark() && op.watermark() != kMinTime)
      .Value("state_memory_bytes", op.state_memory_bytes())
      .Json("busy", fmt::format("{:.3f}", op.busy()))
      .Json("backpressured", fmt::format("{:.3f}", op.backpressured()))
      .Finish();
}

std::string CheckpointsObject(const v1::CheckpointStatus& checkpoints) {
  const bool any = checkpoints.completed() > 0;
  return JsonObject()
      .Value("completed", checkpoints.completed())
      .Value("failed", checkpoints.failed())
      .Value("in_progress", checkpoints.in_progress(), checkpoints.in_progress() != 0)
      .Value("latest_id", checkpoints.latest_id(), any)
      .Value("latest_at_ms", checkpoints.latest_at_ms(), any)
      .Value("latest_duration_ms", checkpoints.latest_duration_ms(), any)
      .Value("latest_state_bytes", checkpoints.latest_state_bytes(), any)
      .Value("latest_uploaded_bytes", checkpoints.latest_uploaded_bytes(), any)
      .Value("total_uploaded_bytes", checkpoints.total_uploaded_bytes())
      .TextOrNull("latest_failure", checkpoints.latest_failure())
      .Text("directory", checkpoints.directory())
      .Finish();
}

std::string RestartObject(const v1::JobStatus::Restart& restart) {
  return JsonObject().Value("at_ms", restart.at_ms()).Text("cause", restart.cause()).Finish();
}

JsonObject OperationObject(const v1::Operation& operation) {
  return JsonObject()
      .Value("at_ms", operation.at_ms())
      .Text("description", operation.description())
      .TextOrNull("failure", operation.failure().message())
      .TextOrNull("savepoint", operation.savepoint())
      .Value("pause_ms", operation.pause_ms(), operation.pause_ms() != 0);
}

std::string StateChangeObject(const v1::StatePlan::Change& change) {
  return JsonObject()
      .Text("change", ToLower(v1::StatePlan::Change::Kind_Name(change.kind())))
      .Text("operator", change.operator_name())
      .TextOrNull("detail", change.detail())
      .Value("loses_state", change.loses_state())
      .Finish();
}

JsonObject JobSummary(const v1::JobStatus& job) {
  return JsonObject()
      .Text("id", job.id())
      .Text("name", job.name())
      .Text("state", v1::JobStatus::State_Name(job.state()))
      .Value("ended", job.ended())
      .TextOrNull("waiting", job.waiting())
      .TextOrNull("failure", job.failure().message())
      .Value("parallelism", job.parallelism())
      .Value("attempt", job.attempt())
      .Value("restored_checkpoint", job.restored_checkpoint(), job.restored_checkpoint() != 0)
      .Value("restarts", job.restarts())
      .Json("recent_restarts", JsonArray(job.recent_restarts(), RestartObject))
      .Json("operations", JsonArray(job.operations(), [](const auto& done) { return OperationObject(done).Finish(); }))
      .Json("checkpoints", CheckpointsObject(job.checkpoints()))
      .Value("submitted_at_ms", job.submitted_at_ms())
      .Value("ended_at_ms", job.ended_at_ms(), job.ended())
      .Json("workers", JsonArray(job.workers(), JsonText));
}

std::string WorkerObject(const v1::WorkerStatus& worker) {
  const v1::Heartbeat& beat = worker.heartbeat();
  return JsonObject()
      .Text("id", worker.hello().worker_id())
      .Value("pid", worker.hello().pid())
      .Text("data_address", worker.hello().data_address())
      .Text("rpc_address", worker.hello().rpc_address())
      .Value("slots", worker.hello().slots())
      .Value("free_slots", worker.free_slots())
      .Value("draining", worker.draining())
      .Value("silent_for_ms", worker.silent_for_ms())
      .Value("state_bytes_used", beat.state_bytes_used())
      .Value("state_bytes_limit", beat.state_bytes_limit())
      .Value("network_bytes_used", beat.network_bytes_used())
      .Value("network_bytes_peak", beat.network_bytes_peak())
      .Value("network_bytes_limit", beat.network_bytes_limit())
      .Value("data_connections", beat.data_connections())
      .Finish();
}

}  // namespace

std::string JobAsJson(const v1::JobStatus& job) {
  return JobSummary(job).Json("operators", JsonArray(job.operators(), OperatorObject)).Finish() + "\n";
}

std::string OperationAsJson(const v1::Operation* operation, const v1::StatePlan* plan) {
  JsonObject object = operation != nullptr ? OperationObject(*operation) : JsonObject();
  if (plan != nullptr) object.Json("plan", JsonArray(plan->changes(), StateChangeObject));
  return object.Finish() + "\n";
}

std::string JobsAsJson(const v1::ListJobsResponse& jobs) {
  return JsonArray(jobs.jobs(), [](const v1::JobStatus& job) { return JobSummary(job).Finish(); }) + "\n";
}

std::string WorkersAsJson(const v1::ListWorkersResponse& workers) {
  return JsonArray(workers.workers(), WorkerObject) + "\n";
}

}  // namespace weir
