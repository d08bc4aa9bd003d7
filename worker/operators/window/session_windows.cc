// Rows wait for the watermark and come here in order, so a key has one open session at most, and none ever merge.
#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/rows/attached_windows.h"
#include "worker/operators/rows/drained_rows.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/event_time_order.h"
#include "worker/operators/window/window_groups.h"
#include "worker/operators/window/windows.h"

namespace weir {
namespace {

// The sessions that one step works on. Each key is the operator's, and then the session's id.
struct SessionList : WindowList {
  using WindowList::WindowList;

  // For each, what its entry holds beside its bounds. Empty for a new one.
  std::vector<std::string_view> stored;
  std::vector<uint32_t> closed;
};

// What sessions hold. The two kinds have the same calls, which come in this order. Close may call Maintain.
class SessionRows {
 public:
  SessionRows(OperatorContext& context, WindowClock clock, MapState& table)
      : context_(context),
        clock_(std::move(clock)),
        table_(table),
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  void Load(SessionList& /*sessions*/) {}

  Status Add(const Batch& batch, const SessionList& sessions, std::span<const uint32_t> session_of_row) {
    keys_.Clear();
    for (const uint32_t session : session_of_row) keys_.AddFrom(sessions.keys, session);
    by_key_.Build(keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(table_.Find(by_key_.keys(), Access::kAppend, maps_));
    for (size_t key = 0; key < by_key_.size(); ++key)
      AppendPackedRows(context_.state, table_, *maps_[key], rows_, by_key_.rows(key), scratch_);
    return OkStatus();
  }

  // What a session's entry is to hold beside its bounds.
  [[nodiscard]] std::string_view ToStore(size_t /*session*/) const { return {}; }

  // `closed` has the keys of `sessions.closed`.
  Status Close(const SessionList& sessions, const Keys& closed, Output& out) {
    rows_.Clear();
    const auto take = [&](size_t key, std::string_view row) {
      rows_.Add(row);
      starts_.push_back(sessions.starts[sessions.closed[key]]);
      ends_.push_back(sessions.ends[sessions.closed[key]]);
    };
    return DrainPackedRows(context_.state, table_, closed, take, [&] { return EmitTaken(out); });
  }

 private:
  Status EmitTaken(Output& out) {
    rows_.Views(views_);
    for (size_t first = 0; first < views_.size(); first += context_.batch_rows) {
      const size_t count = std::min(context_.batch_rows, views_.size() - first);
      Batch batch = DecodeBatch(context_.input_types[0], std::span(views_).subspan(first, count));
      clock_.AppendColumns(std::span(starts_).subspan(first, count), std::span(ends_).subspan(first, count), batch);
      WEIR_RETURN_IF_ERROR(out.Emit(batch));
    }
    rows_.Clear();
    starts_.clear();
    ends_.clear();
    return OkStatus();
  }

  OperatorContext& context_;
  const WindowClock clock_;
  MapState& table_;
  Keys keys_;
  RowsByKey by_key_;
  ByteRows rows_;
  Buffer scratch_;
  std::vector<StateMap*> maps_;
  std::vector<std::string_view> views_;
  std::vector<Millis> starts_;
  std::vector<Millis> ends_;
};

// The accumulators lie in the session's own entry, so a row or a timer costs one lookup.
class SessionGroups {
 public:
  explicit SessionGroups(WindowGroups groups) : groups_(std::move(groups)) {}

  void Load(SessionList& sessions) {
    std::ranges::replace(sessions.stored, std::string_view(), groups_.store().empty_group());
    groups_.store().Adopt(sessions.keys, sessions.stored);
  }

  Status Add(const Batch& batch, const SessionList& /*sessions*/, std::span<const uint32_t> session_of_row) {
    WEIR_RETURN_IF_ERROR(groups_.store().Add(batch, session_of_row));
    encoded_ = &groups_.store().Encode();
    return OkStatus();
  }

  [[nodiscard]] std::string_view ToStore(size_t session) const { return (*encoded_)[session]; }

  Status Close(const SessionList& sessions, const Keys& closed, Output& out) {
    WEIR_RETURN_IF_ERROR(groups_.EmitLoaded(sessions, sessions.closed, out));
    return groups_.store().EraseValues(closed);
  }

 private:
  WindowGroups groups_;
  const ByteRows* encoded_ = nullptr;
};

// As its entry begins. Its rows, or the values that its calls keep, are under (key, id).
struct Session {
  int64_t id = 0;
  Millis start = kMaxTime;
  Millis end = kMinTime;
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
        list_(context.key_group_count),
        closed_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    WEIR_RETURN_IF_ERROR(setup_.clock.TimesOf(batch, times_));
    keys_.Encode(batch, setup_.key_columns);
    WEIR_RETURN_IF_ERROR(Find(keys_, Access::kWrite));
    current_.resize(handles_.size());
    for (size_t key = 0; key < handles_.size(); ++key)
      current_[key] = handles_[key].exists() ? List(key, StoredSession(key), StoredContents(key)) : kNoSession;
    Assign(batch);
    contents_.Load(list_);
    WEIR_RETURN_IF_ERROR(
        contents_.Add(admitted_.size() == batch.size ? batch : batch.Take(admitted_), list_, session_of_row_));
    for (size_t key = 0; key < handles_.size(); ++key) {
      const uint32_t place = current_[key];
      if (place == kNoSession) continue;
      const Session session = {ids_[place], list_.starts[place], list_.ends[place]};
      const std::string_view bounds(reinterpret_cast<const char*>(&session), sizeof(Session));
      setup_.sessions->Put(handles_[key], entry_(bounds, contents_.ToStore(place)));
    }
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
  static constexpr uint32_t kNoSession = UINT32_MAX;

  // Begins a step.
  Status Find(const Keys& keys, Access access) {
    list_.Clear();
    list_.stored.clear();
    list_.closed.clear();
    ids_.clear();
    distinct_.Build(keys);
    return setup_.sessions->Find(distinct_.keys(), access, handles_);
  }
  [[nodiscard]] Session StoredSession(size_t key) const { return Load<Session>(handles_[key].value().data()); }
  [[nodiscard]] std::string_view StoredContents(size_t key) const {
    return handles_[key].value().substr(sizeof(Session));
  }

  // Gives its place in `list_`.
  uint32_t List(size_t key, const Session& session, std::string_view contents) {
    list_.keys.Add(distinct_.keys().group(key), distinct_.keys()[key], OrderedBytes(session.id));
    list_.starts.push_back(session.start);
    list_.ends.push_back(session.end);
    list_.stored.push_back(contents);
    ids_.push_back(session.id);
    return ids_.size() - 1;
  }

  // Finds the session of each row that is not late, and opens and closes sessions on the way.
  void Assign(const Batch& batch) {
    const Millis passed = setup_.clock.is_processing_time() ? kMinTime : context_.settled_watermark;
    admitted_.clear();
    session_of_row_.clear();
    for (uint32_t row = 0; row < batch.size; ++row) {
      const uint32_t key = distinct_.ids()[row];
      uint32_t& place = current_[key];
      const Millis time = times_[row];
      const Millis end = time + setup_.gap;
      if (end - 1 <= passed && (place == kNoSession || end < list_.starts[place])) {
        context_.dropped.Late(0, batch, row);
        continue;
      }
      if (place == kNoSession || time > list_.ends[place]) {
        place == kNoSession ? setup_.timers->Add(end, keys_.group(row), keys_[row]) : list_.closed.push_back(place);
        place = List(key, {.id = context_.state.NextSequence()}, {});
      }
      list_.starts[place] = std::min(list_.starts[place], time);
      list_.ends[place] = std::max(list_.ends[place], end);
      admitted_.push_back(row);
      session_of_row_.push_back(place);
    }
  }

  Status EmitClosed(Output& out) {
    if (list_.closed.empty()) return OkStatus();
    closed_.Clear();
    for (const uint32_t place : list_.closed) closed_.Add(list_.keys.group(place), list_.keys[place]);
    return contents_.Close(list_, closed_, out);
  }

  Status CloseUpTo(Millis passed, Output& out) {
    return FireDueTimers(context_, *setup_.timers, passed, [&](const Keys& keys) {
      WEIR_RETURN_IF_ERROR(Find(keys, Access::kRead));
      ending_.clear();
      for (size_t key = 0; key < handles_.size(); ++key) {
        if (!handles_[key].exists()) continue;
        if (const Session session = StoredSession(key); session.end > passed) {
          setup_.timers->Add(session.end, distinct_.keys().group(key), distinct_.keys()[key]);
        } else {
          list_.closed.push_back(List(key, session, StoredContents(key)));
          ending_.push_back(handles_[key]);
        }
      }
      contents_.Load(list_);
      for (const ValueState::Handle handle : ending_) setup_.sessions->Erase(handle);
      return EmitClosed(out);
    });
  }

  OperatorContext& context_;
  SessionSetup setup_;
  Contents contents_;
  Keys keys_;
  DistinctKeys distinct_;
  // For each of `distinct_`: its entry, and the place of its open session in `list_`.
  std::vector<ValueState::Handle> handles_;
  std::vector<uint32_t> current_;
  SessionList list_;
  std::vector<int64_t> ids_;
  Keys closed_;
  std::vector<ValueState::Handle> ending_;
  std::vector<Millis> times_;
  std::vector<uint32_t> admitted_;
  std::vector<uint32_t> session_of_row_;
  Concatenator entry_;
};

// `table` has a name, and the layout of what follows a session's bounds.
template <typename Spec, typename Contents>
OperatorOr MakeSessions(OperatorContext& context, const Spec& spec, const WindowClock& clock, TableDescriptor table,
                        Contents contents) {
  SessionSetup setup{SpanOf(spec.keys()), spec.window().size_ms(), clock};
  if (setup.gap < 1 || setup.gap > kLongestWindow)
    return InvalidArgument("malformed job graph: a session's gap is {}", setup.gap);
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  const Type time = spec.window().local_zone() ? Type::TimestampLtz(3) : Type::Timestamp(3);
  const Type session = Type::Row({{"session", Type::BigInt()}, {"start", time}, {"end", time}});
  table.key_type = key_type;
  table.layout.key = {part::Keys(key_type)};
  table.layout.value.insert(table.layout.value.begin(), part::Plain(session));
  WEIR_ASSIGN_OR_RETURN(setup.sessions, context.state.DeclareValues(table));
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
  return MakeSessions(context, spec, clock, {"sessions"}, SessionRows(context, clock, *rows));
}

OperatorOr MakeSessionAggregate(OperatorContext& context) {
  const v1::WindowAggregateSpec& spec = context.spec.window_aggregate();
  WEIR_ASSIGN_OR_RETURN(const WindowClock clock, WindowClock::Make(context, spec.window()));
  WEIR_ASSIGN_OR_RETURN(WindowGroups groups, WindowGroups::Make(context, clock));
  TableDescriptor table = {.name = kGroupsTable, .layout = groups.store().layout()};
  return MakeSessions(context, spec, clock, std::move(table), SessionGroups(std::move(groups)));
}

}  // namespace weir
