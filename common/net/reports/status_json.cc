// Protocol Buffers' own JSON would quote 64-bit counts, and tie this interface to the wire's names.
#include "common/net/reports/status_json.h"

#include "common/base/clock.h"
#include "common/net/reports/json_object.h"

namespace weir {
namespace {

std::string WarningObject(const v1::Warning& warning) {
  return JsonObject().Value("at_ms", warning.at_ms()).Text("text", warning.text()).Finish();
}

// What an operator and one of its subtasks both have.
template <typename Totals, typename Recent>
std::string WithMetrics(JsonObject object, const Totals& totals, const Recent& recent) {
  return object.Value("rows_in", totals.rows_in())
      .Value("rows_out", totals.rows_out())
      .Value("bytes_in", totals.bytes_in())
      .Value("bytes_out", totals.bytes_out())
      .Fraction("rows_in_per_second", recent.rows_in_per_second())
      .Fraction("rows_out_per_second", recent.rows_out_per_second())
      .Value("late_rows", totals.late_rows())
      .Value("bad_rows", totals.bad_rows())
      .Value("shed_rows", totals.shed_rows())
      .Value("lag_rows", totals.lag_rows(), totals.has_lag_rows())
      .Value("watermark", totals.watermark(), totals.has_watermark() && totals.watermark() != kMinTime)
      .Value("watermark_lag_ms", totals.watermark_lag_ms(), totals.has_watermark_lag_ms())
      .Value("state_entries", totals.state_entries())
      .Value("state_memory_bytes", totals.state_memory_bytes())
      .Value("state_disk_entries", totals.state_disk_entries())
      .Value("state_disk_bytes", totals.state_disk_bytes())
      .Value("buffered_bytes", recent.buffered_bytes())
      .Fraction("busy", recent.busy())
      .Fraction("own_busy", recent.own_busy())
      .Fraction("idle", recent.idle())
      .Fraction("backpressured", recent.backpressured())
      .Finish();
}

std::string HotKeyObject(const v1::OperatorMetrics::HotKey& key) {
  return JsonObject().Text("key", key.text()).Fraction("share", key.share()).Finish();
}

std::string SubtaskObject(const v1::SubtaskStatus& subtask) {
  const v1::OperatorMetrics& totals = subtask.totals();
  return WithMetrics(JsonObject()
                         .Value("subtask", subtask.subtask())
                         .Json("hot_keys", JsonArray(totals.hot_keys(), HotKeyObject))
                         .TextOrNull("watermark_held_by", totals.laggard().name()),
                     totals, subtask);
}

std::string InputObject(const v1::OperatorStatus::Input& input) {
  return JsonObject()
      .Value("from", input.from())
      .Text("partitioning", ToLower(v1::Edge::Partitioning_Name(input.partitioning())))
      .Finish();
}

std::string OperatorObject(const v1::OperatorStatus& op) {
  return WithMetrics(JsonObject()
                         .Text("uid", op.uid())
                         .Text("name", op.name())
                         .Value("vertex", op.vertex())
                         .Value("parallelism", op.parallelism())
                         .Json("inputs", JsonArray(op.inputs(), InputObject))
                         .Json("warnings", JsonArray(op.warnings(), WarningObject))
                         .Json("subtasks", JsonArray(op.subtasks(), SubtaskObject)),
                     op, op);
}

std::string FindingObject(const v1::Finding& finding) {
  return JsonObject()
      .Text("kind", v1::Finding::Kind_Name(finding.kind()))
      .TextOrNull("operator", finding.operator_name())
      .TextOrNull("operator_uid", finding.operator_uid())
      .Text("message", finding.message())
      .Finish();
}

std::string ShareObject(const v1::CheckpointReport::Share& share) {
  return JsonObject()
      .Text("uid", share.operator_uid())
      .Value("state_bytes", share.state_bytes())
      .Value("uploaded_bytes", share.uploaded_bytes())
      .Finish();
}

std::string CheckpointObject(const v1::CheckpointReport& report) {
  return JsonObject()
      .Value("id", report.id())
      .Value("at_ms", report.at_ms())
      .TextOrNull("failure", report.failure())
      .Value("duration_ms", report.duration_ms())
      .Value("barrier_ms", report.barrier_ms())
      .Value("snapshot_ms", report.snapshot_ms())
      .Value("upload_ms", report.upload_ms())
      .Value("metadata_ms", report.metadata_ms())
      .Value("state_bytes", report.state_bytes())
      .Value("uploaded_bytes", report.uploaded_bytes())
      .Json("operators", JsonArray(report.operators(), ShareObject))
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
      .Json("history", JsonArray(checkpoints.history(), CheckpointObject))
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
      .Json("findings", JsonArray(job.findings(), FindingObject))
      .Value("rows_read", job.rows_read())
      .Fraction("rows_read_per_second", job.rows_read_per_second())
      .Fraction("input_read", job.input_read(), job.has_input_read())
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
