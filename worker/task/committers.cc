#include "worker/task/committers.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <utility>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/connector/at_once.h"
#include "common/connector/connector.h"
#include "common/data/vertices.h"
#include "common/net/channel.h"
#include "worker/task/set_aside_files.h"

namespace weir {
namespace {

void AddTagged(std::string_view tag, const SinkItems& items, google::protobuf::RepeatedPtrField<std::string>& out) {
  for (const std::string& item : items) out.Add(std::string(tag) + item);
}

// Items from another job's checkpoint are recovered as that job would, since its receipts tell what was published.
// Any others are all held over.
StatusOr<Recovery> RecoverForPredecessor(const v1::CheckpointMetadata& restored, const Sink& sink, SinkContext context,
                                         SinkItems items) {
  const auto state = std::ranges::find_if(restored.states(), [&](const v1::SubtaskState& candidate) {
    return candidate.operator_uid() == context.operator_uid && candidate.has_predecessor();
  });
  if (state == restored.states().end()) return Recovery{.held_over = std::move(items)};
  context.job_id = state->predecessor().job_id();
  context.checkpoint_dir = state->predecessor().checkpoint_dir();
  context.attempt = state->predecessor().attempt();
  // None of its writers follows.
  context.parallelism = 0;
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Committer> committer, sink.OpenCommitter(context));
  return committer ? committer->Recover(items) : Recovery{.held_over = std::move(items)};
}

}  // namespace

Committers::Committers(const v1::Deploy& plan, std::vector<const v1::Operator*> writers, const TimeZone& zone,
                       Report report)
    : plan_(plan), writers_(std::move(writers)), zone_(zone), report_(std::move(report)) {}

Committers::~Committers() { Cancel(); }

void Committers::Post(std::function<Status()> work) {
  thread_.Post([this, work = std::move(work)] {
    const CancelScope cancel_scope(cancel_.get_token());
    const LogScope log_scope(plan_.attempt().job_id(), "committer");
    if (IsCancelled()) return;
    Status status;
    try {
      status = work();
    } catch (const std::exception& error) {
      status = Internal("{}", error.what());
    }
    if (status.ok() || IsCancelled()) return;
    Cancel();
    LogInfo("failed: {}", Message(status));
    v1::TaskEvent event;
    event.mutable_task()->set_vertex(culprit_);
    *event.mutable_failed() = ToFailure(status);
    report_(std::move(event));
  });
}

void Committers::Start(std::function<Status()> check) {
  // The tasks report what fails the check.
  Post([this, check = std::move(check)] { return check().ok() ? Recover() : OkStatus(); });
}

Status Committers::AddOutlets(const v1::Operator& op) {
  if (!op.set_aside_path().empty()) {
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Sink> files, MakeSinkOfLines(op.set_aside_path()));
    outlets_.push_back({&op, std::move(files), SetAsideFiles::TagOf(op)});
  }
  if (!op.has_sink()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(op.sink().table()));
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Sink> sink, MakeSink(table));
  outlets_.push_back({&op, std::move(sink), ""});
  return OkStatus();
}

Status Committers::Recover() {
  for (const v1::Operator* op : writers_) WEIR_RETURN_IF_ERROR(Annotate(AddOutlets(*op), op->name()));
  for (const v1::SubtaskState& state : plan_.restore().states()) Give(state.operator_uid(), state.items());
  WEIR_RETURN_IF_ERROR(ForEachOutlet([&](Outlet& outlet) -> Status {
    const v1::Operator& op = *outlet.op;
    const SinkContext context = {.job_id = plan_.attempt().job_id(),
                                 .operator_uid = op.uid(),
                                 .attempt = plan_.attempt().number(),
                                 .parallelism = SubtasksOf(plan_.graph().vertices(op.vertex()), plan_.slots_size()),
                                 .zone = zone_,
                                 .checkpoint_dir = plan_.checkpoint_dir(),
                                 .updating = op.has_sink() && op.inputs(0).updating(),
                                 .untried = plan_.attempt().number() <= 1 || plan_.on_trial()};
    WEIR_ASSIGN_OR_RETURN(const Recovery rest,
                          RecoverForPredecessor(plan_.restore(), *outlet.sink, context, std::move(outlet.given)));
    WEIR_ASSIGN_OR_RETURN(outlet.committer, outlet.sink->OpenCommitter(context));
    WEIR_ASSIGN_OR_RETURN(outlet.left, outlet.committer ? outlet.committer->Recover(rest.held_over)
                                                        : Recovery{.handed_back = rest.held_over});
    std::ranges::copy(rest.handed_back, std::back_inserter(outlet.left.handed_back));
    return OkStatus();
  }));
  v1::TaskEvent event;
  v1::CommittersRecovered& recovered = *event.mutable_recovered();
  for (Outlet& outlet : outlets_) {
    v1::PreparedItems& handed_back = *recovered.add_handed_back();
    handed_back.set_operator_uid(outlet.op->uid());
    AddTagged(outlet.tag, std::exchange(outlet.left.handed_back, {}), *handed_back.mutable_items());
  }
  report_(std::move(event));
  return OkStatus();
}

void Committers::OnComplete(v1::CheckpointComplete notice) {
  Post([this, notice = std::move(notice)] { return Commit(notice); });
}

Status Committers::Commit(const v1::CheckpointComplete& notice) {
  if (notice.checkpoint() <= committed_) return OkStatus();
  committed_ = notice.checkpoint();
  for (const v1::PreparedItems& prepared : notice.prepared()) Give(prepared.operator_uid(), prepared.items());
  return ForEachOutlet([](Outlet& outlet) -> Status {
    if (!outlet.committer) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(outlet.left.held_over, outlet.committer->Commit(outlet.given));
    return OkStatus();
  });
}

void Committers::Give(const std::string& uid, const google::protobuf::RepeatedPtrField<std::string>& items) {
  for (const std::string& item : items) {
    const auto owner = std::ranges::find_if(
        outlets_, [&](const Outlet& outlet) { return outlet.op->uid() == uid && item.starts_with(outlet.tag); });
    if (owner != outlets_.end()) owner->given.push_back(item.substr(owner->tag.size()));
  }
}

Status Committers::ForEachOutlet(const std::function<Status(Outlet&)>& work) {
  std::vector<Status> outcomes(outlets_.size());
  WEIR_RETURN_IF_ERROR(ForEachAtOnce(outlets_.size(), [&](size_t index) {
    outcomes[index] = work(outlets_[index]);
    outlets_[index].given.clear();
    return OkStatus();
  }));
  for (size_t index = 0; index < outlets_.size(); ++index) {
    culprit_ = outlets_[index].op->vertex();
    WEIR_RETURN_IF_ERROR(Annotate(outcomes[index], outlets_[index].op->name()));
  }
  return OkStatus();
}

void Committers::OnTrigger(uint64_t checkpoint, uint64_t last_completed) {
  Post([=, this] {
    // The writers take the trigger for the notice, and forget items that would then never be committed.
    if (triggered_ != 0 && last_completed == triggered_ && committed_ < triggered_)
      return Unavailable("the notice that checkpoint {} is complete was lost", triggered_);
    triggered_ = std::max(triggered_, checkpoint);
    SendAcks();
    return OkStatus();
  });
}

void Committers::PassOn(v1::TaskEvent event) {
  if (!event.has_ack() && !event.has_committed()) return report_(std::move(event));
  Post([this, event = std::move(event)]() mutable {
    if (event.has_committed()) {
      report_(std::move(event));
    } else {
      acks_.push_back(std::move(event));
      SendAcks();
    }
    return OkStatus();
  });
}

// What a committer holds over is stored with the state of its operator's first subtask.
void Committers::SendAcks() {
  for (v1::TaskEvent& event : std::exchange(acks_, {})) {
    if (event.ack().checkpoint() > triggered_) {
      acks_.push_back(std::move(event));
      continue;
    }
    for (v1::SubtaskState& state : *event.mutable_ack()->mutable_states()) {
      for (const Outlet& outlet : outlets_) {
        if (state.subtask() == 0 && state.operator_uid() == outlet.op->uid())
          AddTagged(outlet.tag, outlet.left.held_over, *state.mutable_items());
      }
    }
    report_(std::move(event));
  }
}

void RecoveryGate::Open(const v1::CommittersRecovered& recovered) {
  const MutexLock lock(mutex_);
  std::map<std::string, SinkItems> news;
  for (const v1::PreparedItems& outlet : recovered.handed_back())
    std::ranges::copy(outlet.items(), std::back_inserter(news[outlet.operator_uid()]));
  handed_back_.merge(news);
  opened_.notify_all();
}

StatusOr<SinkItems> RecoveryGate::Await(const std::string& uid) {
  MutexLock lock(mutex_);
  const auto is_open = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return handed_back_.contains(uid); };
  if (!opened_.wait(lock, CancelToken(), is_open)) return Cancelled("the task was cancelled");
  return handed_back_.at(uid);
}

}  // namespace weir
