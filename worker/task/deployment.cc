#include "worker/task/deployment.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "common/base/options/option_list.h"
#include "common/data/type_proto.h"
#include "common/data/vertices.h"
#include "common/plugin/library.h"
#include "common/storage/local_file_system.h"
#include "worker/source/source_input.h"
#include "worker/task/memory_use.h"

namespace weir {
namespace {

Status FindCheckpoints(const std::string& directory) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(directory));
  const Status found = files->Stat(directory).status();
  if (found.ok()) return OkStatus();
  const std::optional<std::string_view> local = LocalPath(directory);
  const std::string plain(local.value_or(""));
  const bool is_barred = local && ::access(plain.c_str(), F_OK) != 0 && (errno == EACCES || errno == ENOTDIR);
  // The coordinator has reached it, so an outage is likelier than a wrong address.
  if (!absl::IsNotFound(found) && !is_barred) return Annotate(found, "this worker cannot reach the job's checkpoints");
  return FailedPrecondition(
      "this worker cannot reach the job's checkpoints ({}); set {} to a directory that all machines share",
      Message(found), opt::kCheckpointDir.key);
}

}  // namespace

struct Deployment::LocalTask final : ResultChannel {
  LocalTask(Deployment& owner, const v1::TaskId& id, Millis buffer_timeout, BufferPool& buffers, size_t batch_rows,
            Barriers barriers)
      : uplink(*owner.uplink_),
        subtask(id.subtask()),
        task(id, buffer_timeout, buffers, [&owner](v1::TaskEvent event) { owner.Send(std::move(event)); }),
        gate(buffers, batch_rows, [this] { task.Wake(); }, barriers) {}

  Status Deliver(uint64_t after_checkpoint, std::string batch) override {
    v1::ResultChunk chunk;
    chunk.set_subtask(subtask);
    chunk.set_after_checkpoint(after_checkpoint);
    chunk.set_batch(std::move(batch));
    return uplink.Deliver(std::move(chunk));
  }

  Uplink& uplink;
  uint32_t subtask;
  // The first operator.
  uint32_t head = 0;
  Task task;
  InputGate gate;
  // For each channel of the gate.
  std::vector<int> inputs;
  // For a source.
  AlignmentGroup::Member* alignment = nullptr;
};

Deployment::Deployment(v1::Deploy plan, WorkerResources resources, std::string job_dir, std::unique_ptr<Uplink> uplink)
    : plan_(std::move(plan)),
      resources_(std::move(resources)),
      job_dir_(std::move(job_dir)),
      uplink_(std::move(uplink)) {}

StatusOr<std::unique_ptr<Deployment>> Deployment::Start(v1::Deploy plan, WorkerResources resources, std::string job_dir,
                                                        std::unique_ptr<Uplink> uplink) {
  std::unique_ptr<Deployment> deployment(
      new Deployment(std::move(plan), std::move(resources), std::move(job_dir), std::move(uplink)));
  WEIR_RETURN_IF_ERROR(deployment->Build());
  deployment->wiring_.Open();
  const v1::CheckpointMetadata* restore = deployment->plan_.has_restore() ? &deployment->plan_.restore() : nullptr;
  const auto check = [self = deployment.get()] { return self->ReachCheckpoints(); };
  if (deployment->committers_) deployment->committers_->Start(check);
  for (const auto& [place, local] : deployment->tasks_) local->task.Start(check, restore, deployment->InputOf(*local));
  return deployment;
}

Deployment::~Deployment() {
  const std::stop_source ending;
  ending.request_stop();
  ending_.emplace(ending.get_token());
  alignment_timer_.reset();
  Cancel();
  Join();
  wiring_.Close();
}

Status Deployment::ReachCheckpoints() {
  std::call_once(checkpoints_sought_, [this] { checkpoints_reached_ = FindCheckpoints(plan_.checkpoint_dir()); });
  return checkpoints_reached_;
}

// The coordinator has checked the graph's shape, and each operator checks its own part.
Status Deployment::Build() {
  const v1::JobGraph& graph = plan_.graph();
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(plan_.checkpoint_dir()));
  WEIR_ASSIGN_OR_RETURN(options_, Options::From(graph.options()));
  WEIR_ASSIGN_OR_RETURN(zone_, TimeZone::Load(options_.Text(opt::kLocalTimeZone)));
  for (const v1::Library& library : graph.libraries()) {
    WEIR_RETURN_IF_ERROR(ReachCheckpoints());
    const Suspect loading{plan_.attempt().job_id(), plan_.attempt().number(), "loading " + library.name()};
    const CrashScope scope(&loading);
    WEIR_ASSIGN_OR_RETURN(libraries_.emplace_back(), Library::Fetch(*files, plan_.checkpoint_dir(), library));
  }
  barriers_.assign(graph.vertices_size(), Barriers::kAligned);
  if (options_.Switch(opt::kUnalignedCheckpoints)) {
    barriers_ = BarriersOfVertices(graph);
    alignment_timer_.emplace(options_.Integer(opt::kAlignedCheckpointTimeout),
                             [this](uint64_t checkpoint) { Hurry(checkpoint); });
  }
  WEIR_RETURN_IF_ERROR(wiring_.Reserve(*resources_.buffers));
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& op = graph.operators(index);
    WEIR_ASSIGN_OR_RETURN(types_.emplace_back(), TypeFromProto(op.output_type()));
    for (uint32_t subtask = 0; subtask < SubtasksOf(op); ++subtask) {
      if (IsHere(op, subtask)) AddStage(index, subtask);
    }
    for (int input = 0; input < op.inputs_size(); ++input) {
      if (graph.operators(op.inputs(input).from()).vertex() != op.vertex()) Connect(index, input);
    }
  }
  GroupSources();
  AddCommitters();
  return OkStatus();
}

void Deployment::Send(v1::TaskEvent event) {
  if (committers_) return committers_->PassOn(std::move(event));
  uplink_->Send(std::move(event));
}

std::string Deployment::CacheDirOf(const v1::Operator& op) const {
  return fmt::format("{}/cache/{}", job_dir_, op.uid());
}

void Deployment::AddStage(uint32_t index, uint32_t subtask) {
  const v1::Operator& op = plan_.graph().operators(index);
  const auto batch_rows = static_cast<size_t>(options_.Integer(opt::kBatchRows));
  const auto key_group_count = static_cast<uint32_t>(options_.Integer(opt::kMaxParallelism));
  std::unique_ptr<LocalTask>& local = tasks_[{op.vertex(), subtask}];
  if (!local) {
    v1::TaskId id;
    id.set_vertex(op.vertex());
    id.set_subtask(subtask);
    local = std::make_unique<LocalTask>(*this, id, options_.Integer(opt::kBufferTimeout), wiring_.buffers(), batch_rows,
                                        barriers_[op.vertex()]);
    local->head = index;
  }
  StateConfig config = local->task.BaseStateConfig();
  config.budget = resources_.state_budget;
  config.instance_dir = fmt::format("{}/live/{}-{}-{}", job_dir_, op.uid(), subtask, plan_.attempt().number());
  config.cache_dir = CacheDirOf(op);
  config.subtask = subtask;
  config.upload_dir = plan_.checkpoint_dir() + "/state";
  config.transfers = &transfers_;
  // Once the job has gone on, later checkpoints may have displaced the one to fall back to.
  if (options_.Switch(opt::kRestoreOlderCheckpoint)) config.fetching = Fetching::kUpFront;
  config.fetch_delay = options_.Integer(opt::kDrillFetchDelay);
  config.key_groups = KeyGroupRange::Of(subtask, key_group_count, SubtasksOf(op));
  auto state = std::make_unique<StateBackend>(std::move(config));
  const auto wake = [&task = local->task] { task.Wake(); };
  OperatorContext context{.spec = op,
                          .output_type = types_[index],
                          .state = *state,
                          .key_group_count = key_group_count,
                          .batch_rows = batch_rows,
                          .eval = {.zone = zone_, .wraps = options_.Text(opt::kOverflow) == "wrap"},
                          .shared = &shared_[index],
                          .memory = &memory_.AddHolder(MemoryUseOf(op), wake),
                          .wake = wake,
                          .untried = plan_.attempt().number() <= 1 || plan_.on_trial(),
                          .job_id = plan_.attempt().job_id(),
                          .checkpoint_dir = plan_.checkpoint_dir(),
                          .attempt = plan_.attempt().number(),
                          .subtask = subtask,
                          .parallelism = SubtasksOf(op),
                          .results = local.get()};
  for (const v1::Edge& edge : op.inputs()) context.input_types.push_back(types_[edge.from()]);
  if (WritesOutput(op)) context.await_committers = [this, &op] { return recovery_.Await(op.uid()); };
  Stage& stage = local->task.AddStage(index, std::move(state), std::move(context));
  stages_[{index, subtask}] = &stage;
  if (local->head != index) stages_[{op.inputs(0).from(), subtask}]->AddSuccessor(&stage);
}

void Deployment::Connect(int index, int input) {
  const v1::Operator& receiver = plan_.graph().operators(index);
  const v1::Edge& edge = receiver.inputs(input);
  std::vector<InputGate*> gates(SubtasksOf(receiver));
  for (uint32_t to = 0; to < gates.size(); ++to) {
    if (IsHere(receiver, to)) gates[to] = &tasks_[{receiver.vertex(), to}]->gate;
  }
  const Wiring::Traffic traffic = {types_[edge.from()], barriers_[receiver.vertex()],
                                   watermark_needs_.AwaitedOn(index, input)};
  const uint32_t sending_vertex = plan_.graph().operators(edge.from()).vertex();
  for (const auto& [from, channels] : wiring_.Connect(index, input, traffic, gates)) {
    Stage& stage = *stages_[{edge.from(), from}];
    stage.AddRouter(std::make_unique<Router>(edge, types_[edge.from()], channels, from, stage.context().key_group_count,
                                             stage.context().batch_rows,
                                             tasks_[{sending_vertex, from}]->task.backpressure()));
  }
  for (uint32_t to = 0; to < gates.size(); ++to) {
    if (gates[to] != nullptr) tasks_[{receiver.vertex(), to}]->inputs.resize(gates[to]->channel_count(), input);
  }
}

void Deployment::AddCommitters() {
  std::vector<Committers::Writer> writers;
  for (const auto& [place, stage] : stages_) {
    const v1::Operator& op = stage->context().spec;
    if (place.second != 0 || !WritesOutput(op)) continue;
    writers.push_back({&op, stage->context().warn, std::bind_front(&Stage::CountRefused, stage)});
  }
  if (writers.empty()) return;
  committers_.emplace(plan_, std::move(writers), zone_,
                      [this](v1::TaskEvent event) { uplink_->Send(std::move(event)); });
}

void Deployment::GroupSources() {
  const auto& operators = plan_.graph().operators();
  std::vector<uint32_t> last_reached(operators.size());
  for (uint32_t index = operators.size(); index-- > 0;) {
    last_reached[index] = std::max(last_reached[index], index);
    for (const v1::Edge& edge : operators[index].inputs())
      last_reached[edge.from()] = std::max(last_reached[edge.from()], last_reached[index]);
  }
  const auto is_here = [&](const v1::Deploy::Slot& slot) { return slot.worker_id() == resources_.worker_id; };
  const bool is_alone = std::ranges::all_of(plan_.slots(), is_here);
  for (const auto& [place, local] : tasks_) {
    if (!operators[local->head].has_source()) continue;
    const uint32_t group = last_reached[local->head];
    std::function<void(v1::Alignment)> tell = [this, task = place, group](v1::Alignment news) {
      v1::TaskEvent event;
      news.set_group(group);
      *event.mutable_alignment() = std::move(news);
      SendFor(task, std::move(event));
    };
    if (is_alone) tell = nullptr;
    local->alignment = &alignment_groups_.try_emplace(group, *resources_.state_budget, tell).first->second.Join();
  }
}

void Deployment::SendFor(Place task, v1::TaskEvent event) const {
  event.mutable_task()->set_vertex(task.first);
  event.mutable_task()->set_subtask(task.second);
  uplink_->Send(std::move(event));
}

Task::InputFactory Deployment::InputOf(LocalTask& local) {
  return [this, &local](Stage& head, InFlightLog replay) -> StatusOr<std::unique_ptr<TaskInput>> {
    const v1::Operator& op = head.context().spec;
    if (!op.inputs().empty()) return MakeGateInput(local.gate, local.inputs, op, std::move(replay));
    if (op.has_values()) return MakeValuesInput(head);
    const auto first_orders = std::ranges::find_if(plan_.first_orders(), [&](const v1::ReaderOrders& orders) {
      return orders.operator_index() == local.head && orders.subtask() == local.subtask;
    });
    if (first_orders == plan_.first_orders().end()) return Internal("the deployment has no orders for this source");
    const auto report = [this, &local, &op](v1::ReaderReport news) {
      v1::TaskEvent event;
      news.set_operator_index(local.head);
      *event.mutable_reader_report() = std::move(news);
      SendFor({op.vertex(), local.subtask}, std::move(event));
    };
    const uint64_t crash_after_rows = plan_.has_restore() ? 0 : options_.Integer(opt::kDrillCrashAfterRows);
    return MakeSourceInput(
        head, {*first_orders, report, watermark_needs_.OfOutput(local.head), *local.alignment, crash_after_rows});
  };
}

void Deployment::Order(v1::ReaderOrders orders) {
  const uint32_t vertex = plan_.graph().operators(static_cast<int>(orders.operator_index())).vertex();
  Task& task = tasks_.at({vertex, orders.subtask()})->task;
  task.Order(std::move(orders));
}

void Deployment::Align(const v1::Alignment& others) {
  if (const auto group = alignment_groups_.find(others.group()); group != alignment_groups_.end())
    group->second.Hear(others);
}

void Deployment::Trigger(const Barrier& barrier) {
  if (committers_) committers_->OnTrigger(barrier.checkpoint, barrier.last_completed);
  for (const auto& [place, local] : tasks_) local->task.Trigger(barrier);
  if (alignment_timer_ && !barrier.last && !barrier.savepoint) alignment_timer_->Start(barrier.checkpoint);
}

void Deployment::Hurry(uint64_t checkpoint) {
  for (const auto& [place, local] : tasks_) local->gate.Hurry(checkpoint);
  wiring_.Hurry(checkpoint);
}

void Deployment::NotifyComplete(const v1::CheckpointComplete& notice) {
  if (committers_) committers_->OnComplete(notice);
  for (const auto& [place, local] : tasks_) local->task.NotifyComplete(notice.checkpoint());
  if (plan_.restore().id() != 0 && !caches_pruned_.exchange(true)) cleaner_.Post([this] { PruneCaches(); });
}

void Deployment::NotifyAborted(uint64_t checkpoint) {
  for (const auto& [place, local] : tasks_) local->task.NotifyAborted(checkpoint);
}

// A subtask prunes only its own cache, so nobody else sees to that of one which has moved or was scaled away.
void Deployment::PruneCaches() const {
  namespace fs = std::filesystem;
  for (const v1::Operator& op : plan_.graph().operators()) {
    std::set<std::string> here;
    for (uint32_t subtask = 0; subtask < SubtasksOf(op); ++subtask) {
      if (IsHere(op, subtask)) here.insert(std::to_string(subtask));
    }
    std::error_code error;
    for (fs::directory_iterator entry(CacheDirOf(op), error), end; !error && entry != end; entry.increment(error)) {
      std::error_code ignored;
      if (!here.contains(entry->path().filename().string())) fs::remove_all(entry->path(), ignored);
    }
  }
}

void Deployment::Cancel() {
  if (committers_) committers_->Cancel();
  for (const auto& [place, local] : tasks_) local->task.Cancel();
  wiring_.Fail(Cancelled("the task was cancelled"));
}

void Deployment::Join() {
  for (const auto& [place, local] : tasks_) local->task.Join();
  if (committers_) committers_->Join();
}

void Deployment::Report(v1::AttemptMetrics& metrics) const {
  *metrics.mutable_attempt() = plan_.attempt();
  metrics.set_memory_bytes(std::max<int64_t>(memory_.bytes(), 0));
  for (const auto& [place, local] : tasks_) {
    v1::TaskMetrics& task = *metrics.add_tasks();
    local->task.Report(task);
    task.set_buffered_bytes(local->gate.BufferedBytes());
  }
}

}  // namespace weir
