#include "tests/worker/operators/operator_harness.h"

#include "common/connector/connector.h"
#include "common/data/type_proto.h"
#include "worker/operators/versions/table_operator.h"
#include "worker/task/task_input.h"

namespace weir {
namespace {

// The rows as a reader would give them: only the fields that the job reads, and no values for the metadata.
Batch AsRead(const v1::SourceSpec& source, const RowTexts& rows) {
  const Type row_type = Must(TypeFromProto(source.table().row_type()));
  std::vector<uint32_t> columns;
  for (const v1::Field& field : source.read_type().fields()) columns.push_back(*row_type.FindField(field.name()));
  Batch batch = BatchOf(row_type, rows).Select(columns);
  for (const v1::Field& field : source.metadata())
    batch.columns.push_back(Column::MakeNulls(Must(TypeFromProto(field.type())), batch.size));
  return batch;
}

}  // namespace

// What would be a task.
struct OperatorHarness::Subtask {
  explicit Subtask(BufferPool& buffers) : backpressure(buffers, [] {}), gate(buffers, kTestBatchRows, [] {}) {}

  Stage& head() { return *stages[0]; }
  const v1::Operator& spec() { return head().context().spec; }

  Backpressure backpressure;
  std::vector<std::unique_ptr<Stage>> stages;
  InputGate gate;
  // For each channel of the gate.
  std::vector<int> inputs;
  // A source has the first, and any other the second.
  std::unique_ptr<TableOperator> table;
  std::unique_ptr<TaskInput> input;
};

OperatorHarness::OperatorHarness(TestJob& job, const AttemptSetup& setup)
    : job_(job), attempt_(job, setup), last_completed_(setup.restore_from != nullptr ? setup.restore_from->id() : 0) {
  const v1::JobGraph& graph = job.graph();
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& op = graph.operators(index);
    for (uint32_t subtask = 0; subtask < attempt_.SubtasksOf(op.vertex()); ++subtask) AddStage(index, subtask);
    for (int input = 0; input < op.inputs_size(); ++input) {
      if (graph.operators(op.inputs(input).from()).vertex() != op.vertex()) Connect(op, input);
    }
  }
  for (const auto& [place, subtask] : subtasks_) Open(*subtask, setup.restore_from);
  Settle();
}

OperatorHarness::~OperatorHarness() { writer_.Drain(); }

void OperatorHarness::AddStage(uint32_t op, uint32_t subtask) {
  const v1::Operator& spec = job_.graph().operators(op);
  std::unique_ptr<Subtask>& owner = subtasks_[{spec.vertex(), subtask}];
  const bool is_chained = owner != nullptr;
  if (!is_chained) owner = std::make_unique<Subtask>(attempt_.buffers());
  auto [state, context] = attempt_.Equip(op, subtask, {.writer = &writer_});
  owner->stages.push_back(std::make_unique<Stage>(op, std::move(state), std::move(context), blame_));
  Stage* const stage = stages_[{op, subtask}] = owner->stages.back().get();
  if (is_chained) stages_[{spec.inputs(0).from(), subtask}]->AddSuccessor(stage);
}

void OperatorHarness::Connect(const v1::Operator& receiver, int input) {
  const v1::Edge& edge = receiver.inputs(input);
  const uint32_t sender = job_.graph().operators(edge.from()).vertex();
  const Type row_type = job_.OutputOf(edge.from());
  for (uint32_t from = 0; from < attempt_.SubtasksOf(sender); ++from) {
    std::vector<OutputChannel*> outputs;
    for (uint32_t to = 0; to < attempt_.SubtasksOf(receiver.vertex()); ++to) {
      if (edge.partitioning() == v1::Edge::FORWARD && to != from) continue;
      Subtask& target = *subtasks_[{receiver.vertex(), to}];
      OutputChannel& output = channels_.emplace_back(attempt_.buffers(), /*remote=*/false);
      const size_t channel = target.gate.AddChannel(row_type, [&output](uint32_t credit) { output.AddCredit(credit); });
      const auto receive = [&target, channel](Element element, uint32_t backlog) {
        return target.gate.Receive(channel, std::move(element), backlog);
      };
      output.Open(receive, target.gate.BorrowExclusive(channel));
      target.inputs.push_back(input);
      outputs.push_back(&output);
    }
    stages_[{edge.from(), from}]->AddRouter(std::make_unique<Router>(
        edge, row_type, outputs, from, kTestKeyGroups, kTestBatchRows, subtasks_[{sender, from}]->backpressure));
  }
}

void OperatorHarness::Open(Subtask& subtask, const SavedState* restore_from) {
  for (const std::unique_ptr<Stage>& stage : subtask.stages) ASSERT_OK(stage->Open(restore_from, /*replays=*/false));
  const v1::Operator& spec = subtask.spec();
  if (!spec.has_source()) {
    subtask.input = MakeGateInput(subtask.gate, subtask.inputs, spec, {});
    return;
  }
  const Versioning versioning = Must(MakeSource(Must(TableFromProto(spec.source().table()))))->traits().versioning;
  subtask.table = Must(TableOperator::Make(subtask.head().context(), versioning));
  if (restore_from == nullptr) return;
  // Its readers would have their watermarks from their splits.
  const auto saved = std::ranges::find(restore_from->states(), spec.uid(), &v1::SubtaskState::operator_uid);
  ASSERT_OK(subtask.head().AdvanceTo(saved->watermark()));
}

std::vector<OperatorHarness::Subtask*> OperatorHarness::Sources(std::string_view table) {
  std::vector<Subtask*> sources;
  for (const auto& [place, subtask] : subtasks_) {
    if (subtask->table && (table.empty() || subtask->spec().source().table().name() == table))
      sources.push_back(subtask.get());
  }
  EXPECT_FALSE(sources.empty()) << "the job does not read " << table;
  return sources;
}

void OperatorHarness::Push(std::string_view table, const RowTexts& rows, Marks marks) {
  GiveOut(table);
  for (Subtask* const source : Sources(table)) {
    Stage& head = source->head();
    if (head.context().subtask != 0) continue;
    const ReadResult read = {.batch = AsRead(source->spec().source(), rows),
                             .begins_version = marks.begins_version,
                             .ends_version = marks.ends_version};
    ASSERT_OK(head.Call([&] { return source->table->Take(read, head); }));
  }
  Settle();
}

void OperatorHarness::GiveOut(std::string_view table, size_t batches) {
  for (Subtask* const source : Sources(table)) {
    Stage& head = source->head();
    for (size_t given = 0; given < batches && source->table->gives_out(); ++given)
      ASSERT_OK(head.Call([&] { return source->table->WakeUp(WallMillis(), head); }));
  }
  Settle();
}

void OperatorHarness::CatchUp(std::string_view table) {
  GiveOut(table);
  for (Subtask* const source : Sources(table)) ASSERT_OK(source->table->EndVersion(source->head()));
  Settle();
}

void OperatorHarness::AdvanceTo(Millis watermark) {
  for (Subtask* const source : Sources()) {
    if (source->spec().source().has_watermark()) ASSERT_OK(source->head().AdvanceTo(watermark));
  }
  Settle();
}

void OperatorHarness::Finish(size_t turns) {
  CatchUp({});
  turns_left_ = turns;
  for (Subtask* const source : Sources()) ASSERT_OK(source->head().End());
  Settle();
}

void OperatorHarness::Settle() {
  for (const auto& [place, subtask] : subtasks_) ASSERT_OK(Drain(*subtask));
}

Status OperatorHarness::Drain(Subtask& subtask) {
  using Kind = TaskInput::Progress::Kind;
  for (bool is_busy = true; is_busy;) {
    for (const std::unique_ptr<Stage>& stage : subtask.stages) WEIR_RETURN_IF_ERROR(stage->WakeUp(WallMillis()));
    for (; turns_left_ > 0 && subtask.head().FindPaused() != nullptr; --turns_left_)
      WEIR_RETURN_IF_ERROR(subtask.head().FindPaused()->Resume());
    if (!subtask.input || subtask.head().FindPaused() != nullptr) break;
    WEIR_ASSIGN_OR_RETURN(const TaskInput::Progress progress, subtask.input->Step(subtask.head()));
    if (progress.kind == Kind::kEnded) WEIR_RETURN_IF_ERROR(subtask.head().End());
    is_busy = progress.kind != Kind::kWaiting;
  }
  for (const std::unique_ptr<Stage>& stage : subtask.stages) WEIR_RETURN_IF_ERROR(stage->Flush());
  return OkStatus();
}

// No rows are on their way, so the barrier reaches every operator at once.
SavedState OperatorHarness::Snapshot() {
  const Barrier barrier = {.checkpoint = job_.NextCheckpoint(), .last_completed = last_completed_};
  SavedState saved;
  saved.set_id(barrier.checkpoint);
  for (const auto& [place, stage] : stages_) {
    v1::SubtaskState& state = *saved.add_states();
    writer_.Post([&state, upload = Must(stage->Snapshot(barrier, state))] { EXPECT_OK(upload(state)); });
  }
  writer_.Drain();
  for (const auto& [place, stage] : stages_) EXPECT_OK(stage->Commit(barrier.checkpoint));
  last_completed_ = barrier.checkpoint;
  return saved;
}

std::vector<v1::OperatorMetrics> OperatorHarness::Metrics() const {
  std::vector<v1::OperatorMetrics> metrics;
  for (const auto& [place, stage] : stages_) stage->Report(metrics.emplace_back());
  return metrics;
}

uint64_t OperatorHarness::LateRows() const {
  uint64_t rows = 0;
  for (const v1::OperatorMetrics& op : Metrics()) rows += op.late_rows();
  return rows;
}

uint64_t OperatorHarness::EntriesOnDisk() const {
  uint64_t entries = 0;
  for (const v1::OperatorMetrics& op : Metrics()) entries += op.state_disk_entries();
  return entries;
}

}  // namespace weir
