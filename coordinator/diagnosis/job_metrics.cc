#include "coordinator/diagnosis/job_metrics.h"

#include <algorithm>

#include "common/data/edges.h"
#include "common/data/vertices.h"

namespace weir {

namespace {

constexpr uint64_t kMarkIntervalUs = 2'000'000;
constexpr size_t kMarksKept = 5;

double Increase(uint64_t from, uint64_t to) { return to > from ? static_cast<double>(to - from) : 0; }

// Only its order of magnitude is news.
size_t DigitsOfDroppedRows(const v1::OperatorMetrics& op) {
  const uint64_t dropped = op.late_rows() + op.bad_rows() + op.shed_rows();
  return dropped == 0 ? 0 : std::to_string(dropped).size();
}

// Differs between two reports of a task if the later has something to tell the user.
std::string NewsOf(const v1::TaskMetrics& task) {
  std::string news;
  for (const v1::OperatorMetrics& op : task.operators()) {
    news.append(DigitsOfDroppedRows(op), '.');
    if (!op.warnings().empty()) news += op.warnings().rbegin()->SerializeAsString();
  }
  return news;
}

void AddTo(v1::OperatorStatus& sum, const v1::SubtaskStatus& subtask) {
  const v1::OperatorMetrics& part = subtask.totals();
  sum.set_rows_in(sum.rows_in() + part.rows_in());
  sum.set_rows_out(sum.rows_out() + part.rows_out());
  sum.set_bytes_in(sum.bytes_in() + part.bytes_in());
  sum.set_bytes_out(sum.bytes_out() + part.bytes_out());
  sum.set_rows_in_per_second(sum.rows_in_per_second() + subtask.rows_in_per_second());
  sum.set_rows_out_per_second(sum.rows_out_per_second() + subtask.rows_out_per_second());
  sum.set_late_rows(sum.late_rows() + part.late_rows());
  sum.set_bad_rows(sum.bad_rows() + part.bad_rows());
  sum.set_unmatched_late_rows(sum.unmatched_late_rows() + part.unmatched_late_rows());
  sum.set_bad_fields(sum.bad_fields() + part.bad_fields());
  sum.set_shed_rows(sum.shed_rows() + part.shed_rows());
  if (part.has_lag_rows()) sum.set_lag_rows(sum.lag_rows() + part.lag_rows());
  sum.set_state_entries(sum.state_entries() + part.state_entries());
  sum.set_state_memory_bytes(sum.state_memory_bytes() + part.state_memory_bytes());
  sum.set_state_disk_entries(sum.state_disk_entries() + part.state_disk_entries());
  sum.set_state_disk_bytes(sum.state_disk_bytes() + part.state_disk_bytes());
  sum.set_buffered_bytes(sum.buffered_bytes() + subtask.buffered_bytes());
  sum.set_own_busy(std::max(sum.own_busy(), subtask.own_busy()));
  sum.set_idle(sum.subtasks_size() == 1 ? subtask.idle() : std::min(sum.idle(), subtask.idle()));
  // The end of time counts only once all subtasks have reached it.
  if (part.watermark() == kMaxTime && sum.subtasks_size() > 1) return;
  if (sum.watermark() == kMaxTime) sum.clear_watermark();
  if (part.has_watermark() && (!sum.has_watermark() || part.watermark() < sum.watermark()))
    sum.set_watermark(part.watermark());
}

// Each source counts alike, as their weights are in different units.
void DescribeReading(const v1::JobGraph& graph, v1::JobStatus& status) {
  double rate = 0;
  double shares = 0;
  int sources = 0;
  bool bounded = true;
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& spec = graph.operators(index);
    if (!StartsStream(spec)) continue;
    const v1::OperatorStatus& op = status.operators(index);
    rate += op.rows_out_per_second();
    if (!spec.has_source()) continue;
    double weight = 0;
    double left = 0;
    for (const v1::SubtaskStatus& subtask : op.subtasks()) {
      weight += static_cast<double>(subtask.totals().input_weight());
      left += static_cast<double>(subtask.totals().input_weight_left());
    }
    ++sources;
    bounded &= weight > 0;
    if (weight > 0) shares += std::max(0.0, 1 - (left / weight));
  }
  status.set_rows_read_per_second(rate);
  status.clear_input_read();
  if (bounded && sources > 0) status.set_input_read(shares / sources);
}

}  // namespace

JobMetrics::Mark JobMetrics::Mark::Of(const v1::TaskMetrics& totals) {
  Mark mark{totals.elapsed_us(), totals.idle_us(), totals.backpressured_us()};
  mark.operators.reserve(totals.operators_size());
  for (const v1::OperatorMetrics& op : totals.operators())
    mark.operators.push_back({op.rows_in(), op.rows_out(), op.own_us(), op.state_entries()});
  return mark;
}

const JobMetrics::Mark* JobMetrics::Sample::WindowStart() const {
  const auto old_enough = std::find_if(marks.rbegin(), marks.rend(), [&](const Mark& mark) {
    return mark.elapsed_us + kMarkIntervalUs <= totals.elapsed_us();
  });
  return old_enough != marks.rend() ? &*old_enough : nullptr;
}

// State that fills up with a bounded set of keys grows ever more slowly, and so does not count.
double JobMetrics::Sample::StateGrowth(int position) const {
  constexpr double kSteady = 0.7;
  if (marks.size() < kMarksKept) return 0;
  const auto rate = [&](size_t from, size_t to) {
    return Increase(marks[from].operators[position].state_entries, marks[to].operators[position].state_entries) * 1e6 /
           Increase(marks[from].elapsed_us, marks[to].elapsed_us);
  };
  const double earlier = rate(0, kMarksKept / 2);
  const double later = rate(kMarksKept / 2, kMarksKept - 1);
  const bool goes_on = rate(kMarksKept - 2, kMarksKept - 1) > 0;
  return earlier > 0 && later >= earlier * kSteady && goes_on ? rate(0, kMarksKept - 1) : 0;
}

void JobMetrics::Sample::Describe(int position, bool runs, v1::SubtaskStatus& subtask) const {
  const v1::OperatorMetrics& now = totals.operators(position);
  subtask.set_subtask(totals.task().subtask());
  *subtask.mutable_totals() = now;
  subtask.mutable_totals()->clear_warnings();
  subtask.set_buffered_bytes(totals.buffered_bytes());
  const Mark zero;
  const Mark* start = runs ? WindowStart() : nullptr;
  const Mark& from = start != nullptr ? *start : zero;
  const Mark::Operator before = start != nullptr ? start->operators[position] : Mark::Operator();
  const double elapsed = Increase(from.elapsed_us, totals.elapsed_us());
  if (elapsed == 0) return;
  subtask.set_idle(std::min(1.0, Increase(from.idle_us, totals.idle_us()) / elapsed));
  subtask.set_backpressured(std::min(1.0, Increase(from.backpressured_us, totals.backpressured_us()) / elapsed));
  subtask.set_busy(std::max(0.0, 1 - subtask.idle() - subtask.backpressured()));
  subtask.set_own_busy(std::min(subtask.busy(), Increase(before.own_us, now.own_us()) / elapsed));
  if (!runs) return;
  if (start != nullptr) subtask.set_window_ms(static_cast<int64_t>(elapsed / 1000));
  subtask.set_rows_in_per_second(Increase(before.rows_in, now.rows_in()) * 1e6 / elapsed);
  subtask.set_rows_out_per_second(Increase(before.rows_out, now.rows_out()) * 1e6 / elapsed);
  subtask.set_state_growth(StateGrowth(position));
}

bool JobMetrics::Update(const v1::AttemptMetrics& metrics, bool over) {
  bool has_news = false;
  for (const v1::TaskMetrics& totals : metrics.tasks()) {
    Sample& sample = tasks_[{totals.task().vertex(), totals.task().subtask()}];
    if (totals.elapsed_us() < sample.totals.elapsed_us()) continue;
    const v1::TaskMetrics& before = over ? v1::TaskMetrics::default_instance() : sample.totals;
    if (const auto elapsed = static_cast<double>(totals.elapsed_us() - before.elapsed_us()); elapsed > 0) {
      const auto share = [&](uint64_t from, uint64_t to) {
        return std::clamp((static_cast<double>(to) - static_cast<double>(from)) / elapsed, 0.0, 1.0);
      };
      sample.backpressured = share(before.backpressured_us(), totals.backpressured_us());
      sample.busy = std::max(0.0, 1 - sample.backpressured - share(before.idle_us(), totals.idle_us()));
    }
    has_news |= NewsOf(totals) != NewsOf(sample.totals);
    if (totals.operators_size() != sample.totals.operators_size()) sample.marks.clear();
    sample.totals = totals;
    // The first comes soon, but after the task's start, which says little about its work.
    const uint64_t due = sample.marks.empty() ? kMarkIntervalUs / 4 : sample.marks.back().elapsed_us + kMarkIntervalUs;
    if (totals.elapsed_us() < due) continue;
    if (sample.marks.size() == kMarksKept) sample.marks.erase(sample.marks.begin());
    sample.marks.push_back(Mark::Of(totals));
  }
  return has_news;
}

void JobMetrics::Forget(const TaskSet& tasks) {
  for (const TaskKey& task : tasks) tasks_.erase(task);
}

JobLoad JobMetrics::Load(const v1::JobGraph& graph) const {
  JobLoad load;
  for (const auto& [key, sample] : tasks_) {
    if (std::cmp_greater_equal(key.first, graph.vertices_size())) continue;
    const v1::TaskMetrics& totals = sample.totals;
    JobLoad::Task& task = load.tasks.emplace_back();
    task.singleton = SubtasksOf(graph.vertices(key.first), UINT32_MAX) == 1;
    task.elapsed = static_cast<double>(totals.elapsed_us()) / 1e6;
    task.busy = task.elapsed - (static_cast<double>(totals.idle_us() + totals.backpressured_us()) / 1e6);
    for (const v1::OperatorMetrics& op : totals.operators()) {
      if (std::cmp_greater_equal(op.index(), graph.operators_size())) continue;
      const v1::Operator& spec = graph.operators(op.index());
      if (!spec.has_source() || !StartsStream(spec)) continue;
      task.rows_read += static_cast<double>(op.rows_out());
      // Rows that were shed are load that the job did not carry.
      task.missed_rows += static_cast<double>(op.shed_rows());
      task.lag_rows += static_cast<double>(op.lag_rows());
    }
  }
  return load;
}

uint64_t JobMetrics::StateMemoryBytes() const {
  uint64_t bytes = 0;
  for (const auto& [task, sample] : tasks_) {
    for (const v1::OperatorMetrics& op : sample.totals.operators()) bytes += op.state_memory_bytes();
  }
  return bytes;
}

void JobMetrics::Describe(const v1::JobGraph& graph, v1::JobStatus& status) const {
  status.clear_operators();
  for (const v1::Operator& op : graph.operators()) {
    v1::OperatorStatus& sum = *status.add_operators();
    sum.set_number(status.operators_size());
    sum.set_uid(op.uid());
    sum.set_name(op.name());
    sum.set_vertex(op.vertex());
    sum.set_set_aside_path(op.set_aside_path());
    sum.set_dead_letter_path(op.dead_letter_path());
    sum.set_parallelism(SubtasksOf(graph.vertices(op.vertex()), status.parallelism()));
    for (const v1::Edge& edge : op.inputs()) {
      v1::OperatorStatus::Input& input = *sum.add_inputs();
      input.set_from(edge.from());
      input.set_partitioning(edge.partitioning());
    }
  }
  const bool runs = Runs(status);
  for (const auto& [task, sample] : tasks_) {
    for (int position = 0; position < sample.totals.operators_size(); ++position) {
      const v1::OperatorMetrics& part = sample.totals.operators(position);
      if (std::cmp_greater_equal(part.index(), status.operators_size())) continue;
      v1::OperatorStatus& sum = *status.mutable_operators(part.index());
      v1::SubtaskStatus& subtask = *sum.add_subtasks();
      sample.Describe(position, runs, subtask);
      AddTo(sum, subtask);
      sum.mutable_warnings()->MergeFrom(part.warnings());
      sum.set_backpressured(std::max(sum.backpressured(), sample.backpressured));
      sum.set_busy(std::max(sum.busy(), sample.busy));
    }
  }
  DescribeReading(graph, status);
}

}  // namespace weir
