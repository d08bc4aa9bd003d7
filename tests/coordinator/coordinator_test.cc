// The shell, through gRPC, with the test as both worker and client.
#include "coordinator/server/coordinator.h"

#include <grpcpp/channel.h>

#include <future>

#include "common/net/channel.h"
#include "common/net/daemon.h"
#include "tests/coordinator/requests.h"
#include "tests/support/test_support.h"
#include "weir/v1/coordinator.grpc.pb.h"
#include "weir/v1/worker.grpc.pb.h"

namespace weir {
namespace {

// Skips messages until one for which `has` holds.
template <typename Stream, typename Incoming>
Incoming ReadUntil(Stream& stream, bool (Incoming::*has)() const) {
  Incoming message;
  while (stream.Read(&message) && !(message.*has)()) message.Clear();
  EXPECT_TRUE((message.*has)());
  return message;
}

struct ResultCall {
  explicit ResultCall(v1::Coordinator::Stub& client) : stream(client.StreamResults(&context)) {
    v1::ResultRequest request;
    request.set_job_id("job");
    stream->Write(request);
  }

  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReaderWriter<v1::ResultRequest, v1::ResultEvent>> stream;
};

TEST(CoordinatorTest, HoldsResultsUntilAClientThatCameBackHasPrintedThem) {
  const TempDir dir;
  const auto coordinator = Must(Coordinator::Start({.listen = "unix:" + dir / "socket", .data_dir = dir.path()}));
  const auto client = v1::Coordinator::NewStub(Connect(coordinator->address()));
  const auto gateway = v1::WorkerGateway::NewStub(Connect(coordinator->address()));

  v1::SubmitRequest request = TwoVertexJob("job", 1, {{"restart-strategy.type", "none"}});
  request.set_attached(true);
  grpc::ClientContext submit_context;
  v1::JobStatus status;
  ASSERT_OK(FromGrpc(client->Submit(&submit_context, request, &status)));
  EXPECT_THAT(status.waiting(), testing::HasSubstr("waiting for slots"));

  grpc::ClientContext worker_context;
  const auto worker = gateway->Attach(&worker_context);
  v1::WorkerMessage hello;
  *hello.mutable_hello() = HelloFrom("w", 1);
  worker->Write(hello);
  v1::ResultChunk chunk;
  *chunk.mutable_attempt() = ReadUntil(*worker, &v1::CoordinatorMessage::has_deploy).deploy().attempt();
  chunk.set_batch("rows");
  const auto deliver = [&] {
    grpc::ClientContext context;
    v1::DeliverResultsResponse response;
    return FromGrpc(gateway->DeliverResults(&context, chunk, &response));
  };
  std::future<Status> delivered = std::async(std::launch::async, deliver);

  ResultCall lost(*client);
  EXPECT_EQ(ReadUntil(*lost.stream, &v1::ResultEvent::has_rows).rows().sequence(), 1);
  lost.context.TryCancel();
  ResultCall results(*client);
  EXPECT_EQ(ReadUntil(*results.stream, &v1::ResultEvent::has_rows).rows().chunk().batch(), "rows");
  EXPECT_EQ(delivered.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  v1::ResultRequest ack;
  ack.mutable_ack()->set_attempt(1);
  ack.mutable_ack()->set_sequence(1);
  results.stream->Write(ack);
  EXPECT_OK(delivered.get());

  worker_context.TryCancel();
  v1::ResultEvent event;
  while (results.stream->Read(&event)) status = event.status();
  EXPECT_OK(FromGrpc(results.stream->Finish()));
  EXPECT_EQ(status.state(), v1::JobStatus::FAILED);
  EXPECT_THAT(status.failure().message(), testing::HasSubstr("worker w"));
  EXPECT_THAT(Message(deliver()), testing::HasSubstr("is over"));
}

TEST(CoordinatorTest, ShutsDownUnderOpenCallsAndResumesItsJobs) {
  const TempDir dir;
  auto coordinator = Must(Coordinator::Start({.listen = "127.0.0.1:0", .data_dir = dir.path()}));
  auto client = v1::Coordinator::NewStub(Connect(coordinator->address()));
  grpc::ClientContext submit_context;
  v1::JobStatus status;
  ASSERT_OK(FromGrpc(client->Submit(&submit_context, TwoVertexJob("job", 1), &status)));
  v1::JobRequest job;
  job.set_job_id("job");
  grpc::ClientContext watch_context;
  const auto watch = client->WatchJob(&watch_context, job);
  ASSERT_TRUE(watch->Read(&status));
  coordinator.reset();
  EXPECT_FALSE(watch->Read(&status));

  coordinator = Must(Coordinator::Start({.listen = "127.0.0.1:0", .data_dir = dir.path()}));
  client = v1::Coordinator::NewStub(Connect(coordinator->address()));
  grpc::ClientContext cancel_context;
  ASSERT_OK(FromGrpc(client->CancelJob(&cancel_context, job, &status)));
  EXPECT_EQ(status.state(), v1::JobStatus::CANCELED);
}

TEST(CoordinatorTest, RefusesAPortOrADirectoryThatIsInUse) {
  const TempDir dir;
  const auto first = Must(Coordinator::Start({.listen = "127.0.0.1:0", .data_dir = dir / "a"}));
  EXPECT_THAT(Message(Coordinator::Start({.listen = first->address(), .data_dir = dir / "b"}).status()),
              testing::HasSubstr("in use"));
  std::shared_ptr<void> lock = Must(LockDirectory(dir / "c"));
  EXPECT_TRUE(absl::IsFailedPrecondition(LockDirectory(dir / "c").status()));
  lock.reset();
  EXPECT_OK(LockDirectory(dir / "c").status());
}

}  // namespace
}  // namespace weir
