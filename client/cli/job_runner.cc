#include "client/cli/job_runner.h"

#include <algorithm>
#include <optional>
#include <thread>

#include "client/cli/render/job_reporter.h"
#include "client/cli/render/progress.h"
#include "client/cli/render/status_text.h"
#include "client/cli/result_receiver.h"
#include "common/base/options/option_list.h"
#include "common/connector/connector.h"

namespace weir {
namespace {

StatusOr<ResultShape> ShapeOf(const ScriptStep& step) {
  WEIR_ASSIGN_OR_RETURN(const TimeZone zone, TimeZone::Load(step.options.Text(opt::kLocalTimeZone)));
  return ResultShape{*step.result_type, step.updating, zone, step.options.Text(opt::kResultMode) == "table"};
}

bool HasPrintSink(const v1::JobGraph& graph) {
  return std::ranges::any_of(graph.operators(), [](const v1::Operator& op) {
    const Connector* connector = ConnectorOf(op.sink().table());
    return connector != nullptr && connector->prints;
  });
}

}  // namespace

JobRunner::JobRunner(JobRunnerConfig config, Console& console, Interrupts& interrupts)
    : config_(std::move(config)),
      console_(console),
      interrupts_(interrupts),
      client_(config_.coordinators, console, interrupts.token()) {}

StatusOr<v1::JobStatus> JobRunner::Submit(const ScriptStep& step, const std::string& job_id) {
  v1::SubmitRequest request;
  request.set_job_id(job_id);
  *request.mutable_graph() = *step.job;
  request.set_attached(PrintsResults(step));
  request.set_resume(config_.resumable);
  if (!step.options.Text(opt::kSavepointPath).empty()) {
    // If there is no plan, the submission says why.
    const StatusOr<v1::StatePlan> plan = client_.PlanState("", *step.job);
    if (plan.ok()) console_.NoteVerbatim(StatePlanAsText(*plan));
  }
  StatusOr<v1::JobStatus> submitted = client_.Submit(request);
  if (absl::IsCancelled(submitted.status()) && !config_.embedded) {
    return Cancelled("interrupted while submitting: `weir list` shows whether job {} got through", job_id);
  }
  return submitted;
}

StatusOr<v1::JobStatus> JobRunner::Attend(const ScriptStep& step, const v1::JobStatus& submitted) {
  const std::string& job_id = submitted.id();
  std::optional<ResultReceiver> results;
  if (PrintsResults(step)) {
    WEIR_ASSIGN_OR_RETURN(const ResultShape shape, ShapeOf(step));
    results.emplace(config_.format, shape, console_);
  }
  const bool prints_directly = config_.embedded && HasPrintSink(*step.job);
  interrupts_.WatchOutput(results || prints_directly);
  JobReporter reporter(console_, submitted, config_.embedded);
  Status output;
  const auto handle = [&](const v1::ResultEvent& event) {
    if (event.has_status()) reporter.Report(event.status());
    if (results) output = results->Handle(event);
    return output;
  };

  StatusOr<v1::JobStatus> last;
  Status left_running;
  {
    // This thread goes on printing while another ends the job, as a last checkpoint waits for its rows.
    std::stop_source give_up;
    std::optional<ProgressLine> progress;
    if (console_.ShowsProgress() && !(prints_directly && console_.Screen()))
      progress.emplace(config_.coordinators, job_id, console_);
    std::jthread ender;
    const std::stop_callback on_interrupt(interrupts_.token(), [&] {
      ender = std::jthread([&](const std::stop_token& stop) {
        left_running = EndEarly(step, job_id, interrupts_.signalled(), stop);
        if (!left_running.ok()) give_up.request_stop();
      });
    });
    last = CoordinatorClient(config_.coordinators, console_, give_up.get_token())
               .Follow(job_id, results.has_value(), step.options.Integer(opt::kClientTimeout), handle);
  }
  if (!output.ok()) {
    EndEarly(step, job_id, /*signalled=*/false, {}).IgnoreError();
    return output;
  }
  const bool finished = last.ok() && last->state() == v1::JobStatus::FINISHED;
  if (results) WEIR_RETURN_IF_ERROR(results->Finish(finished));
  if (last.ok() && (console_.ShowsProgress() || HasDroppedRows(*last))) console_.Note(SummaryOf(*last));
  if (finished) return last;
  if (interrupts_.token().stop_requested() && !interrupts_.signalled()) return OutputClosed();
  if (!last.ok() && !left_running.ok()) return left_running;
  return last;
}

Status JobRunner::EndEarly(const ScriptStep& step, const std::string& job_id, bool signalled,
                           const std::stop_token& stop) {
  if (config_.detached) return Cancelled("interrupted: job {} runs on, and those after it were not submitted", job_id);
  CoordinatorClient client(config_.coordinators, console_, stop);
  Status ended;
  if (signalled && (config_.resumable || !step.result_type)) {
    console_.Note("stopping with a last checkpoint; press Ctrl-C again to exit at once");
    ended = client.StopJob(job_id).status();
  } else if (config_.resumable) {
    // A checkpoint taken now would cover rows that nobody has read.
    return OutputClosed();
  } else {
    ended = client.CancelJob(job_id).status();
  }
  return Annotate(ended, fmt::format("job {} may still be running", job_id));
}

Status JobRunner::PrintAnswer(const ScriptStep& step) {
  if (!PrintsResults(step)) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const ResultShape shape, ShapeOf(step));
  interrupts_.WatchOutput(true);
  const std::unique_ptr<ResultPrinter> printer = MakeResultPrinter(config_.format, shape, console_);
  if (step.rows.size > 0) WEIR_RETURN_IF_ERROR(printer->Print(step.rows));
  return printer->Finish(/*complete=*/true);
}

}  // namespace weir
