// Protocol Buffers' own JSON would quote 64-bit counts, and tie this interface to the wire's names.
#include "common/net/reports/status_json.h"

#include <nlohmann/json.hpp>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/strings.h"

namespace weir {
namespace {

Json WarningObject(const v1::Warning& warning) { return {{"at_ms", warning.at_ms()}, {"text", warning.text()}}; }

// What an operator and one of its subtasks both have.
template <typename Totals, typename Recent>
Json WithMetrics(Json object, const Totals& totals, const Recent& recent) {
  object.update(
      {{"rows_in", totals.rows_in()},
       {"rows_out", totals.rows_out()},
       {"bytes_in", totals.bytes_in()},
       {"bytes_out", totals.bytes_out()},
       {"rows_in_per_second", JsonFraction(recent.rows_in_per_second())},
       {"rows_out_per_second", JsonFraction(recent.rows_out_per_second())},
       {"late_rows", totals.late_rows()},
       {"bad_rows", totals.bad_rows()},
       {"unmatched_late_rows", totals.unmatched_late_rows()},
       {"bad_fields", totals.bad_fields()},
       {"shed_rows", totals.shed_rows()},
       {"lag_rows", NullUnless(totals.has_lag_rows(), totals.lag_rows())},
       {"watermark", NullUnless(totals.has_watermark() && totals.watermark() != kMinTime, totals.watermark())},
       {"watermark_lag_ms", NullUnless(totals.has_watermark_lag_ms(), totals.watermark_lag_ms())},
       {"state_entries", totals.state_entries()},
       {"state_memory_bytes", totals.state_memory_bytes()},
       {"state_disk_entries", totals.state_disk_entries()},
       {"state_disk_bytes", totals.state_disk_bytes()},
       {"buffered_bytes", recent.buffered_bytes()},
       {"busy", JsonFraction(recent.busy())},
       {"own_busy", JsonFraction(recent.own_busy())},
       {"idle", JsonFraction(recent.idle())},
       {"backpressured", JsonFraction(recent.backpressured())}});
  return object;
}

Json HotKeyObject(const v1::OperatorMetrics::HotKey& key) {
  return {{"key", key.text()}, {"share", JsonFraction(key.share())}};
}

Json SubtaskObject(const v1::SubtaskStatus& subtask) {
  const v1::OperatorMetrics& totals = subtask.totals();
  return WithMetrics({{"subtask", subtask.subtask()},
                      {"hot_keys", JsonArrayOf(totals.hot_keys(), HotKeyObject)},
                      {"watermark_held_by", TextOrNull(totals.laggard().name())}},
                     totals, subtask);
}

Json InputObject(const v1::OperatorStatus::Input& input) {
  return {{"from", input.from()}, {"partitioning", ToLower(v1::Edge::Partitioning_Name(input.partitioning()))}};
}

Json OperatorObject(const v1::OperatorStatus& op) {
  return WithMetrics({{"uid", op.uid()},
                      {"dropped_rows", op.dropped_rows()},
                      {"late_rows_set_aside", op.late_rows_set_aside()},
                      {"bad_rows_set_aside", op.bad_rows_set_aside()},
                      {"name", op.name()},
                      {"vertex", op.vertex()},
                      {"parallelism", op.parallelism()},
                      {"inputs", JsonArrayOf(op.inputs(), InputObject)},
                      {"warnings", JsonArrayOf(op.warnings(), WarningObject)},
                      {"subtasks", JsonArrayOf(op.subtasks(), SubtaskObject)}},
                     op, op);
}

Json FindingObject(const v1::Finding& finding) {
  return {{"kind", v1::Finding::Kind_Name(finding.kind())},
          {"operator", TextOrNull(finding.operator_name())},
          {"operator_uid", TextOrNull(finding.operator_uid())},
          {"message", finding.message()}};
}

Json ShareObject(const v1::CheckpointReport::Share& share) {
  return {
      {"uid", share.operator_uid()}, {"state_bytes", share.state_bytes()}, {"uploaded_bytes", share.uploaded_bytes()}};
}

Json CheckpointObject(const v1::CheckpointReport& report) {
  return {{"id", report.id()},
          {"at_ms", report.at_ms()},
          {"failure", TextOrNull(report.failure())},
          {"duration_ms", report.duration_ms()},
          {"barrier_ms", report.barrier_ms()},
          {"snapshot_ms", report.snapshot_ms()},
          {"upload_ms", report.upload_ms()},
          {"metadata_ms", report.metadata_ms()},
          {"state_bytes", report.state_bytes()},
          {"uploaded_bytes", report.uploaded_bytes()},
          {"operators", JsonArrayOf(report.operators(), ShareObject)}};
}

Json CheckpointsObject(const v1::CheckpointStatus& checkpoints) {
  const bool any = checkpoints.completed() > 0;
  return {{"completed", checkpoints.completed()},
          {"failed", checkpoints.failed()},
          {"in_progress", NullUnless(checkpoints.in_progress() != 0, checkpoints.in_progress())},
          {"latest_id", NullUnless(any, checkpoints.latest_id())},
          {"latest_at_ms", NullUnless(any, checkpoints.latest_at_ms())},
          {"latest_duration_ms", NullUnless(any, checkpoints.latest_duration_ms())},
          {"latest_state_bytes", NullUnless(any, checkpoints.latest_state_bytes())},
          {"latest_uploaded_bytes", NullUnless(any, checkpoints.latest_uploaded_bytes())},
          {"total_uploaded_bytes", checkpoints.total_uploaded_bytes()},
          {"latest_failure", TextOrNull(checkpoints.latest_failure())},
          {"directory", checkpoints.directory()},
          {"history", JsonArrayOf(checkpoints.history(), CheckpointObject)}};
}

Json RestartObject(const v1::JobStatus::Restart& restart) {
  return {{"at_ms", restart.at_ms()}, {"cause", restart.cause()}};
}

Json OperationObject(const v1::Operation& operation) {
  return {{"at_ms", operation.at_ms()},
          {"description", operation.description()},
          {"failure", TextOrNull(operation.failure().message())},
          {"savepoint", TextOrNull(operation.savepoint())},
          {"pause_ms", NullUnless(operation.pause_ms() != 0, operation.pause_ms())},
          {"unchanged", operation.unchanged()}};
}

Json StateChangeObject(const v1::StatePlan::Change& change) {
  return {{"change", ToLower(v1::StatePlan::Change::Kind_Name(change.kind()))},
          {"operator", change.operator_name()},
          {"detail", TextOrNull(change.detail())},
          {"loses_state", change.loses_state()}};
}

Json JobSummary(const v1::JobStatus& job) {
  return {{"id", job.id()},
          {"name", job.name()},
          {"state", v1::JobStatus::State_Name(job.state())},
          {"ended", job.ended()},
          {"resumable", job.resumable()},
          {"backfill", TextOrNull(job.backfill())},
          {"waiting", TextOrNull(job.waiting())},
          {"failure", TextOrNull(job.failure().message())},
          {"findings", JsonArrayOf(job.findings(), FindingObject)},
          {"rows_read", job.rows_read()},
          {"rows_read_per_second", JsonFraction(job.rows_read_per_second())},
          {"dropped_rows", job.dropped_rows()},
          {"input_read", NullUnless(job.has_input_read(), JsonFraction(job.input_read()))},
          {"parallelism", job.parallelism()},
          {"attempt", job.attempt()},
          {"restored_checkpoint", NullUnless(job.restored_checkpoint() != 0, job.restored_checkpoint())},
          {"restarts", job.restarts()},
          {"recent_restarts", JsonArrayOf(job.recent_restarts(), RestartObject)},
          {"operations", JsonArrayOf(job.operations(), OperationObject)},
          {"checkpoints", CheckpointsObject(job.checkpoints())},
          {"submitted_at_ms", job.submitted_at_ms()},
          {"ended_at_ms", NullUnless(job.ended(), job.ended_at_ms())},
          {"workers", job.workers()}};
}

Json WorkerObject(const v1::WorkerStatus& worker) {
  const v1::Heartbeat& beat = worker.heartbeat();
  return {{"id", worker.hello().worker_id()},
          {"pid", worker.hello().pid()},
          {"data_address", worker.hello().data_address()},
          {"rpc_address", worker.hello().rpc_address()},
          {"slots", worker.hello().slots()},
          {"free_slots", worker.free_slots()},
          {"draining", worker.draining()},
          {"silent_for_ms", worker.silent_for_ms()},
          {"state_bytes_used", beat.state_bytes_used()},
          {"state_bytes_limit", beat.state_bytes_limit()},
          {"network_bytes_used", beat.network_bytes_used()},
          {"network_bytes_peak", beat.network_bytes_peak()},
          {"network_bytes_limit", beat.network_bytes_limit()},
          {"data_connections", beat.data_connections()}};
}

Json JobObject(const v1::JobStatus& job) {
  Json object = JobSummary(job);
  object["operators"] = JsonArrayOf(job.operators(), OperatorObject);
  // The records of release 0.1 have no numbers.
  for (int index = 0; index < job.operators_size(); ++index) object["operators"][index]["number"] = index + 1;
  return object;
}

std::string LineOf(const Json& json) { return DumpJson(json) + "\n"; }

}  // namespace

std::string JobAsJson(const v1::JobStatus& job) { return LineOf(JobObject(job)); }

std::string JobsInFullAsJson(std::span<const v1::JobStatus> jobs) { return LineOf(JsonArrayOf(jobs, JobObject)); }

std::string JobsAsJson(const v1::ListJobsResponse& jobs) { return LineOf(JsonArrayOf(jobs.jobs(), JobSummary)); }

std::string WorkersAsJson(const v1::ListWorkersResponse& workers) {
  return LineOf(JsonArrayOf(workers.workers(), WorkerObject));
}

std::string OperationAsJson(const v1::Operation* operation, const v1::StatePlan* plan) {
  Json object = operation != nullptr ? OperationObject(*operation) : Json::object();
  if (plan != nullptr) object["plan"] = JsonArrayOf(plan->changes(), StateChangeObject);
  if (plan != nullptr && operation == nullptr) object["unchanged"] = plan->unchanged();
  return LineOf(object);
}

}  // namespace weir
