#include "common/net/leader_finder.h"

#include <grpcpp/channel.h>
#include <grpcpp/completion_queue.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "common/base/cancel.h"
#include "common/net/channel.h"
#include "weir/v1/leadership.grpc.pb.h"

namespace weir {
namespace {

constexpr std::chrono::milliseconds kRoleTimeout{1000};
constexpr Millis kWatchInterval = 250;

}  // namespace

struct LeaderFinder::Contact {
  // Dropped after a failure: a new channel connects at once, where the old one would back off.
  std::unique_ptr<v1::Leadership::Stub> stub;
};

struct LeaderFinder::Question {
  bool runs_alone() const { return !open && status.error_code() == grpc::StatusCode::UNIMPLEMENTED; }

  bool open = false;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncResponseReader<v1::Role>> call;
  grpc::Status status = grpc::Status::CANCELLED;
  v1::Role role;
};

LeaderFinder::LeaderFinder(std::vector<std::string> addresses)
    : addresses_(std::move(addresses)), contacts_(addresses_.size()) {}

LeaderFinder::~LeaderFinder() = default;

StatusOr<std::string> LeaderFinder::Find(const std::stop_token& stop) {
  if (addresses_.size() == 1 && epoch_ == 0) return addresses_[0];
  WEIR_ASSIGN_OR_RETURN(const size_t leader, Poll("", epoch_, stop));
  return addresses_[leader];
}

std::jthread LeaderFinder::Watch(const std::string& leader, std::function<bool()> in_doubt,
                                 std::function<void()> on_replaced) {
  if (addresses_.size() == 1 || epoch_ == 0) return {};
  return std::jthread([this, leader, successor = epoch_ + 1, in_doubt = std::move(in_doubt),
                       on_replaced = std::move(on_replaced)](const std::stop_token& stop) {
    while (PauseFor(kWatchInterval, stop)) {
      if (in_doubt() && Poll(leader, successor, stop).ok()) return on_replaced();
    }
  });
}

bool LeaderFinder::Admit(uint64_t epoch) {
  uint64_t known = epoch_;
  while (known < epoch && !epoch_.compare_exchange_weak(known, epoch)) {
  }
  return epoch == 0 || epoch >= known;
}

StatusOr<size_t> LeaderFinder::Poll(std::string_view skipped, uint64_t least_epoch, const std::stop_token& stop) {
  StartGrpc();
  v1::RoleRequest request;
  request.set_known_epoch(epoch_);
  grpc::CompletionQueue answers;
  std::vector<Question> questions(addresses_.size());
  for (size_t i = 0; i < questions.size(); ++i) {
    if (addresses_[i] == skipped) continue;
    if (!contacts_[i].stub) contacts_[i].stub = v1::Leadership::NewStub(Connect(addresses_[i]));
    Question& question = questions[i];
    question.open = true;
    question.context.set_deadline(std::chrono::system_clock::now() + kRoleTimeout);
    question.call = contacts_[i].stub->AsyncGetRole(&question.context, request, &answers);
    question.call->Finish(&question.role, &question.status, &question);
  }
  answers.Shutdown();
  const auto cancel_all = [&] {
    for (Question& question : questions) question.context.TryCancel();
  };
  const std::stop_callback on_stop(stop, cancel_all);

  std::optional<size_t> leader;
  Status failure = Unavailable("none leads");
  bool answered = false;
  void* tag = nullptr;
  for (bool ok = false; answers.Next(&tag, &ok);) {
    Question& question = *static_cast<Question*>(tag);
    const auto index = static_cast<size_t>(&question - questions.data());
    question.open = false;
    if (leader) continue;
    if (!question.status.ok()) {
      contacts_[index].stub.reset();
      failure = Unavailable("{}", question.status.error_message());
    }
    answered |= question.status.ok();
    const auto first = std::ranges::find_if(questions, [](const Question& q) { return q.open || q.runs_alone(); });
    if (question.role.leads() && question.role.epoch() >= least_epoch && Admit(question.role.epoch())) {
      leader = index;
    } else if (skipped.empty() && first != questions.end() && first->runs_alone()) {
      leader = first - questions.begin();
    }
    if (leader) cancel_all();
  }
  has_standbys_ |= answered;
  if (leader) return *leader;
  return answered ? Unavailable("only standbys answer, and their logs say why") : failure;
}

}  // namespace weir
