// What all operators share: their outputs, their state, and the row that they are at.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weir/detail/graph.h"
#include "weir/detail/shape.h"

namespace weir::inline sdk {
namespace detail {

inline int64_t ToMillis(Timestamp time) { return time.time_since_epoch().count(); }
inline Timestamp FromMillis(int64_t millis) { return Timestamp(Duration(millis)); }

class Runtime;

// Gathers the rows of one output into batches.
class Outlet {
 public:
  Outlet(Runtime& runtime, uint32_t index);

  template <typename T>
  void Add(const T& record);
  void Flush();

 private:
  Runtime& runtime_;
  const uint32_t index_;
  const abi::Type& type_;
  ColumnBuilder records_;
  std::vector<int64_t> times_;
  // Only up to the last that is no insert.
  std::vector<ChangeKind> changes_;
};

// What a state object refers to within one subtask.
class StateCell {
 public:
  virtual ~StateCell() = default;
  virtual void BeginRound(size_t /*keys*/) {}
  virtual void EndRound() {}
  virtual void Snapshot(std::vector<std::string>& /*items*/) {}
};

class Runtime : public abi::Operator {
 public:
  Runtime(abi::Host& engine, const Step& step);

  // The operator whose functions this thread is copying, if any. State objects bind to it as they are copied.
  static Runtime* Binding();
  template <typename Function>
  Function Bind(const Function& function) {
    const BindingScope scope(this);
    return function;
  }
  // Throws if another state has it.
  void ClaimName(const std::string& name);
  void AddCell(std::shared_ptr<StateCell> cell) { cells_.push_back(std::move(cell)); }
  [[nodiscard]] bool CanHaveKeyedState() const;

  void BeginRound(size_t keys) override;
  void EndRound() override;
  std::vector<std::string> Snapshot(uint64_t checkpoint) override;

  [[nodiscard]] Subtask subtask() const;
  Outlet& outlet() { return outlets_[0]; }
  // Null if nothing reads it.
  Outlet* SideOutlet(std::string_view name, const std::string& type_tag);
  // Throws outside a keyed row or a timer.
  [[nodiscard]] uint32_t RequireKey() const {
    if (!has_key)
      Fail("keyed state, timers and the key are at hand only while a row or a timer of a keyed stream is processed");
    return key;
  }
  // These come after the rows so far.
  void EmitWatermark(int64_t watermark);
  void EmitVersionEnd();

  // Calls visit(record) for each row, having moved to it.
  template <typename T, typename Visit>
  void ForEachRow(RecordReader<T>& reader, const abi::Rows& rows, const Visit& visit) {
    reader.Check(rows);
    has_key = rows.keys != nullptr;
    for (row = 0; row < rows.records.size; ++row) {
      if (rows.keys != nullptr) key = rows.keys[row];
      time = rows.times != nullptr ? rows.times[row] : abi::kNoTime;
      visit(reader.Load(rows, row));
    }
  }
  // What is emitted outside a row or an event-time timer has the earliest time that is not late.
  void MoveTo(abi::Clock clock, uint32_t timer_key, int64_t timer_time);
  void MoveOffRows();
  // Emits some of the input's rows, with any columns of `added` after theirs.
  void PassOn(const abi::Rows& input, std::span<const uint32_t> rows, const int64_t* times = nullptr,
              ColumnBuilder* added = nullptr);

  abi::Host& host;
  const abi::Setting& setting;
  size_t row = 0;
  uint32_t key = 0;
  bool has_key = false;
  bool takes_timers = false;
  int64_t time = abi::kNoTime;
  // For what is emitted as a plain record.
  ChangeKind change = ChangeKind::kInsert;
  // For encoding a key and a value.
  std::string key_buffer;
  std::string value_buffer;

 private:
  struct BindingScope {
    explicit BindingScope(Runtime* runtime);
    BindingScope(const BindingScope&) = delete;
    BindingScope& operator=(const BindingScope&) = delete;
    ~BindingScope();
  };

  const Step& step_;
  std::vector<Outlet> outlets_;
  std::vector<std::string> state_names_;
  std::vector<std::shared_ptr<StateCell>> cells_;
  std::vector<int64_t> passed_times_;
  std::vector<ChangeKind> passed_changes_;
};

template <typename T>
void Outlet::Add(const T& record) {
  ChangeKind change = runtime_.change;
  if constexpr (kIsChange<T>) {
    change = record.kind;
    AppendRecord(records_, record.value, type_);
  } else {
    AppendRecord(records_, record, type_);
  }
  if (change != ChangeKind::kInsert) {
    changes_.resize(records_.size());
    changes_.back() = change;
  }
  if (runtime_.setting.timed) times_.push_back(runtime_.time);
  if (records_.size() >= runtime_.setting.batch_rows) Flush();
}

// For operators that are each an Op(host, step, arguments...).
template <typename Op, typename... Arguments>
OperatorFactory FactoryOf(Arguments... arguments) {
  return [... arguments = std::move(arguments)](abi::Host& host, const Step& step) {
    return std::make_unique<Op>(host, step, arguments...);
  };
}

// Lets a function prepare for its subtask, if it wishes to.
template <typename Function>
void OpenFunction(Function& function, const Runtime& runtime) {
  if constexpr (requires { function.Open(runtime.subtask()); }) {
    function.Open(runtime.subtask());
  } else {
    static_assert(!requires { &Function::Open; }, "weir: Open must take (const weir::Subtask&)");
  }
}

}  // namespace detail
}  // namespace weir::inline sdk
