// Runs an operator of a user's library.
#include <algorithm>
#include <numeric>
#include <optional>

#include "common/data/edges.h"
#include "common/plugin/columns.h"
#include "common/plugin/crash_guard.h"
#include "common/plugin/library.h"
#include "common/plugin/user_code.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/row_queue.h"
#include "worker/operators/user/state_host.h"

namespace weir {
namespace {

Type FieldRange(const Type& row, size_t first, size_t count) {
  const std::span<const Field> fields = row.fields().subspan(first, count);
  return Type::Row({fields.begin(), fields.end()});
}

// With a broadcast input, the other input's rows wait in state for its first version, and so does time.
class UserOperator final : public Operator, public StateHost {
 public:
  explicit UserOperator(OperatorContext& context)
      : StateHost(context), spec_(context.spec.user()), watermark_(context.watermark) {}

  Status Open() {
    WEIR_RETURN_IF_ERROR(DescribeInputs());
    WEIR_RETURN_IF_ERROR(DescribeOutputs());
    const std::span<const uint32_t> key_columns = SpanOf(spec_.inputs(0).keys());
    std::vector<Field> key_fields;
    for (const uint32_t column : key_columns) key_fields.push_back({"key", context_.input_types[0].child(column)});
    WEIR_RETURN_IF_ERROR(OpenState(Type::Row(std::move(key_fields))));
    if (!setting_.keyed) idle_keys_.Add(0, std::string_view());
    if (HasSideInput(context_.spec)) {
      WEIR_ASSIGN_OR_RETURN(
          waiting_, RowQueue::Make(context_, "$waiting-rows", context_.input_types[0], /*input=*/0, key_columns));
    }
    WEIR_ASSIGN_OR_RETURN(library_, Library::Find(spec_.library()));
    UseKeys(idle_keys_);
    return Run([&] { user_ = library_->module().MakeOperator(spec_.node(), *this); });
  }

  Status Process(int input, const Batch& batch, Output& out) override {
    if (waiting_ && input == 0) return waiting_->Push(batch);
    const v1::UserSpec::Input& shape = spec_.inputs(input);
    abi::Rows rows{.records = ViewAsRow(std::span(batch.columns).first(shape.width()), batch.size)};
    if (!batch.changes.empty()) rows.changes = reinterpret_cast<const abi::Change*>(batch.changes.data());
    if (shape.has_time_column()) {
      WEIR_RETURN_IF_ERROR(EventTimes(batch.column(shape.time_column()), times_));
      rows.times = times_.data();
    }
    if (!shape.keys().empty()) {
      keys_.Encode(batch, SpanOf(shape.keys()));
      distinct_.Build(keys_);
      rows.keys = distinct_.ids().data();
    }
    input_ = std::span(batch.columns).first(shape.width());
    return Round(out, shape.keys().empty() ? idle_keys_ : distinct_.keys(), [&] { user_->Process(input, rows); });
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    if (waiting_) return OkStatus();
    watermark_ = watermark;
    out_ = &out;
    WEIR_RETURN_IF_ERROR(Run([&] { FireTimers(abi::Clock::kEvent, watermark, /*may_pause=*/true); }));
    if (context_.turn.paused()) return OkStatus();
    return Round(out, idle_keys_, [&] { user_->OnWatermark(watermark); });
  }

  Status EndVersion(Output& out) override {
    WEIR_RETURN_IF_ERROR(Round(out, idle_keys_, [&] { user_->EndVersion(); }));
    // A broadcast state ends its versions itself.
    if (ConveysTable(context_.spec) && !spec_.keeps_state()) return out.EmitVersionEnd();
    if (!waiting_) return OkStatus();
    RowQueue waited = *std::exchange(waiting_, std::nullopt);
    OutputTo process([&](const Batch& batch) { return Process(0, batch, out); });
    WEIR_RETURN_IF_ERROR(waited.Release(process));
    return context_.watermark != kMinTime ? AdvanceTo(context_.watermark, out) : OkStatus();
  }

  [[nodiscard]] Millis OutputWatermark(Millis input_watermark) const override {
    return waiting_ || spec_.owns_watermarks() ? kMinTime : input_watermark;
  }

  [[nodiscard]] Millis NextWakeUp() const override {
    return waiting_ ? kMaxTime : std::min(EarliestTimer(abi::Clock::kProcessing), user_->NextWakeUp());
  }

  Status WakeUp(Millis now, Output& out) override {
    out_ = &out;
    WEIR_RETURN_IF_ERROR(Run([&] { FireTimers(abi::Clock::kProcessing, now, /*may_pause=*/true); }));
    return Flush(out);
  }

  // What is due must come before a barrier or the end.
  Status Flush(Output& out) override {
    if (waiting_ || user_->NextWakeUp() > WallMillis()) return OkStatus();
    return Round(out, idle_keys_, [&] { user_->WakeUp(); });
  }

  Status Finish(Output& out) override {
    return Round(out, idle_keys_, [&] { user_->Finish(); });
  }

  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool /*last*/) override {
    std::vector<std::string> items;
    WEIR_RETURN_IF_ERROR(Run([&] { items = user_->Snapshot(checkpoint); }));
    return items;
  }

  Status Commit(uint64_t checkpoint) override {
    return Run([&] { user_->Commit(checkpoint); });
  }

  [[nodiscard]] const abi::Setting& setting() const override { return setting_; }
  [[nodiscard]] int64_t Watermark() const override { return watermark_; }
  [[nodiscard]] int64_t Now() const override { return WallMillis(); }
  // A stored job's library may be of interface 1, in which a broadcast state ends a version with this call.
  void EmitWatermark(int64_t watermark) override {
    Check(spec_.keeps_state() ? out_->EmitVersionEnd() : out_->EmitWatermark(std::min(watermark, kMaxTime - 1)));
  }
  void EmitVersionEnd() override { Check(out_->EmitVersionEnd()); }
  void CountLate(size_t rows) override { context_.dropped.Late(0, {}, 0, rows); }
  void Wake() override { context_.wake(); }
  // The user's Finish is called only once.
  void FireAllTimers(abi::Clock clock) override { FireTimers(clock, kMaxTime, /*may_pause=*/false); }

  [[nodiscard]] Runner MakeRunner() const override {
    return [suspect = Suspect{context_.job_id, context_.attempt, context_.spec.name()},
            library = library_](const std::function<void()>& work) {
      const CrashScope scope(&suspect);
      work();
    };
  }

  void Emit(uint32_t output, const abi::Rows& rows) override {
    Batch batch{.size = rows.records.size};
    const auto next_type = [&] { return context_.output_type.child(batch.columns.size()); };
    for (uint32_t other = 0; other < setting_.outputs.size(); ++other) {
      const size_t end = batch.columns.size() + spec_.output_widths(static_cast<int>(other));
      if (other == output) {
        if (rows.taken != nullptr) TakeInput({rows.taken, batch.size}, batch);
        for (const abi::Column& column : rows.records.children) batch.columns.push_back(CopyOf(column, next_type()));
      }
      while (batch.columns.size() < end) batch.columns.push_back(Column::MakeNulls(next_type(), batch.size));
    }
    const auto add_integers = [&](const auto& value_at) {
      const MutableColumnPtr column = Column::Make(next_type(), batch.size);
      for (size_t row = 0; row < batch.size; ++row) column->mutable_values<int64_t>()[row] = value_at(row);
      batch.columns.push_back(column);
    };
    constexpr Millis kFurthest = INT64_MAX / 2000;
    if (spec_.timed())
      add_integers([&](size_t row) { return std::clamp(rows.times[row], -kFurthest, kFurthest) * 1000; });
    if (setting_.outputs.size() > 1) add_integers([&](size_t /*row*/) { return output; });
    if (const auto* changes = reinterpret_cast<const Change*>(rows.changes))
      batch.changes.assign(changes, changes + batch.size);
    Check(out_->Emit(batch));
  }

 private:
  Status DescribeInputs() {
    if (std::ssize(context_.input_types) != spec_.inputs_size())
      return InvalidArgument("malformed job graph: the operator has {} inputs", context_.input_types.size());
    for (int input = 0; input < spec_.inputs_size(); ++input) {
      const v1::UserSpec::Input& shape = spec_.inputs(input);
      std::vector<uint32_t> record(std::min<size_t>(shape.width(), context_.input_types[input].fields().size() + 1));
      std::iota(record.begin(), record.end(), 0);
      WEIR_ASSIGN_OR_RETURN(const Type type, context_.ColumnsType(input, record));
      WEIR_RETURN_IF_ERROR(context_.ColumnsType(input, SpanOf(shape.keys())).status());
      if (shape.has_time_column()) WEIR_RETURN_IF_ERROR(context_.CheckTimeColumn(input, shape.time_column()));
      setting_.inputs.push_back(TypeToAbi(type));
    }
    setting_.keyed = !spec_.inputs(0).keys().empty();
    return OkStatus();
  }

  Status DescribeOutputs() {
    const auto& widths = spec_.output_widths();
    const size_t extras = (spec_.timed() ? 1 : 0) + (widths.size() > 1 ? 1 : 0);
    if (std::accumulate(widths.begin(), widths.end(), extras) != context_.output_type.fields().size())
      return InvalidArgument("malformed job graph: the operator's outputs do not make up its type");
    size_t first = 0;
    for (const uint32_t width : widths)
      setting_.outputs.push_back(
          TypeToAbi(FieldRange(context_.output_type, std::exchange(first, first + width), width)));
    return OkStatus();
  }

  void TakeInput(Rows rows, Batch& batch) const {
    // The rows rise, so as many as the input has are all of them.
    for (const ColumnPtr& column : input_)
      batch.columns.push_back(column->size() == rows.size() ? column : column->Take(rows));
  }

  // The engine's own error wins, whatever the user's code has made of the interruption.
  template <typename Call>
  Status Run(const Call& call) {
    const Status status = RunUserCode(call);
    return failure().ok() ? status : failure();
  }

  template <typename Call>
  Status Round(Output& out, const Keys& keys, const Call& call) {
    out_ = &out;
    UseKeys(keys);
    return Run([&] {
      user_->BeginRound(keys.size());
      call();
      user_->EndRound();
    });
  }

  void FireTimers(abi::Clock clock, Millis now, bool may_pause) {
    while (const size_t keys = LoadTimers(clock, now)) {
      user_->BeginRound(keys);
      while (const auto timer = NextTimer()) user_->OnTimer(clock, timer->first, timer->second);
      user_->EndRound();
      Check(context_.state.Maintain());
      if (may_pause && EarliestTimer(clock) <= now && context_.turn.ShouldPause()) return;
    }
  }

  const v1::UserSpec& spec_;
  abi::Setting setting_{.job_id = context_.job_id,
                        .attempt = context_.attempt,
                        .subtask = context_.subtask,
                        .parallelism = context_.parallelism,
                        .batch_rows = context_.batch_rows,
                        .timed = spec_.timed(),
                        .restored = context_.restored_items};
  // Behind the context's while rows wait.
  Millis watermark_;
  std::optional<RowQueue> waiting_;
  Output* out_ = nullptr;
  std::span<const ColumnPtr> input_;
  std::vector<Millis> times_;
  Keys keys_{context_.key_group_count};
  DistinctKeys distinct_{context_.key_group_count};
  // For a round that no keyed row begins.
  Keys idle_keys_{context_.key_group_count};
  std::shared_ptr<const Library> library_;
  std::unique_ptr<abi::Operator> user_;
};

}  // namespace

OperatorOr MakeUserOperator(OperatorContext& context) {
  auto made = std::make_unique<UserOperator>(context);
  WEIR_RETURN_IF_ERROR(made->Open());
  return made;
}

}  // namespace weir
