#include <deque>

#include "common/base/cancel.h"
#include "common/base/mutex.h"
#include "common/net/channel.h"
#include "coordinator/server/services.h"
#include "weir/v1/worker.grpc.pb.h"

namespace weir {
namespace {

using WorkerStream = grpc::ServerReaderWriter<v1::CoordinatorMessage, v1::WorkerMessage>;

// Writes on a thread of its own, so that a worker which does not read holds up nobody.
class StreamLink final : public WorkerLink {
 public:
  StreamLink(grpc::ServerContext& context, WorkerStream& stream)
      : context_(context), stream_(stream), writer_([this] { WriteAll(); }) {}
  ~StreamLink() override {
    {
      const MutexLock lock(mutex_);
      done_ = true;
    }
    wake_.notify_one();
    writer_.join();
  }

  void Send(SendToWorker message) override {
    const MutexLock lock(mutex_);
    outbox_.push_back(std::move(message));
    wake_.notify_one();
  }
  void Close() override { context_.TryCancel(); }

 private:
  void WriteAll() {
    while (true) {
      MutexLock lock(mutex_);
      wake_.wait(lock, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return done_ || !outbox_.empty(); });
      if (done_) return;
      SendToWorker message = std::move(outbox_.front());
      outbox_.pop_front();
      lock.Unlock();
      if (!stream_.Write(std::move(message).Assemble())) return Close();
    }
  }

  grpc::ServerContext& context_;
  WorkerStream& stream_;
  Mutex mutex_;
  std::condition_variable wake_;
  std::deque<SendToWorker> outbox_ ABSL_GUARDED_BY(mutex_);
  bool done_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread writer_;
};

class WorkerGateway final : public v1::WorkerGateway::Service {
 public:
  explicit WorkerGateway(Shell& shell) : shell_(shell) {}

  grpc::Status Attach(grpc::ServerContext* context, WorkerStream* stream) override {
    v1::WorkerMessage message;
    if (!stream->Read(&message) || !message.has_hello()) {
      return ToGrpc(InvalidArgument("a worker's first message must be `hello`"));
    }
    const std::string id = message.hello().worker_id();
    StreamLink link(*context, *stream);
    if (const Status joined = Join(message.hello(), link); !joined.ok()) return ToGrpc(joined);

    bool open = true;
    while (open) {
      open = stream->Read(&message);
      Shell::Access access(shell_);
      const auto linked = access.links().find(id);
      if (linked == access.links().end() || linked->second != &link) break;
      const Status applied = access.Apply([&](Step& step) {
        if (open) {
          access.cluster().OnWorkerMessage(step, id, message);
        } else {
          access.cluster().OnWorkerGone(step, id);
        }
        return OkStatus();
      });
      if (!applied.ok()) {
        access.links().erase(id);
        link.Close();
        break;
      }
    }
    return ToGrpc(Unavailable("worker {} is no longer in the cluster", id));
  }

  grpc::Status DeliverResults(grpc::ServerContext* context, const v1::ResultChunk* chunk,
                              v1::DeliverResultsResponse* /*response*/) override {
    return ToGrpc(Deliver(*context, *chunk));
  }

 private:
  Status Join(const v1::Hello& hello, WorkerLink& link) {
    Shell::Access access(shell_);
    return access.Apply([&](Step& step) {
      WEIR_RETURN_IF_ERROR(access.cluster().OnWorkerHello(step, hello));
      access.links()[hello.worker_id()] = &link;
      return OkStatus();
    });
  }

  Status Deliver(const grpc::ServerContext& context, v1::ResultChunk chunk) {
    const v1::Attempt attempt = chunk.attempt();
    const auto stale = [&] { return Unavailable("attempt {} of job {} is over", attempt.number(), attempt.job_id()); };
    Shell::Access access(shell_);
    const std::shared_ptr<Job> job = access.cluster().Find(attempt.job_id()).value_or(nullptr);
    if (job == nullptr || !job->results().Accepts(attempt.number())) return stale();
    if (!job->record().request().attached()) return OkStatus();

    const uint64_t sequence = job->results().Offer(std::move(chunk));
    access.Notify();
    const auto fate = [&] { return job->results().FateOf(attempt.number(), sequence); };
    WEIR_RETURN_IF_ERROR(
        access.Await([&] { return fate() != ResultRelay::Fate::kWaiting; }, [&] { return context.IsCancelled(); }));
    return fate() == ResultRelay::Fate::kPrinted ? OkStatus() : stale();
  }

  Shell& shell_;
};

}  // namespace

std::shared_ptr<grpc::Service> MakeWorkerGateway(Shell& shell) { return std::make_shared<WorkerGateway>(shell); }

}  // namespace weir
