#include "common/base/cancel.h"
#include "common/base/options/option_list.h"
#include "common/net/channel.h"
#include "coordinator/backfill/backfill_plan.h"
#include "coordinator/evolution/inheritance.h"
#include "coordinator/evolution/job_versions.h"
#include "coordinator/server/services.h"
#include "weir/v1/coordinator.grpc.pb.h"

namespace weir {
namespace {

using ResultStream = grpc::ServerReaderWriter<v1::ResultEvent, v1::ResultRequest>;

Status AwaitFor(const grpc::ServerContext& context, Shell::Access& access, const std::function<bool()>& done) {
  return access.Await(done, [&] { return context.IsCancelled(); });
}

class ClientService final : public v1::Coordinator::Service {
 public:
  explicit ClientService(Shell& shell) : shell_(shell) {}

  grpc::Status Submit(grpc::ServerContext* context, const v1::SubmitRequest* request, v1::JobStatus* status) override {
    v1::SubmitRequest fitted = *request;
    if (const Status fits = FitToSavepoint(fitted); !fits.ok()) return ToGrpc(fits);
    const auto submit = [&](Cluster& cluster, Step& step) { return cluster.Submit(step, fitted); };
    return ToGrpc(Command(*context, request->job_id(), submit, &Job::accepted, *status));
  }

  grpc::Status CancelJob(grpc::ServerContext* context, const v1::JobRequest* request, v1::JobStatus* status) override {
    const auto cancel = [&](Cluster& cluster, Step& step) { return cluster.Cancel(step, request->job_id()); };
    return ToGrpc(Command(*context, request->job_id(), cancel, &Job::ended, *status));
  }

  grpc::Status StopJob(grpc::ServerContext* context, const v1::JobRequest* request, v1::JobStatus* status) override {
    const auto stop = [&](Cluster& cluster, Step& step) { return cluster.Stop(step, request->job_id()); };
    return ToGrpc(Command(*context, request->job_id(), stop, &Job::ended, *status));
  }

  grpc::Status Operate(grpc::ServerContext* context, const v1::OperationRequest* request,
                       v1::Operation* outcome) override {
    return ToGrpc(CarryOut(*context, *request, *outcome));
  }

  grpc::Status PlanState(grpc::ServerContext* /*context*/, const v1::PlanStateRequest* request,
                         v1::StatePlan* plan) override {
    StatusOr<v1::StatePlan> planned = request->job_id().empty() ? PlanFromSavepoint(*request) : PlanForJob(*request);
    if (planned.ok()) *plan = std::move(*planned);
    return ToGrpc(planned.status());
  }

  grpc::Status GetPrecedent(grpc::ServerContext* /*context*/, const v1::PrecedentRequest* request,
                            v1::Precedent* precedent) override {
    if (std::optional<v1::Precedent> own = PrecedentOfJob(request->job_id())) {
      *precedent = *std::move(own);
    } else if (!request->savepoint().empty()) {
      const StatusOr<v1::Savepoint> savepoint = SavepointAt(request->savepoint());
      if (!savepoint.ok()) return ToGrpc(savepoint.status());
      *precedent = PrecedentOf(savepoint->graph());
    }
    return grpc::Status::OK;
  }

  grpc::Status ListJobs(grpc::ServerContext* /*context*/, const v1::ListJobsRequest* /*request*/,
                        v1::ListJobsResponse* response) override {
    *response = Shell::Access(shell_).cluster().ListJobs();
    return grpc::Status::OK;
  }

  grpc::Status ListWorkers(grpc::ServerContext* /*context*/, const v1::ListWorkersRequest* /*request*/,
                           v1::ListWorkersResponse* response) override {
    Shell::Access access(shell_);
    *response = access.cluster().ListWorkers(access.Now());
    return grpc::Status::OK;
  }

  grpc::Status GetJob(grpc::ServerContext* /*context*/, const v1::JobRequest* request, v1::JobStatus* status) override {
    Shell::Access access(shell_);
    const StatusOr<std::shared_ptr<Job>> job = access.cluster().Find(request->job_id());
    if (job.ok()) *status = (*job)->Describe();
    return ToGrpc(job.status());
  }

  grpc::Status WatchJob(grpc::ServerContext* context, const v1::JobRequest* request,
                        grpc::ServerWriter<v1::JobStatus>* writer) override {
    return ToGrpc(Watch(*context, request->job_id(), kMaxTime, *writer));
  }

  grpc::Status WatchMetrics(grpc::ServerContext* context, const v1::WatchMetricsRequest* request,
                            grpc::ServerWriter<v1::JobStatus>* writer) override {
    const Millis interval = request->interval_ms() != 0 ? request->interval_ms() : 1000;
    return ToGrpc(Watch(*context, request->job_id(), interval, *writer));
  }

  grpc::Status StreamResults(grpc::ServerContext* context, ResultStream* stream) override {
    v1::ResultRequest first;
    if (!stream->Read(&first) || !first.has_job_id())
      return ToGrpc(InvalidArgument("the first message must name a job"));
    const StatusOr<std::shared_ptr<Job>> job = AttachClient(first.job_id(), *context);
    if (!job.ok()) return ToGrpc(job.status());
    const Status status = Relay(*context, **job, *stream);
    DetachClient(**job, *context);
    return ToGrpc(status);
  }

 private:
  // Gives a command, and then the job's status once `done` holds.
  Status Command(const grpc::ServerContext& context, const std::string& job_id,
                 const std::function<Status(Cluster&, Step&)>& command, bool (Job::*done)() const,
                 v1::JobStatus& status) {
    Shell::Access access(shell_);
    WEIR_RETURN_IF_ERROR(access.Apply([&](Step& step) { return command(access.cluster(), step); }));
    WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, access.cluster().Find(job_id));
    WEIR_RETURN_IF_ERROR(AwaitFor(context, access, [&] { return std::invoke(done, *job); }));
    status = job->Describe();
    return OkStatus();
  }

  // The job, once it has room for an operation, or has ended if it was about to.
  StatusOr<std::shared_ptr<Job>> AwaitRoom(const grpc::ServerContext& context, Shell::Access& access,
                                           const v1::OperationRequest& request) {
    WEIR_ASSIGN_OR_RETURN(std::shared_ptr<Job> job, access.cluster().Find(request.job_id()));
    const Operations& operations = job->operations();
    const auto has_room = [&] { return operations.Knows(request.id()) || (!job->ending() && !operations.full()); };
    WEIR_RETURN_IF_ERROR(AwaitFor(context, access, has_room));
    return job;
  }

  Status CarryOut(const grpc::ServerContext& context, v1::OperationRequest request, v1::Operation& outcome) {
    if (request.has_resume()) WEIR_RETURN_IF_ERROR(CheckStopSavepoint(request.job_id()));
    Shell::Access access(shell_);
    WEIR_ASSIGN_OR_RETURN(std::shared_ptr<Job> job, AwaitRoom(context, access, request));
    request.set_job_id(job->id());
    WEIR_RETURN_IF_ERROR(access.Apply([&](Step& step) { return access.cluster().Operate(step, request); }));
    // A resume replaces it.
    WEIR_ASSIGN_OR_RETURN(job, access.cluster().Find(request.job_id()));
    const Operations& operations = job->operations();
    const std::string& id = request.id();
    const auto is_over = [&] { return operations.OutcomeOf(id) != nullptr || !operations.Knows(id); };
    WEIR_RETURN_IF_ERROR(AwaitFor(context, access, is_over));
    if (!operations.Knows(id)) return Internal("the outcome is no longer known: see `weir status {}`", job->id());
    outcome = *operations.OutcomeOf(id);
    return outcome.refused() ? FromFailure(outcome.failure()) : OkStatus();
  }

  // The user may have moved or deleted it.
  Status CheckStopSavepoint(const std::string& reference) {
    std::string path;
    {
      Shell::Access access(shell_);
      WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, access.cluster().Find(reference));
      if (job->ended()) path = job->record().stop_savepoint();
    }
    Status found = path.empty() ? OkStatus() : SavepointAt(path).status();
    if (found.ok()) return found;
    return InvalidArgument(
        "the job stopped at a savepoint that cannot be read; put it back, or submit the job with --from-savepoint: {}",
        Message(found));
  }

  // Nothing if there is no such job, or it has ended and left no state.
  std::optional<v1::Precedent> PrecedentOfJob(const std::string& job_id) {
    Shell::Access access(shell_);
    const std::shared_ptr<Job> job = access.cluster().Lookup(job_id);
    if (!job) return std::nullopt;
    // One that has finished keeps its plan only for `weir apply` to compare with.
    const bool has_finished = job->record().status().state() == v1::JobStatus::FINISHED;
    const bool has_precedent =
        has_finished ? !GraphOfState(job->record()).operators().empty() : HasState(job->record());
    if (job->ended() && !has_precedent) return std::nullopt;
    return PrecedentOf(GraphOfState(job->record()));
  }

  // An error is never one that a client would take for a lost coordinator.
  StatusOr<v1::Savepoint> SavepointAt(const std::string& path) const {
    StatusOr<StartingState> stored = shell_.storage().LoadSavepoint(path);
    if (!stored.ok()) return InvalidArgument("{}", Message(stored.status()));
    return std::move(stored->contents);
  }

  bool TakesOwnState(const v1::SubmitRequest& request) {
    Shell::Access access(shell_);
    const std::shared_ptr<Job> job = access.cluster().Lookup(request.job_id());
    if (!job) return false;
    const bool starts_afresh = request.resume() && job->ended() && !HasState(job->record());
    return !starts_afresh;
  }

  // Refuses at once a new job that could not start from its savepoint, and fits its key groups and sinks to that.
  Status FitToSavepoint(v1::SubmitRequest& request) {
    WEIR_ASSIGN_OR_RETURN(const Options options, OptionsOf(request.graph()));
    const std::string path = options.Text(opt::kSavepointPath);
    if (path.empty() || TakesOwnState(request)) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const v1::Savepoint savepoint, SavepointAt(path));
    if (!options.Has(opt::kMaxParallelism)) {
      (*request.mutable_graph()->mutable_options())[std::string(opt::kMaxParallelism.key)] =
          std::to_string(savepoint.key_groups());
    }
    WEIR_ASSIGN_OR_RETURN(request, Admit(std::move(request), Options()));
    WEIR_RETURN_IF_ERROR(Annotate(CheckStateFits(savepoint, request.graph()), fmt::format("the savepoint '{}'", path)));
    return FitToPredecessor(savepoint.graph(), *request.mutable_graph());
  }

  StatusOr<v1::StatePlan> PlanFromSavepoint(const v1::PlanStateRequest& request) {
    WEIR_ASSIGN_OR_RETURN(const Options options, OptionsOf(request.graph()));
    if (options.Text(opt::kSavepointPath).empty()) return InvalidArgument("neither a job nor a savepoint is named");
    WEIR_ASSIGN_OR_RETURN(const v1::Savepoint savepoint, SavepointAt(options.Text(opt::kSavepointPath)));
    return weir::PlanState(savepoint.graph(), request.graph());
  }

  StatusOr<v1::StatePlan> PlanForJob(const v1::PlanStateRequest& request) {
    v1::OperationRequest::Upgrade upgrade;
    *upgrade.mutable_graph() = request.graph();
    upgrade.set_parallelism(request.parallelism());
    upgrade.set_declarative(request.declarative());
    upgrade.set_backfill(request.backfill());
    v1::StatePlan plan;
    v1::JobGraph before;
    std::shared_ptr<Job> job;
    std::shared_ptr<const BackfillPlan> backfill;
    {
      Shell::Access access(shell_);
      WEIR_ASSIGN_OR_RETURN(job, access.cluster().Find(request.job_id()));
      plan.set_unchanged(request.declarative() && access.cluster().IsUpToDate(*job, upgrade));
      if (plan.unchanged() || (job->ended() && !HasState(job->record()))) return plan;
      before = GraphOfState(job->record());
      if (request.backfill() && (job->ended() || job->operations().CheckOpenFor({}).ok())) {
        before = job->record().request().graph();
        WEIR_ASSIGN_OR_RETURN(backfill, BackfillOf(access.cluster(), *job, std::move(upgrade)));
      }
    }
    if (backfill) {
      WEIR_RETURN_IF_ERROR(CheckHistory(*job, before, backfill));
      return backfill->states;
    }
    // The job's end is being stored, and its plan has gone.
    if (before.operators().empty()) return plan;
    return weir::PlanState(before, request.graph());
  }

  // Null if there is nothing to rebuild. What would be lost is for the plan to show.
  static StatusOr<std::shared_ptr<const BackfillPlan>> BackfillOf(const Cluster& cluster, const Job& job,
                                                                  JobEdit edit) {
    (*edit.mutable_graph()->mutable_options())[std::string(opt::kAllowDroppedState.key)] = "true";
    v1::OperationRequest request;
    *request.mutable_upgrade() = std::move(edit);
    WEIR_ASSIGN_OR_RETURN(const std::optional<JobVersion> version, cluster.VersionAfter(job, request));
    return version ? version->backfill : nullptr;
  }

  // As of the job's newest checkpoint, which a later one may replace while it is read. `graph` is the job's.
  Status CheckHistory(const Job& job, const v1::JobGraph& graph, const std::shared_ptr<const BackfillPlan>& plan) {
    ReadRound first = {
        .plan = plan, .graph = std::make_shared<v1::JobGraph>(graph), .checkpoint = UINT64_MAX, .number = 1};
    Status checked;
    do {
      std::string job_id;
      std::string directory;
      {
        const Shell::Access access(shell_);
        const v1::JobRecord& record = job.record();
        const bool is_between_versions = record.has_resumed_graph() || job.operations().changes_job();
        if (record.retained().empty() || is_between_versions) return OkStatus();
        if (std::exchange(first.checkpoint, *record.retained().rbegin()) == *record.retained().rbegin()) break;
        job_id = job.id();
        directory = job.config().checkpoint_dir;
      }
      checked = shell_.storage().CheckHistory(job_id, directory, first);
    } while (absl::IsDataLoss(checked) || absl::IsNotFound(checked));
    return checked.ok() ? checked : FailedPrecondition("{}", Message(checked));
  }

  Status Watch(const grpc::ServerContext& context, const std::string& job_id, Millis interval,
               grpc::ServerWriter<v1::JobStatus>& writer) {
    WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, Shell::Access(shell_).cluster().Find(job_id));
    v1::JobStatus status;
    uint64_t shown = 0;
    while (!status.ended()) {
      {
        Shell::Access access(shell_);
        const Millis due = SaturatingAdd(access.Now(), interval);
        WEIR_RETURN_IF_ERROR(
            AwaitFor(context, access, [&] { return job->revision() != shown || access.Now() >= due; }));
        shown = job->revision();
        status = job->Describe();
      }
      if (!writer.Write(status)) return Cancelled("the client has gone");
    }
    return OkStatus();
  }

  StatusOr<std::shared_ptr<Job>> AttachClient(const std::string& job_id, const grpc::ServerContext& context) {
    Shell::Access access(shell_);
    WEIR_ASSIGN_OR_RETURN(std::shared_ptr<Job> job, access.cluster().Find(job_id));
    if (!job->record().request().attached()) {
      return FailedPrecondition("job {} was submitted detached, so it keeps no results", job_id);
    }
    job->OnClientAttached();
    clients_[job.get()] = &context;
    access.Notify();
    return job;
  }

  // REQUIRES: the shell's lock.
  bool IsClientOf(const Job& job, const grpc::ServerContext& context) const {
    const auto client = clients_.find(&job);
    return client != clients_.end() && client->second == &context;
  }

  void DetachClient(Job& job, const grpc::ServerContext& context) {
    Shell::Access access(shell_);
    if (!IsClientOf(job, context)) return;
    clients_.erase(&job);
    access
        .Apply([&](Step& step) {
          job.OnClientGone(step.now);
          return OkStatus();
        })
        .IgnoreError();
  }

  // Writes all that is due, then waits for an acknowledgement if one is owed, or else for news.
  Status Relay(const grpc::ServerContext& context, Job& job, ResultStream& stream) {
    ResultRelay::Cursor cursor;
    uint64_t shown = 0;
    v1::ResultRequest request;
    while (true) {
      std::shared_ptr<const v1::ResultEvent> event;
      {
        Shell::Access access(shell_);
        if (request.has_ack()) {
          job.results().OnAck(request.ack());
          request.Clear();
          access.Notify();
        }
        WEIR_RETURN_IF_ERROR(AwaitFor(context, access, [&] {
          event = NextEvent(job, cursor, shown);
          return event != nullptr || job.results().AwaitsAck(cursor) || !IsClientOf(job, context);
        }));
        if (!IsClientOf(job, context)) return absl::AbortedError("another client has attached to the job");
      }
      const bool connected = event != nullptr ? stream.Write(*event) : stream.Read(&request);
      if (!connected) return Cancelled("the client has gone");
      if (event != nullptr && event->status().ended()) return OkStatus();
    }
  }

  // A status goes first, so that rows never keep it waiting, except for the one that ends the stream.
  static std::shared_ptr<const v1::ResultEvent> NextEvent(Job& job, ResultRelay::Cursor& cursor, uint64_t& shown) {
    if (job.revision() == shown) return job.results().Next(cursor);
    if (job.ended()) {
      if (std::shared_ptr<const v1::ResultEvent> result = job.results().Next(cursor)) return result;
    }
    shown = job.revision();
    auto event = std::make_shared<v1::ResultEvent>();
    *event->mutable_status() = job.Describe();
    return event;
  }

  Shell& shell_;
  // The call that takes each job's results. Guarded by the shell's lock.
  std::map<const Job*, const grpc::ServerContext*> clients_;
};

}  // namespace

std::shared_ptr<grpc::Service> MakeClientService(Shell& shell) { return std::make_shared<ClientService>(shell); }

}  // namespace weir
