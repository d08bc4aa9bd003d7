#include "tests/worker/operators/test_job.h"

#include <filesystem>

#include "common/data/type_proto.h"
#include "common/data/vertices.h"
#include "common/data/wire.h"
#include "common/plugin/library.h"
#include "sql/script.h"
#include "tests/worker/operators/test_tables.h"

namespace weir {
namespace {

constexpr int64_t kPlenty = int64_t{1} << 40;
constexpr NetworkConfig kRoomyNetwork = {.memory_bytes = kPlenty,
                                         .buffer_bytes = 1 << 15,
                                         .buffers_per_channel = 32,
                                         .max_buffers_per_channel = 1 << 20,
                                         .debloat_samples = 1};

v1::JobGraph GraphOf(StatusOr<Script> script) { return *Must(std::move(script)).steps.back().job; }

}  // namespace

TestJob::TestJob(std::string_view script)
    : TestJob(GraphOf(PlanScript(kTestTables + std::string(script), "test.sql", Options())), nullptr) {}

std::unique_ptr<TestJob> TestJob::Summing() {
  const std::shared_ptr<const Library> library = Must(Library::Read(WEIR_SUMMING_JOB, {}, Options()));
  return std::unique_ptr<TestJob>(new TestJob(GraphOf(PlanCompiledJob(library, Options())), library));
}

TestJob::TestJob(v1::JobGraph graph, std::shared_ptr<const Library> library)
    : graph_(std::move(graph)), library_(std::move(library)) {
  for (int index = 0; index < graph_.operators_size(); ++index) {
    v1::Operator& op = *graph_.mutable_operators(index);
    op.set_uid(fmt::format("op-{}", index));
    if (op.has_sink()) op.mutable_collect();
  }
  std::filesystem::create_directory(directory_ / "state");
}

Type TestJob::OutputOf(uint32_t op) const { return Must(TypeFromProto(graph_.operators(op).output_type())); }

TestAttempt::TestAttempt(TestJob& job, const AttemptSetup& setup)
    : job_(job),
      number_(++job.attempts_),
      parallelism_(setup.parallelism),
      budget_(setup.spills ? 0 : kPlenty),
      buffers_(kRoomyNetwork) {}

uint32_t TestAttempt::SubtasksOf(uint32_t vertex) const {
  return weir::SubtasksOf(job_.graph().vertices(vertex), parallelism_);
}

TestAttempt::StageParts TestAttempt::Equip(uint32_t op, uint32_t subtask, StateConfig config) {
  const v1::Operator& spec = job_.graph().operators(op);
  const uint32_t subtasks = SubtasksOf(spec.vertex());
  config.budget = &budget_;
  config.instance_dir = job_.directory_ / fmt::format("live/{}-{}-{}", op, subtask, number_);
  config.cache_dir = job_.directory_ / fmt::format("cache/{}", op);
  config.subtask = subtask;
  config.upload_dir = job_.directory_ / "state";
  config.key_groups = KeyGroupRange::Of(subtask, kTestKeyGroups, subtasks);
  auto state = std::make_unique<StateBackend>(std::move(config));
  OperatorContext context{.spec = spec,
                          .output_type = job_.OutputOf(op),
                          .state = *state,
                          .key_group_count = kTestKeyGroups,
                          .batch_rows = kTestBatchRows,
                          .shared = &shared_[op],
                          .wake = [] {},
                          .checkpoint_dir = job_.directory_.path(),
                          .attempt = number_,
                          .subtask = subtask,
                          .parallelism = subtasks,
                          .results = this};
  // So operators pause at every chance.
  context.turn.set_length_us(0);
  for (const v1::Edge& edge : spec.inputs()) context.input_types.push_back(job_.OutputOf(edge.from()));
  return {std::move(state), std::move(context)};
}

Status TestAttempt::Deliver(uint64_t /*after_checkpoint*/, std::string batch) {
  WEIR_ASSIGN_OR_RETURN(const Batch rows, DecodeBatch(batch, job_.OutputOf(job_.graph().operators_size() - 1)));
  const MutexLock lock(mutex_);
  std::ranges::move(RowsOf(rows), std::back_inserter(rows_));
  delivered_.notify_all();
  return OkStatus();
}

RowTexts TestAttempt::TakeRows(size_t at_least) {
  MutexLock lock(mutex_);
  delivered_.wait_for(lock, kPatience,
                      [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return rows_.size() >= at_least; });
  return std::exchange(rows_, {});
}

}  // namespace weir
