#include "worker/operators/version_1.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "common/base/strings.h"
#include "common/data/canonical.h"
#include "common/data/type_proto.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/operators/aggregate/group_store.h"
#include "worker/operators/match/match_rows.h"
#include "worker/operators/order/upsert_materialize.h"
#include "worker/operators/over/over_functions.h"
#include "worker/operators/rows/attached_windows.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_finder.h"
#include "worker/operators/window/slices.h"

namespace weir {
namespace {

using Parts = StateLayout::Parts;

bool IsAnyOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool IsOfVersion1(const v1::SubtaskState& state) { return !state.tables().empty() && !state.tables(0).has_layout(); }

Type FieldsOf(std::span<const Field> fields) { return Type::Row({fields.begin(), fields.end()}); }

StateLayout::Part SessionBounds(const Type& time) {
  return part::Plain(Type::Row({{"session", Type::BigInt()}, {"start", time}, {"end", time}}));
}

// Tells the layout of each table of one operator.
class LayoutFinder {
 public:
  LayoutFinder(const v1::Operator* op, const Type& input, StoredTables& tables)
      : op_(op), input_(input), tables_(tables) {}

  StateLayout Of(const StoredTable& table, const Type& value) const {
    if (table.kind() == TableKind::kTimers) return OfTimers(table);
    if (!value.fields().empty() && value.fields()[0].name == "$value") {
      return {.key = {part::Keys(table.key_type)},
              .item_key = {part::Opaque(FieldsOf(value.fields().subspan(1)))},
              .value = {part::Columns(Type::Row({{"value", value.child(0)}}))}};
    }
    if (std::optional<StateLayout> rows = OfRows(table, value)) return *rows;
    if (std::optional<StateLayout> aggregate = OfAggregate(table, value)) return *aggregate;
    if (table.name == "right-counts") return {.key = {part::Keys(table.key_type)}, .value = {part::Ordered("copies")}};
    if (table.name == "counts") return {.key = {part::Columns(table.key_type)}, .value = {part::Ordered("copies")}};
    if (table.name == "sessions")
      return {.key = {part::Keys(table.key_type)}, .value = {SessionBounds(Type::Timestamp(3))}};
    return OpaqueLayout(value);
  }

 private:
  static StateLayout OfTimers(const StoredTable& table) {
    if (table.name == "window-ends") return {.key = part::KeysAndWindow(table.key_type)};
    if (table.name == "next-version-order") return {.input = 1};
    if (table.name.ends_with("-order") || IsAnyOf(table.name, {"pending-timers", "rows"})) return {};
    return {.key = {part::Keys(table.key_type)}};
  }

  // It leaves out what follows the columns of a key, and the bookkeeping of items, as nothing asks for those.
  std::optional<StateLayout> OfRows(const StoredTable& table, const Type& row) const {
    std::string_view name = table.name;
    const bool is_lookups_table = name == "table" && table.kind() == TableKind::kValues;
    const bool is_right = is_lookups_table || name.starts_with("right-") || IsAnyOf(name, {"versions", "next-version"});
    if (name.starts_with("left-") || name.starts_with("right-")) name.remove_prefix(name.find('-') + 1);

    StateLayout layout = {.input = is_right ? 1 : 0};
    const bool is_filed_apart_from_keys =
        name == "table"
            ? !is_lookups_table
            : IsAnyOf(name, {"waiting-rows", "staged-rows", "next-version", "staged-table", "pending-rows"});
    if (!is_filed_apart_from_keys) layout.key = {part::Keys(table.key_type)};
    const auto pack = [&](Parts before) {
      layout.value = std::move(before);
      layout.value.push_back(part::PackedRow(row));
      layout.value_repeats = true;
    };
    if (IsAnyOf(name, {"rows", "counted-rows"})) {
      layout.item_key = {part::Row(row), part::Number()};
    } else if (is_lookups_table || IsAnyOf(name, {"packed-rows", "window-rows", "session-rows"})) {
      pack({});
    } else if (IsAnyOf(name, {"waiting-rows", "staged-rows", "next-version"})) {
      pack({part::ChangeKind()});
    } else if (name == "staged-table") {
      pack({part::PackedBytes()});
    } else if (name == "pending-rows") {
      pack({part::Number(), part::ChangeKind(), part::PackedBytes()});
    } else if (IsAnyOf(name, {"versions", "ranked", "sorted", "live-rows"})) {
      layout.value = {part::Row(row)};
    } else if (IsAnyOf(name, {"timed-rows", "table", "first-rows", "last-rows"})) {
      layout.value = {part::Number(), part::Row(row)};
      layout.gives_up_rows = name == "first-rows";
    } else if (name == "recent-rows" && row.fields().size() == 2) {
      layout.value = {part::Number(), part::Row(row.child(0))};
      layout.note = part::Opaque(row.child(1));
    } else if (name == "partitions") {
      const size_t results = std::min<size_t>(op_ == nullptr ? 0 : op_->over().calls_size(), row.fields().size());
      layout.value = {part::Row(FieldsOf(row.fields().first(row.fields().size() - results)), v1::TableLayout::AT_END),
                      part::Columns(FieldsOf(row.fields().last(results)))};
    } else {
      return std::nullopt;
    }
    return layout;
  }

  std::optional<StateLayout> OfAggregate(const StoredTable& table, const Type& value) const {
    if (table.name == "groups") {
      StateLayout groups = {.key = GroupKey(table.key_type), .value = {part::Accumulators(value)}};
      if (op_ != nullptr && !op_->inputs().empty()) groups.aggregate = AggregateOf(*op_, input_);
      return groups;
    }
    const std::vector<std::string_view> words = SplitText(table.name, '-');
    const std::optional<int64_t> call = words.size() > 1 ? ToInteger(words[1]) : std::nullopt;
    if (!call || !IsAnyOf(words[0], {"values", "distinct"})) return std::nullopt;
    StateLayout layout = {.call = *call, .is_shared = words[0] == "distinct"};
    if (words[0] == "values") {
      layout.key = GroupKey(table.key_type);
      layout.item_key = {part::Bytes()};
      layout.value = {part::Ordered("copies"), part::Columns(Numbered(value, "value"))};
    } else if (table.kind() == TableKind::kValues && table.key_type.fields().size() == 2) {
      layout.key = GroupKey(table.key_type.child(0));
      layout.key.push_back(part::Keys(Numbered(table.key_type.child(1), "value")));
      layout.value = {part::Tallies(value)};
    } else {
      layout.value = {part::Opaque(value)};
    }
    return layout;
  }

  Parts GroupKey(const Type& keys) const {
    if (tables_.Find("window-ends") != nullptr) return part::KeysAndWindow(keys);
    return tables_.Find("sessions") != nullptr ? part::KeysAndSession(keys) : Parts{part::Keys(keys)};
  }

  const v1::Operator* op_;
  const Type& input_;
  StoredTables& tables_;
};

bool HoldsMaps(const Type& type) {
  return IsKeyedCollection(type) || std::ranges::any_of(type.fields(), HoldsMaps, &Field::type);
}

// Whether the keys are in the form that they would be given today.
bool HaveCanonicalKeys(const Parts& key, StoredTables::Entries entries) {
  std::vector<std::string_view> unread(entries.size());
  std::ranges::transform(entries, unread.begin(), &StateEntry::key);
  for (const StateLayout::Part& part : key) {
    if (part.encoding == v1::TableLayout::ORDERED) {
      for (std::string_view& rest : unread) rest.remove_prefix(OrderedBytes::kSize);
      continue;
    }
    // The columns of an order may end the last part, and are not in the key.
    std::span<const Field> fields = part.type.fields();
    while (&part == &key.back() && !fields.empty() && !HoldsMaps(fields.back().type))
      fields = fields.first(fields.size() - 1);
    const std::vector<std::string_view> stored = unread;
    const std::vector<MutableColumnPtr> columns = MakeColumns(FieldsOf(fields));
    DecodeKeys(unread, columns);
    ByteRows again;
    EncodeKeys(std::vector<ColumnPtr>(columns.begin(), columns.end()), stored.size(), again);
    for (size_t i = 0; i < stored.size(); ++i) {
      if (!stored[i].starts_with(again[i])) return false;
    }
  }
  return true;
}

// For rows that are not filed under the columns of their keys. Any of their maps may be one of those.
bool HaveCanonicalMaps(const RowFinder& finder, StoredTables::Entries entries) {
  std::vector<std::string_view> rows;
  for (const StateEntry& entry : entries) finder.Find(entry, rows);
  const Batch batch = DecodeBatch(finder.row().type, rows);
  return std::ranges::all_of(
      batch.columns, [](const ColumnPtr& column) { return !HoldsMaps(column->type()) || Canonical(column) == column; });
}

bool AreCanonical(const StoredTable& table, StoredTables::Entries entries) {
  if (!table.layout.key.empty()) return HaveCanonicalKeys(table.layout.key, entries);
  if (const std::optional<RowFinder> finder = RowFinder::For(table.layout)) return HaveCanonicalMaps(*finder, entries);
  return table.name == "versions-met" && HaveCanonicalKeys({part::Keys(table.key_type)}, entries);
}

// A map in a key had its entries in the order in which they came. Such a key cannot be rewritten, as it then has
// another hash, and so may belong to another subtask.
Status RefuseUnorderedMapsInKeys(StoredTables& tables) {
  for (const StoredTable& table : tables.all()) {
    const bool only_serves_another = table.kind() == TableKind::kTimers || table.name.ends_with("-index");
    const bool is_in_row_encoding = table.name == "counts";
    if (only_serves_another || is_in_row_encoding || !HoldsMaps(table.key_type)) continue;
    WEIR_RETURN_IF_ERROR(tables.Scan(table.name, [&](StoredTables::Entries entries) {
      if (AreCanonical(table, entries)) return OkStatus();
      return Unsupported(
          "state '{}' is kept by keys of {}, and the release that stored it did not put the entries of a MAP or a "
          "MULTISET in order, so its keys would not be found: start the job without its state",
          table.name, table.key_type.ToString());
    }));
  }
  return OkStatus();
}

// The state of a sum had no extension: see Fold::ExtensionCount. The state of `calls` ends each value for which
// `start_in` says where it begins.
template <typename StartIn>
Status ExtendSums(StoredTables& tables, const std::string& name, const AggregateCalls& calls, const StartIn& start_in) {
  ByteRows extended;
  Concatenator value;
  return tables.Rewrite(name, [&](StoredTables::Entries entries, const StoredTables::Put& put) {
    std::vector<std::string_view> states;
    for (const StateEntry& entry : entries) {
      if (const std::optional<size_t> start = start_in(entry)) states.push_back(entry.value.bytes.substr(*start));
    }
    EncodeRows(calls.Extend(DecodeBatch(calls.brief_type(), states).columns), states.size(), extended);
    size_t next = 0;
    for (StateEntry entry : entries) {
      if (const std::optional<size_t> start = start_in(entry))
        entry.value.bytes = value(entry.value.bytes.substr(0, *start), extended[next++]);
      put(entry);
    }
    return OkStatus();
  });
}

Status ExtendSumsOfGroups(StoredTables& tables, const v1::SubtaskState& state) {
  const StoredTable* groups = tables.Find("groups");
  if (groups == nullptr || !groups->layout.aggregate) return OkStatus();
  v1::TableLayout::Aggregate stored = *groups->layout.aggregate;
  const auto edit = std::ranges::find_if(state.migrations(), &v1::StateMigration::has_calls);
  if (edit != state.migrations().end()) {
    *stored.mutable_calls() = edit->calls().before().calls();
    *stored.mutable_input() = edit->calls().before().input();
  }
  WEIR_ASSIGN_OR_RETURN(const AggregateCalls calls, AggregateCalls::Make(stored));
  if (!calls.LacksExtensions(groups->layout.ContentType())) return OkStatus();
  WEIR_RETURN_IF_ERROR(ExtendSums(tables, "groups", calls, [](const StateEntry& /*entry*/) { return size_t{0}; }));
  tables.Find("groups")->layout.value = {part::Accumulators(calls.state_type())};
  return OkStatus();
}

Status ExtendSumsOfFrames(OperatorContext& context) {
  StoredTables& tables = context.state.stored_tables();
  const StoredTable* rows = tables.Find("recent-rows");
  if (rows == nullptr || !rows->layout.note || !context.spec.has_over()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const OverFunctions functions, OverFunctions::Make(context));
  const AggregateCalls& calls = functions.aggregates();
  if (!calls.LacksExtensions(rows->layout.note->type)) return OkStatus();
  WEIR_RETURN_IF_ERROR(ExtendSums(tables, "recent-rows", calls, [](const StateEntry& entry) {
    const bool has_state = entry.item_key.empty() && entry.value.bytes.size() > sizeof(RankCounts);
    return has_state ? std::optional(sizeof(RankCounts)) : std::nullopt;
  }));
  tables.Find("recent-rows")->layout.note = part::Opaque(calls.state_type());
  return OkStatus();
}

// The sessions of a TIMESTAMP_LTZ were kept on the wall clock.
Status MoveSessionsToInstants(OperatorContext& context) {
  const v1::Operator& op = context.spec;
  const v1::Window& window = op.has_window_assign() ? op.window_assign().window() : op.window_aggregate().window();
  StoredTables& tables = context.state.stored_tables();
  if (tables.Find("sessions") == nullptr || !window.local_zone()) return OkStatus();
  tables.Find("sessions")->layout.value = {SessionBounds(Type::TimestampLtz(3))};
  const TimeZone& zone = context.eval.zone;
  if (zone.is_utc()) return OkStatus();

  const Millis gap = window.size_ms();
  const Millis now = window.processing_time() ? WallMillis() : context.watermark;
  // Of a time that repeats, the second pass counts if it has come.
  const auto instant_of = [&](Millis wall_clock) {
    const Millis later = WindowCloseTime(wall_clock + 1, zone);
    return later <= now ? later : zone.ToInstant(wall_clock, 1000);
  };
  WEIR_RETURN_IF_ERROR(tables.Rewrite("session-ends", [&](auto timers, const auto& put) {
    for (StateEntry timer : timers) {
      timer.time = zone.ToInstant(timer.time - gap, 1000) + gap;
      put(timer);
    }
    return OkStatus();
  }));
  return tables.Rewrite("sessions", [&](auto entries, const auto& put) {
    for (StateEntry entry : entries) {
      const auto [id, start, end] = Load<std::array<int64_t, 3>>(entry.value.bytes.data());
      const Millis last = instant_of(end - gap);
      const std::array<int64_t, 3> moved = {id, std::min(instant_of(start), last), last + gap};
      entry.value.bytes = {reinterpret_cast<const char*>(moved.data()), sizeof(moved)};
      put(entry);
    }
    return OkStatus();
  });
}

// The accumulators of a session lay apart from its bounds, under its key and its id.
Status JoinSessionsAndGroups(StoredTables& tables) {
  constexpr char kPairs[] = "sessions and groups";
  if (tables.Find("sessions") == nullptr || tables.Find("groups") == nullptr) return OkStatus();
  // In the map of a key, the item with the bounds comes first, as its own key is empty.
  const auto pair_up = [&](StoredTables::Entries groups, const StoredTables::Put& put) {
    for (StateEntry group : groups) {
      group.item_key = group.key.substr(group.key.size() - OrderedBytes::kSize);
      group.key.remove_suffix(OrderedBytes::kSize);
      put(group);
    }
    if (!groups.empty()) return OkStatus();
    return tables.Scan("sessions", [&](StoredTables::Entries sessions) {
      std::ranges::for_each(sessions, put);
      return OkStatus();
    });
  };
  StateLayout layout = tables.Find("groups")->layout;
  std::vector<Type> types;
  for (const Field& field : layout.value[0].type.fields()) types.push_back(field.type);
  GroupColumns empty;
  AppendEmptyState(types, 1, empty);
  ByteRows no_rows;
  EncodeRows(Shared(empty), 1, no_rows);
  layout.key.pop_back();
  layout.value.insert(layout.value.begin(), tables.Find("sessions")->layout.value[0]);
  WEIR_RETURN_IF_ERROR(tables.Derive("groups", kPairs, pair_up, TableKind::kMaps));
  WEIR_RETURN_IF_ERROR(tables.Drop("groups"));
  WEIR_RETURN_IF_ERROR(tables.Drop("sessions"));

  // The last session, which has no group if all its rows were retracted.
  KeyGroup group = 0;
  std::string key;
  std::string bounds;
  Concatenator value;
  const auto join = [&](StoredTables::Entries items, const StoredTables::Put& put) {
    const auto put_session = [&](std::string_view accumulators) {
      if (!bounds.empty()) put({.group = group, .key = key, .value = {value(bounds, accumulators)}});
      bounds.clear();
    };
    for (const StateEntry& item : items) {
      put_session(item.item_key.empty() ? no_rows[0] : item.value.bytes);
      if (item.item_key.empty()) std::tie(group, key, bounds) = std::tie(item.group, item.key, item.value.bytes);
    }
    if (items.empty()) put_session(no_rows[0]);
    return OkStatus();
  };
  WEIR_RETURN_IF_ERROR(tables.Derive(kPairs, "groups", join, TableKind::kValues));
  tables.Find("groups")->layout = std::move(layout);
  return tables.Drop(kPairs);
}

// Every window kept its own DISTINCT values, with an index by which they were deleted. Now they expire.
Status LetValuesOfWindowsExpire(OperatorContext& context) {
  StoredTables& tables = context.state.stored_tables();
  if (tables.Find(kWindowEndsTable) == nullptr) return OkStatus();
  bool has_values = false;
  for (const StoredTable& table : std::vector(tables.all())) {
    if (!table.layout.is_shared || table.kind() != TableKind::kValues) continue;
    has_values = true;
    WEIR_RETURN_IF_ERROR(tables.Drop(table.name + "-index"));
    WEIR_RETURN_IF_ERROR(
        tables.ConvertValues(table.name, [keys = table.layout.key[0].type](std::span<StateEntry> entries) {
          std::vector<std::string_view> bounds(entries.size());
          std::ranges::transform(entries, bounds.begin(), &StateEntry::key);
          DecodeKeys(bounds, MakeColumns(keys));
          for (size_t i = 0; i < entries.size(); ++i)
            entries[i].value.expires_at = LastOfWindow(bounds[i].substr(0, 2 * OrderedBytes::kSize));
          return OkStatus();
        }));
    tables.Find(table.name)->clock = kMinTime;
  }
  const v1::Window::Kind kind = context.spec.window_aggregate().window().kind();
  if (!has_values || (kind != v1::Window::HOP && kind != v1::Window::CUMULATE)) return OkStatus();
  WEIR_RETURN_IF_ERROR(AddMark(tables, kWholeWindowsMark));
  return AddMark(tables, kValuesByWindowMark);
}

// Rows that wait for the watermark had a map for each second, and their runs were in the order of time alone.
Status MergeSecondsOfPendingRows(StoredTables& tables) {
  WEIR_RETURN_IF_ERROR(tables.Rewrite("pending-timers", [](auto timers, const auto& put) {
    for (StateEntry timer : timers) {
      timer.key.remove_suffix(OrderedBytes::kSize);
      put(timer);
    }
    return OkStatus();
  }));
  // The time and the tie-breakers of each row of a run, and all its bytes.
  std::vector<std::pair<std::pair<Millis, std::string_view>, std::string_view>> rows;
  Concatenator item_key;
  std::string sorted;
  return tables.Rewrite("pending-rows", [&](auto runs, const auto& put) {
    for (StateEntry run : runs) {
      rows.clear();
      for (std::string_view rest = run.value.bytes; !rest.empty();) {
        const std::string_view row = rest;
        rest.remove_prefix(sizeof(Millis) + 1);
        const std::string_view ties = TakePackedRow(rest);
        TakePackedRow(rest);
        rows.push_back({{Load<Millis>(row.data()), ties}, WithoutSuffix(row, rest.size())});
      }
      std::ranges::sort(rows, {}, [](const auto& row) { return std::pair(row.first, row.second.data()); });
      sorted.clear();
      for (const auto& [place, row] : rows) sorted += row;
      const auto [time, ties] = rows[0].first;
      run.key.remove_suffix(OrderedBytes::kSize);
      run.item_key = item_key(OrderedBytes(time), ties, run.item_key.substr(OrderedBytes::kSize));
      run.value.bytes = sorted;
      put(run);
    }
    return OkStatus();
  });
}

}  // namespace

Status AddLayoutsOfVersion1(const v1::SubtaskState& state, const v1::Operator* op, const Type& input,
                            StoredTables& tables) {
  if (!IsOfVersion1(state)) return OkStatus();
  const LayoutFinder finder(op, input, tables);
  for (const v1::StateTable& stored : state.tables()) {
    WEIR_ASSIGN_OR_RETURN(const Type value_type, TypeFromProto(stored.value_type()));
    if (StoredTable* table = tables.Find(stored.name())) table->layout = finder.Of(*table, value_type);
  }
  return OkStatus();
}

Status MigrateTablesOfVersion1(OperatorContext& context, const v1::SubtaskState& state) {
  if (!IsOfVersion1(state)) return OkStatus();
  StoredTables& tables = context.state.stored_tables();
  const Type input = context.input_types.empty() ? Type() : context.input_types[0];
  WEIR_RETURN_IF_ERROR(AddLayoutsOfVersion1(state, &context.spec, input, tables));
  WEIR_RETURN_IF_ERROR(RefuseUnorderedMapsInKeys(tables));
  WEIR_RETURN_IF_ERROR(ExtendSumsOfGroups(tables, state));
  WEIR_RETURN_IF_ERROR(ExtendSumsOfFrames(context));
  if (context.spec.has_match()) WEIR_RETURN_IF_ERROR(MatchRows::Renumber(tables));
  if (context.spec.has_upsert_materialize()) WEIR_RETURN_IF_ERROR(IndexLiveRows(tables));
  WEIR_RETURN_IF_ERROR(MoveSessionsToInstants(context));
  WEIR_RETURN_IF_ERROR(JoinSessionsAndGroups(tables));
  WEIR_RETURN_IF_ERROR(LetValuesOfWindowsExpire(context));
  return MergeSecondsOfPendingRows(tables);
}

}  // namespace weir
