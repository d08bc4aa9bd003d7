#include "worker/task/committers.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <optional>
#include <utility>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/base/options/option_list.h"
#include "common/connector/at_once.h"
#include "common/connector/connector.h"
#include "common/connector/output_items.h"
#include "common/data/vertices.h"
#include "common/net/channel.h"
#include "worker/operators/failed_rows.h"

namespace weir {
namespace {

void AddTagged(std::string_view tag, const SinkItems& items, google::protobuf::RepeatedPtrField<std::string>& out) {
  for (const std::string& item : items) out.Add(std::string(tag) + item);
}

// Items from another job's checkpoint are recovered as that job would, since its receipts tell what was published.
// Nothing if the operator's are this job's own.
std::optional<SinkContext> AsPredecessor(const v1::CheckpointMetadata& restored, SinkContext context) {
  const auto state = std::ranges::find_if(restored.states(), [&](const v1::SubtaskState& candidate) {
    return candidate.operator_uid() == context.operator_uid && candidate.has_predecessor();
  });
  if (state == restored.states().end()) return std::nullopt;
  context.job_id = state->predecessor().job_id();
  context.checkpoint_dir = state->predecessor().checkpoint_dir();
  context.attempt = state->predecessor().attempt();
  return context;
}

// With a committer that no writer follows. If the sink needs none, all items are held over.
StatusOr<Recovery> RecoverAlone(const Sink& sink, SinkContext context, SinkItems items) {
  context.parallelism = 0;
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Committer> committer, sink.OpenCommitter(context));
  return committer ? committer->Recover(items) : Recovery{.held_over = std::move(items)};
}

// `context` is that of the operator which carries it.
Status CommitAlone(const v1::LeftOutput& left, SinkContext context) {
  context.operator_uid = left.operator_uid();
  context.updating = false;
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(left.table()));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Sink> sink, MakeSink(table));
  WEIR_ASSIGN_OR_RETURN(const Recovery rest,
                        RecoverAlone(*sink, std::move(context), {left.items().begin(), left.items().end()}));
  return rest.handed_back.empty() ? OkStatus() : FailedPrecondition("table '{}' refuses some of it", table.name);
}

}  // namespace

Committers::Committers(const v1::Deploy& plan, std::vector<Writer> writers, const TimeZone& zone, Report report)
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

SinkContext Committers::ContextOf(const Writer& writer) const {
  const v1::Operator& op = *writer.op;
  return {.job_id = plan_.attempt().job_id(),
          .operator_uid = op.uid(),
          .attempt = plan_.attempt().number(),
          .parallelism = SubtasksOf(plan_.graph().vertices(op.vertex()), plan_.slots_size()),
          .zone = zone_,
          .checkpoint_dir = plan_.checkpoint_dir(),
          .updating = op.has_sink() && op.inputs(0).updating(),
          .untried = plan_.attempt().number() <= 1 || plan_.on_trial(),
          .warn = writer.warn};
}

Status Committers::AddOutlets(const Writer& writer) {
  const v1::Operator& op = *writer.op;
  SinkContext context = ContextOf(writer);
  for (const SetAsidePlace& place : SetAsidePlacesOf(op)) {
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Sink> files, MakeSinkOfLines(std::string(place.path)));
    outlets_.push_back({&op, context, std::move(files), place.tag});
  }
  if (!op.has_sink()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(op.sink().table()));
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Sink> sink, MakeSink(table));
  OfferDeadLetterPath(op, writer.count_refused, context);
  outlets_.push_back({&op, context, std::move(sink), ""});
  return OkStatus();
}

Status Committers::CommitLeftOutput(const Writer& writer) const {
  const SinkContext own = ContextOf(writer);
  const bool may_lose = Options::From(plan_.graph().options()).value_or(Options()).Switch(opt::kAllowDroppedState);
  for (const v1::SubtaskState& state : plan_.restore().states()) {
    if (state.operator_uid() != writer.op->uid()) continue;
    for (const std::string_view item : state.items()) {
      if (!item.starts_with(kLeftOutputTag)) continue;
      WEIR_ASSIGN_OR_RETURN(const v1::LeftOutput left, kLeftOutput.Decode(item.substr(kLeftOutputTag.size())));
      const Status done = CommitAlone(left, AsPredecessor(plan_.restore(), own).value_or(own));
      if (done.ok()) continue;
      const std::string cause = fmt::format("cannot commit what the job wrote before its edit: {}", Message(done));
      if (!may_lose || IsCancelled())
        return {done.code(), cause + "; to go on without those rows, pass --allow-dropped-state"};
      writer.warn(cause);
    }
  }
  return OkStatus();
}

Status Committers::Recover() {
  for (const Writer& writer : writers_) {
    culprit_ = writer.op->vertex();
    // First, as a successor in the same directory would take its files for leftovers.
    WEIR_RETURN_IF_ERROR(CommitLeftOutput(writer));
    WEIR_RETURN_IF_ERROR(Annotate(AddOutlets(writer), writer.op->name()));
  }
  for (const v1::SubtaskState& state : plan_.restore().states()) Give(state.operator_uid(), state.items());
  WEIR_RETURN_IF_ERROR(ForEachOutlet([&](Outlet& outlet) -> Status {
    Recovery rest = {.held_over = std::move(outlet.given)};
    if (const std::optional<SinkContext> earlier = AsPredecessor(plan_.restore(), outlet.context)) {
      WEIR_ASSIGN_OR_RETURN(rest, RecoverAlone(*outlet.sink, *earlier, std::move(rest.held_over)));
    }
    WEIR_ASSIGN_OR_RETURN(outlet.committer, outlet.sink->OpenCommitter(outlet.context));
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
    if (item.starts_with(kLeftOutputTag)) continue;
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
