#include "coordinator/sources/source_coordinator.h"

#include <algorithm>
#include <set>

#include "common/data/edges.h"

namespace weir {
namespace {

// Whether some operator would miss the watermark of a subtask that is idle, as no shuffle brings it that of the others.
// A sink may wait for it to finish a partition, and with another input, time would go on without the table.
bool NeedsTimeInEachSubtask(const v1::JobGraph& graph, uint32_t source) {
  std::set<uint32_t> unshuffled = {source};
  const auto is_unshuffled = [&](const v1::Edge& edge) {
    return edge.partitioning() == v1::Edge::FORWARD && unshuffled.contains(edge.from());
  };
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& op = graph.operators(index);
    if (std::ranges::none_of(op.inputs(), is_unshuffled)) continue;
    if (!op.sink().table().partition_keys().empty() || op.has_user() || MainInputs(op).size() > 1) return true;
    unshuffled.insert(index);
  }
  return false;
}

SplitLedger::Rules RulesOf(const v1::JobGraph& graph, uint32_t index, const SourceTraits& traits) {
  const v1::SourceSpec& spec = graph.operators(static_cast<int>(index)).source();
  return {.in_order = traits.in_order,
          .shares_time = traits.shares_time,
          .has_watermark = spec.has_watermark(),
          .has_idle_timeout = spec.idle_timeout_ms() != 0,
          .lets_idle = !traits.shares_time || !NeedsTimeInEachSubtask(graph, index)};
}

std::vector<std::string> WorkersOf(const Placement& placement) {
  std::vector<std::string> workers;
  workers.reserve(placement.size());
  for (const v1::Deploy::Slot& slot : placement) workers.push_back(slot.worker_id());
  return workers;
}

}  // namespace

SourceCoordinator::SourceCoordinator(v1::Attempt attempt, const v1::JobGraph& graph, const Placement& placement,
                                     const SourceStarts& starts, Millis now)
    : attempt_(std::move(attempt)),
      workers_(WorkersOf(placement)),
      slots_(graph, attempt_.pipeline(), placement.size()),
      alignment_({workers_.begin(), workers_.end()}) {
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& op = graph.operators(index);
    const uint32_t subtasks = slots_.subtasks(op.vertex());
    for (uint32_t subtask = 0; op.inputs().empty() && subtask < subtasks; ++subtask)
      behind_.emplace(op.vertex(), subtask);
    if (!op.has_source()) continue;
    const SourceStart& start = starts.at(op.uid());
    RunningSource source = {.uid = op.uid(),
                            .vertex = op.vertex(),
                            .ledger = {RulesOf(graph, index, start.traits), subtasks, start.highest_watermark},
                            .enumerator = start.enumerator,
                            .round = start.round};
    source.triggered.set_origin(start.origin);
    EndTurn(source, start.handout, now);
    sources_.emplace(index, std::move(source));
  }
}

void SourceCoordinator::EndTurn(RunningSource& source, const Handout& handout, Millis now) {
  source.ledger.EndTurn(handout);
  if (handout.state) source.state = *handout.state;
  if (handout.wants_checkpoint && !handout.last) source.wish = Wish::kAwaitsTrigger;
  source.next_turn = handout.pause == kMaxTime ? kMaxTime : SaturatingAdd(now, handout.pause);
}

std::vector<v1::ReaderOrders> SourceCoordinator::TakeOrders(uint32_t op) {
  std::vector<v1::ReaderOrders> all = sources_.at(op).ledger.TakeOrders();
  for (v1::ReaderOrders& orders : all) orders.set_operator_index(op);
  return all;
}

std::vector<v1::ReaderOrders> SourceCoordinator::TakeFirstOrders() {
  std::vector<v1::ReaderOrders> all;
  for (const auto& [op, source] : sources_) {
    for (v1::ReaderOrders& orders : TakeOrders(op)) {
      if (source.round) *orders.mutable_round() = *source.round;
      all.push_back(std::move(orders));
    }
  }
  return all;
}

void SourceCoordinator::SendOrders(Step& step, uint32_t op) {
  for (v1::ReaderOrders& orders : TakeOrders(op)) {
    SendToWorker send = {.worker = workers_[slots_.SlotOf(sources_.at(op).vertex, orders.subtask())]};
    *orders.mutable_attempt() = attempt_;
    *send.message.mutable_reader_orders() = std::move(orders);
    step.actions.emplace_back(std::move(send));
  }
}

void SourceCoordinator::OnTaskEvent(Step& step, const v1::TaskEvent& event) {
  const uint32_t vertex = event.task().vertex();
  const uint32_t subtask = event.task().subtask();
  if (stop_.stop_requested() || !slots_.HasTask(vertex, subtask)) return;
  if (event.has_caught_up() || event.has_finished()) behind_.erase({vertex, subtask});
  if (const uint32_t op = event.reader_report().operator_index(); event.has_reader_report() && sources_.contains(op)) {
    sources_.at(op).ledger.OnReport(subtask, event.reader_report());
    SendOrders(step, op);
  }
  if (!event.has_alignment()) return;
  for (auto& [worker, news] : alignment_.OnNews(workers_[slots_.SlotOf(vertex, subtask)], event.alignment())) {
    SendToWorker send = {.worker = worker};
    *news.mutable_attempt() = attempt_;
    *send.message.mutable_alignment() = std::move(news);
    step.actions.emplace_back(std::move(send));
  }
}

void SourceCoordinator::OnEnumerated(Step& step, uint32_t op, const StatusOr<Handout>& handout) {
  RunningSource& source = sources_.at(op);
  source.has_turn = false;
  handout.ok() ? EndTurn(source, *handout, step.now) : source.ledger.Fail(handout.status());
  if (!handout.ok() || handout->last) Retire(step, op);
  SendOrders(step, op);
}

Millis SourceCoordinator::RunningSource::TurnDue() const {
  if (!enumerator || has_turn) return kMaxTime;
  return ledger.has_returned_splits() || wish == Wish::kGranted ? kMinTime : next_turn;
}

void SourceCoordinator::Advance(Step& step) {
  for (auto& [op, source] : sources_) {
    if (source.TurnDue() > step.now) continue;
    source.has_turn = true;
    News news = source.ledger.BeginTurn();
    news.checkpointed = source.wish == Wish::kGranted;
    if (news.checkpointed) source.wish = Wish::kNone;
    step.actions.emplace_back(EnumeratorTurn{{attempt_, op}, source.enumerator, std::move(news), stop_.get_token()});
  }
}

Millis SourceCoordinator::NextDeadline() const {
  Millis deadline = kMaxTime;
  for (const auto& [op, source] : sources_) deadline = std::min(deadline, source.TurnDue());
  return deadline;
}

bool SourceCoordinator::wants_checkpoint() const {
  return std::ranges::any_of(sources_, [](const auto& entry) {
    return entry.second.wish == Wish::kAwaitsTrigger || entry.second.wish == Wish::kAwaitsCompletion;
  });
}

void SourceCoordinator::OnTrigger(uint64_t checkpoint) {
  for (auto& [op, source] : sources_) {
    source.triggered.set_enumerator(source.state);
    if (const Millis highest = source.ledger.highest_returned(); highest != kMinTime)
      source.triggered.set_highest_watermark(highest);
    if (source.wish != Wish::kAwaitsTrigger) continue;
    source.wish = Wish::kAwaitsCompletion;
    source.first_checkpoint = checkpoint;
  }
}

void SourceCoordinator::AddStates(v1::CheckpointMetadata& checkpoint) const {
  for (const auto& [op, source] : sources_) {
    for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
      if (state.subtask() == 0 && state.operator_uid() == source.uid) state.MergeFrom(source.triggered);
    }
  }
}

void SourceCoordinator::OnCheckpointComplete(uint64_t checkpoint) {
  for (auto& [op, source] : sources_) {
    if (source.wish == Wish::kAwaitsCompletion && checkpoint >= source.first_checkpoint) source.wish = Wish::kGranted;
  }
}

void SourceCoordinator::Retire(Step& step, uint32_t op) {
  RunningSource& source = sources_.at(op);
  source.wish = Wish::kNone;
  if (source.enumerator) step.actions.emplace_back(RetireEnumerator{{attempt_, op}, std::move(source.enumerator)});
}

void SourceCoordinator::Stop(Step& step) {
  stop_.request_stop();
  for (const auto& [op, source] : sources_) Retire(step, op);
}

}  // namespace weir
