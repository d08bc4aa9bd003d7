#include "worker/coordinator_link.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "common/base/cancel.h"
#include "common/base/executor.h"
#include "common/base/mutex.h"
#include "common/base/strings.h"
#include "common/net/channel.h"
#include "common/net/listening_socket.h"
#include "common/net/local_peer.h"
#include "weir/v1/worker.grpc.pb.h"

namespace weir {
namespace {

class AttemptUplink final : public Uplink {
 public:
  AttemptUplink(CoordinatorLink& link, v1::WorkerGateway::Stub& stub, v1::Attempt attempt)
      : link_(link), stub_(stub), attempt_(std::move(attempt)) {}

  void Send(v1::TaskEvent event) override {
    v1::WorkerMessage message;
    *event.mutable_attempt() = attempt_;
    *message.mutable_task_event() = std::move(event);
    link_.Send(std::move(message));
  }

  Status Deliver(v1::ResultChunk chunk) override {
    grpc::ClientContext call;
    const std::stop_callback on_cancel(CancelToken(), [&call] { call.TryCancel(); });
    *chunk.mutable_attempt() = attempt_;
    v1::DeliverResultsResponse response;
    return Annotate(FromGrpc(stub_.DeliverResults(&call, chunk, &response)), "cannot deliver results");
  }

 private:
  CoordinatorLink& link_;
  v1::WorkerGateway::Stub& stub_;
  const v1::Attempt attempt_;
};

class GrpcLink final : public CoordinatorLink {
 public:
  GrpcLink(LeaderFinder& finder, std::function<v1::Heartbeat()> heartbeat)
      : finder_(finder), address_(JoinText(finder.addresses(), ",")), heartbeat_(std::move(heartbeat)) {}

  Status Serve(const v1::Hello& hello, const std::function<void(v1::CoordinatorMessage&)>& handle) override {
    WEIR_ASSIGN_OR_RETURN(address_, finder_.Find(closed_.get_token()));
    stub_ = v1::WorkerGateway::NewStub(Connect(address_));
    {
      const MutexLock lock(mutex_);
      heard_at_ = SteadyMillis();
    }
    const std::jthread lookout = finder_.Watch(address_, [this] { return IsLate(); }, [this] { LeaveReplaced(); });
    v1::WorkerMessage greeting;
    *greeting.mutable_hello() = hello;
    Send(std::move(greeting));
    std::thread watchdog([this] { Watch(); });
    const auto stream = stub_->Attach(&call_);
    std::thread writer([&] { WriteAll(*stream); });
    // A deployment may wait for storage, and the coordinator would seem silent if nobody read meanwhile.
    Executor commands;
    // By attempt. Its release ends that wait, although it is queued behind it.
    std::map<std::string, std::stop_source> releases;
    std::optional<Status> trusted;
    for (v1::CoordinatorMessage message; stream->Read(&message);) {
      if (!trusted) trusted = CheckCoordinator();
      if (!trusted->ok()) {
        Close();
        continue;
      }
      if (!finder_.Admit(message.epoch())) LeaveReplaced();
      if (replaced_) continue;
      Hear(message);
      if (message.has_pong()) continue;
      std::stop_source given_up;
      if (message.has_deploy()) given_up = releases[message.deploy().attempt().SerializeAsString()];
      if (message.has_release()) {
        if (auto release = releases.extract(message.release().attempt().SerializeAsString()))
          release.mapped().request_stop();
      }
      commands.Post([this, &handle, given_up, command = std::exchange(message, v1::CoordinatorMessage())]() mutable {
        const std::stop_callback on_close(closed_.get_token(), [&] { given_up.request_stop(); });
        const CancelScope scope(given_up.get_token());
        if (!closed_.stop_requested()) handle(command);
      });
    }
    Stop();
    writer.join();
    const Status ended = FromGrpc(stream->Finish());
    watchdog.join();
    commands.Drain();
    if (trusted && !trusted->ok()) return *trusted;
    if (replaced_) return Unavailable("another coordinator has taken over");
    const MutexLock lock(mutex_);
    return timed_out_ ? Unavailable("it has been silent for {} ms", timeout_) : ended;
  }

  [[nodiscard]] const std::string& address() const override { return address_; }

  void Send(v1::WorkerMessage message) override {
    const MutexLock lock(mutex_);
    outbox_.push_back(std::move(message));
    has_mail_.notify_one();
  }

  std::unique_ptr<Uplink> UplinkFor(const v1::Attempt& attempt) override {
    return std::make_unique<AttemptUplink>(*this, *stub_, attempt);
  }

  void Close() override {
    closed_.request_stop();
    call_.TryCancel();
  }

 private:
  // Any user of the machine can take the coordinator's port while it is free.
  Status CheckCoordinator() const {
    if (address_.starts_with("unix:")) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const HostPort peer, ParseHostPort(call_.peer()));
    return CheckServerUser(peer.port);
  }

  void LeaveReplaced() {
    replaced_ = true;
    Close();
  }

  // Whether a heartbeat has gone unanswered.
  bool IsLate() {
    const MutexLock lock(mutex_);
    return SteadyMillis() - heard_at_ > 2 * interval_;
  }

  void Stop() {
    const MutexLock lock(mutex_);
    stopped_ = true;
    has_mail_.notify_one();
    pace_changed_.notify_one();
  }

  void Hear(const v1::CoordinatorMessage& message) {
    const MutexLock lock(mutex_);
    heard_at_ = SteadyMillis();
    if (!message.has_welcome()) return;
    interval_ = message.welcome().heartbeat_interval_ms();
    timeout_ = message.welcome().heartbeat_timeout_ms();
    pace_changed_.notify_one();
  }

  void WriteAll(grpc::ClientReaderWriter<v1::WorkerMessage, v1::CoordinatorMessage>& stream) {
    while (true) {
      MutexLock lock(mutex_);
      has_mail_.wait(lock, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopped_ || !outbox_.empty(); });
      if (stopped_) return;
      const v1::WorkerMessage message = std::move(outbox_.front());
      outbox_.pop_front();
      lock.Unlock();
      if (!stream.Write(message)) return;
    }
  }

  // Apart from the writer, which a coordinator that does not read can block.
  void Watch() {
    MutexLock lock(mutex_);
    while (!stopped_) {
      pace_changed_.wait_for(lock, std::chrono::milliseconds(interval_));
      if (stopped_) return;
      timed_out_ = SteadyMillis() - heard_at_ > timeout_;
      const bool timed_out = timed_out_;
      lock.Unlock();
      if (timed_out) return Close();
      v1::WorkerMessage message;
      *message.mutable_heartbeat() = heartbeat_();
      Send(std::move(message));
      lock.Lock();
    }
  }

  LeaderFinder& finder_;
  std::string address_;
  std::unique_ptr<v1::WorkerGateway::Stub> stub_;
  const std::function<v1::Heartbeat()> heartbeat_;
  grpc::ClientContext call_;
  std::stop_source closed_;
  std::atomic<bool> replaced_ = false;
  Mutex mutex_;
  std::condition_variable has_mail_;
  std::condition_variable pace_changed_;
  std::deque<v1::WorkerMessage> outbox_ ABSL_GUARDED_BY(mutex_);
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  bool timed_out_ ABSL_GUARDED_BY(mutex_) = false;
  Millis heard_at_ ABSL_GUARDED_BY(mutex_) = 0;
  // These hold until the coordinator has given its own.
  Millis interval_ ABSL_GUARDED_BY(mutex_) = 500;
  Millis timeout_ ABSL_GUARDED_BY(mutex_) = 10'000;
};

}  // namespace

std::unique_ptr<CoordinatorLink> CoordinatorLink::Make(LeaderFinder& finder, std::function<v1::Heartbeat()> heartbeat) {
  return std::make_unique<GrpcLink>(finder, std::move(heartbeat));
}

}  // namespace weir
