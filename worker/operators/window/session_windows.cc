// Rows wait for the watermark and come here in order, so a key has one open session at most, and none ever merge.
#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/rows/attached_windows.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/event_time_order.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/window/window_groups.h"
#include "worker/operators/window/windows.h"

namespace weir {
namespace {

// The rows themselves, with the interface of WindowGroups.
class SessionRows {
 public:
  SessionRows(OperatorContext& context, WindowClock clock, MapState& table)
      : context_(context), clock_(std::move(clock)), table_(table), by_key_(context.key_group_count) {}

  Status Add(const Batch& batch, const Keys& keys) {
    by_key_.Build(keys);
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(table_.Find(by_key_.keys(), Access::kAppend, maps_));
    for (size_t key = 0; key < by_key_.size(); ++key)
      AppendPackedRows(context_.state, table_, *maps_[key], rows_, by_key_.rows(key), scratch_);
    return OkStatus();
  }

  Status EmitAndErase(const WindowList& windows, Output& out) {
    WEIR_RETURN_IF_ERROR(table_.Find(windows.keys, Access::kRead, maps_));
    for (size_t i = 0; i < maps_.size(); ++i) {
      WEIR_RETURN_IF_ERROR(ForEachPackedRow(*maps_[i], [&](std::string_view row) {
        views_.push_back(row);
        starts_.push_back(windows.starts[i]);
        ends_.push_back(windows.ends[i]);
        return views_.size() < context_.batch_rows ? OkStatus() : EmitViews(out);
      }));
    }
    WEIR_RETURN_IF_ERROR(EmitViews(out));
    for (StateMap* map : maps_) table_.Clear(*map);
    return OkStatus();
  }

 private:
  Status EmitViews(Output& out) {
    Batch batch = DecodeBatch(context_.input_types[0], views_);
    clock_.AppendColumns(starts_, ends_, batch);
    views_.clear();
    starts_.clear();
    ends_.clear();
    return out.Emit(batch);
  }

  OperatorContext& context_;
  const WindowClock clock_;
  MapState& table_;
  RowsByKey by_key_;
  ByteRows rows_;
  Buffer scratch_;
  std::vector<StateMap*> maps_;
  std::vector<std::string_view> views_;
  std::vector<Millis> starts_;
  std::vector<Millis> ends_;
};

// As it is stored. Its contents are under (key, id).
struct Session {
  int64_t id = 0;
  Millis start = kMaxTime;
  Millis end = kMinTime;

  bool is_open() const { return start < end; }
};

struct SessionSetup {
  std::span<const uint32_t> key_columns;
  Millis gap = 0;
  WindowClock clock;
  ValueState* sessions = nullptr;
  // Each open session has one, at its end or earlier.
  TimerState* timers = nullptr;
};

// A row at a session's very end still joins it, so it closes a millisecond later than other windows do.
template <typename Contents>
class Sessions final : public Operator {
 public:
  Sessions(OperatorContext& context, SessionSetup setup, Contents contents)
      : context_(context),
        setup_(std::move(setup)),
        contents_(std::move(contents)),
        keys_(context.key_group_count),
        distinct_(context.key_group_count),
        session_keys_(context.key_group_count),
        closed_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    WEIR_RETURN_IF_ERROR(setup_.clock.TimesOf(batch, times_));
    keys_.Encode(batch, setup_.key_columns);
    WEIR_RETURN_IF_ERROR(Load(keys_, Access::kWrite));
    session_keys_.Clear();
    admitted_.clear();
    const Millis passed = setup_.clock.is_processing_time() ? kMinTime : context_.settled_watermark;
    for (uint32_t row = 0; row < batch.size; ++row) {
      const uint32_t key = distinct_.ids()[row];
      Session& session = sessions_[key];
      const Millis end = times_[row] + setup_.gap;
      if (end - 1 <= passed && end < session.start) {
        context_.dropped.Late(0, batch, row);
        continue;
      }
      if (session.is_open() && times_[row] > session.end) Close(key);
      if (!session.is_open()) {
        session.id = context_.state.NextSequence();
        if (!handles_[key].exists()) setup_.timers->Add(end, keys_.group(row), keys_[row]);
      }
      session = {session.id, std::min(session.start, times_[row]), std::max(session.end, end)};
      admitted_.push_back(row);
      session_keys_.Add(keys_.group(row), keys_[row], OrderedBytes(session.id));
    }
    for (size_t key = 0; key < sessions_.size(); ++key) {
      if (sessions_[key].is_open())
        setup_.sessions->Put(handles_[key], {reinterpret_cast<const char*>(&sessions_[key]), sizeof(Session)});
    }
    WEIR_RETURN_IF_ERROR(contents_.Add(admitted_.size() == batch.size ? batch : batch.Take(admitted_), session_keys_));
    return EmitClosed(out);
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    return setup_.clock.is_processing_time() && watermark != kMaxTime
               ? OkStatus()
               : CloseUpTo(setup_.clock.PassedAt(watermark), out);
  }
  Millis OutputWatermark(Millis watermark) const override { return SaturatingAdd(watermark, -1); }
  Millis NextWakeUp() const override {
    return setup_.clock.is_processing_time() ? setup_.clock.WhenPassed(setup_.timers->earliest()) : kMaxTime;
  }
  Status WakeUp(Millis now, Output& out) override { return CloseUpTo(setup_.clock.PassedAt(now - 1), out); }

 private:
  Status Load(const Keys& keys, Access access) {
    distinct_.Build(keys);
    WEIR_RETURN_IF_ERROR(setup_.sessions->Find(distinct_.keys(), access, handles_));
    sessions_.resize(handles_.size());
    for (size_t key = 0; key < handles_.size(); ++key)
      sessions_[key] = handles_[key].exists() ? weir::Load<Session>(handles_[key].value().data()) : Session();
    return OkStatus();
  }

  void Close(size_t key) {
    const Session session = std::exchange(sessions_[key], {});
    closed_.keys.Add(distinct_.keys().group(key), distinct_.keys()[key], OrderedBytes(session.id));
    closed_.starts.push_back(session.start);
    closed_.ends.push_back(session.end);
  }

  Status EmitClosed(Output& out) {
    if (!closed_.starts.empty()) WEIR_RETURN_IF_ERROR(contents_.EmitAndErase(closed_, out));
    closed_.Clear();
    return OkStatus();
  }

  Status CloseUpTo(Millis passed, Output& out) {
    return FireDueTimers(context_, *setup_.timers, passed, [&](const Keys& keys) {
      WEIR_RETURN_IF_ERROR(Load(keys, Access::kRead));
      for (size_t key = 0; key < sessions_.size(); ++key) {
        if (sessions_[key].end > passed) {
          setup_.timers->Add(sessions_[key].end, distinct_.keys().group(key), distinct_.keys()[key]);
        } else if (sessions_[key].is_open()) {
          Close(key);
          setup_.sessions->Erase(handles_[key]);
        }
      }
      return EmitClosed(out);
    });
  }

  OperatorContext& context_;
  SessionSetup setup_;
  Contents contents_;
  Keys keys_;
  DistinctKeys distinct_;
  Keys session_keys_;
  WindowList closed_;
  std::vector<ValueState::Handle> handles_;
  std::vector<Session> sessions_;
  std::vector<Millis> times_;
  std::vector<uint32_t> admitted_;
};

template <typename Spec, typename Contents>
OperatorOr MakeSessions(OperatorContext& context, const Spec& spec, const WindowClock& clock, Contents contents) {
  SessionSetup setup{SpanOf(spec.keys()), spec.window().size_ms(), clock};
  if (setup.gap < 1 || setup.gap > kLongestWindow)
    return InvalidArgument("malformed job graph: a session's gap is {}", setup.gap);
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  const Type time = spec.window().local_zone() ? Type::TimestampLtz(3) : Type::Timestamp(3);
  const Type session = Type::Row({{"session", Type::BigInt()}, {"start", time}, {"end", time}});
  const StateLayout layout = {.key = {part::Keys(key_type)}, .value = {part::Plain(session)}};
  WEIR_ASSIGN_OR_RETURN(setup.sessions, context.state.DeclareValues({"sessions", key_type, layout}));
  WEIR_ASSIGN_OR_RETURN(setup.timers, context.state.DeclareTimers("session-ends", key_type));
  auto sessions = std::make_unique<Sessions<Contents>>(context, std::move(setup), std::move(contents));
  if (clock.is_processing_time()) return sessions;
  return InEventTimeOrder(
      context, {.keys = SpanOf(spec.keys()), .time_column = spec.window().time_column(), .tolerance = kMaxTime},
      std::move(sessions));
}

}  // namespace

OperatorOr MakeSessionAssign(OperatorContext& context) {
  const v1::WindowAssignSpec& spec = context.spec.window_assign();
  WEIR_ASSIGN_OR_RETURN(const WindowClock clock, WindowClock::Make(context, spec.window()));
  std::vector<Field> fields(context.input_types[0].fields().begin(), context.input_types[0].fields().end());
  clock.AppendFields(fields);
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  const StateLayout layout = PackedRowsLayout(part::KeysAndSession(key_type), context.input_types[0], 0);
  WEIR_ASSIGN_OR_RETURN(MapState* const rows, context.state.DeclareMaps({"session-rows", key_type, layout}));
  return MakeSessions(context, spec, clock, SessionRows(context, clock, *rows));
}

OperatorOr MakeSessionAggregate(OperatorContext& context) {
  const v1::WindowAggregateSpec& spec = context.spec.window_aggregate();
  WEIR_ASSIGN_OR_RETURN(const WindowClock clock, WindowClock::Make(context, spec.window()));
  WEIR_ASSIGN_OR_RETURN(WindowGroups groups, WindowGroups::Make(context, clock));
  return MakeSessions(context, spec, clock, std::move(groups));
}

}  // namespace weir
