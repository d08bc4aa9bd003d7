#include "common/rpc/channel.h"
#include "coordinator/services.h"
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
    const auto submit = [&](Cluster& cluster, Step& step) { return cluster.Submit(step, *request); };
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
    return ToGrpc(Watch(*context, request->job_id(), *writer));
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

  Status Watch(const grpc::ServerContext& context, const std::string& job_id,
               grpc::ServerWriter<v1::JobStatus>& writer) {
    WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, Shell::Access(shell_).cluster().Find(job_id));
    v1::JobStatus status;
    uint64_t shown = 0;
    while (!status.ended()) {
      {
        Shell::Access access(shell_);
        WEIR_RETURN_IF_ERROR(AwaitFor(context, access, [&] { return job->revision() != shown; }));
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
      if (event == nullptr ? !stream.Read(&request) : !stream.Write(*event)) return Cancelled("the client has gone");
      if (event != nullptr && event->status().ended()) return OkStatus();
    }
  }

  // A status goes first, so that rows never keep it waiting, except for the one that ends the stream.
  static std::shared_ptr<const v1::ResultEvent> NextEvent(Job& job, ResultRelay::Cursor& cursor, uint64_t& shown) {
    if (job.revision() == shown || job.ended()) {
      std::shared_ptr<const v1::ResultEvent> event = job.results().Next(cursor);
      if (event != nullptr || job.revision() == shown) return event;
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
