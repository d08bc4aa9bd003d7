#include "worker/inspect/table_rows.h"

#include <algorithm>
#include <array>

#include "common/checkpoint/stored_types.h"
#include "common/data/type_proto.h"
#include "worker/operators/aggregate/group_store.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/window/slices.h"

namespace weir {
namespace {

// Begins the type of each table that a C++ job declares.
constexpr std::string_view kUserValueField = "$value";

// Their keys begin with the operator's key.
constexpr auto kKeyedTimers = std::to_array<std::string_view>(
    {kWindowEndsTable, "session-ends", "row-times", "frame-ends", "deadlines", "undecided-times", "version-times",
     "left-expiries", "right-expiries", "$event-timers", "$processing-timers"});

bool HasTable(std::span<const StoredTable> tables, std::string_view name) {
  return std::ranges::count(tables, name, &StoredTable::name) > 0;
}

std::vector<Field> One(std::string name, Type type) { return {{std::move(name), std::move(type)}}; }

std::vector<Field> Numbered(std::span<const Field> fields, std::string_view stem) {
  std::vector<Field> numbered;
  for (const Field& field : fields) numbered.push_back({fmt::format("{}_{}", stem, numbered.size() + 1), field.type});
  return numbered;
}

void DecodeNumbers(std::span<std::string_view> views, bool ordered, Column& column) {
  for (std::string_view& rest : views) {
    ByteReader reader(rest);
    const bool is_flag = column.layout() == Layout::kBool;
    const uint64_t bits = is_flag ? reader.Fixed<uint8_t>() : reader.Fixed<uint64_t>();
    const int64_t number = ordered ? FromOrdered(bits) : static_cast<int64_t>(bits);
    rest = reader.rest();
    int64_t value = 0;
    if (is_flag) {
      column.Append(bits != 0);
    } else if (__builtin_mul_overflow(number, column.type().is_timestamp() ? 1000 : 1, &value)) {
      column.AppendNull();
    } else {
      column.Append(value);
    }
  }
}

// A result that overflows is shown as NULL.
ColumnPtr ResultsOrNulls(const BoundCall& call, const GroupColumns& groups, Rows wanted) {
  const Fold& fold = *call.function.fold;
  if (const StatusOr<ColumnPtr> all = fold.Result(StateOf(call, groups), wanted); all.ok()) return *all;
  MutableColumnPtr results = Column::Make(call.function.result);
  for (const uint32_t group : wanted) {
    const StatusOr<ColumnPtr> one = fold.Result(StateOf(call, groups), {&group, 1});
    one.ok() ? results->AppendRow(**one, 0) : results->AppendNull();
  }
  return results;
}

}  // namespace

TableRows::TableRows(const OperatorInJob& op, const StoredTable& table, std::span<const StoredTable> tables) {
  const std::span<const Field> values = table.value_type.fields();
  if (!values.empty() && values[0].name == kUserValueField) {
    PlanUser(table);
  } else if (table.name == "first-rows") {
    // Of a row that has been emitted, only the key is left.
    AddKey(table.key_type, tables);
  } else if (layout_ = RowLayoutOf(table); layout_ != nullptr) {
    whole_row_ = layout_->place == RowLayout::Place::kFirstField ? table.value_type.child(0) : table.value_type;
  } else if (!PlanAggregate(op, table, tables)) {
    PlanOther(table, tables);
  }
}

void TableRows::PlanUser(const StoredTable& table) {
  Add(Part::From::kKey, Part::Encoding::kKeys, table.key_type.fields());
  if (table.kind() == TableKind::kMaps) Add(Part::From::kItemKey, Part::Encoding::kBytes, One("item", Type::Bytes()));
  Add(Part::From::kValue, Part::Encoding::kRows, One("value", table.value_type.child(0)));
}

bool TableRows::PlanAggregate(const OperatorInJob& op, const StoredTable& table, std::span<const StoredTable> tables) {
  const std::span<const Field> values = table.value_type.fields();
  if (table.name == kGroupsTable) {
    AddKey(table.key_type, tables);
    Add(Part::From::kValue, Part::Encoding::kRows, Numbered(values.subspan(1), "state"));
    parts_.back().fields.insert(parts_.back().fields.begin(), {"rows", Type::BigInt()});
    if (op.spec != nullptr && op.input != nullptr) PlanResults(op, table);
  } else if (table.name.starts_with("values-")) {
    AddKey(table.key_type, tables);
    Add(Part::From::kValue, Part::Encoding::kOrdered, One("copies", Type::BigInt()));
    Add(Part::From::kValue, Part::Encoding::kRows, Numbered(values, "value"));
  } else if (table.name.starts_with("distinct-") && table.kind() == TableKind::kValues) {
    AddKey(table.key_type.child(0), tables);
    Add(Part::From::kKey, Part::Encoding::kKeys, Numbered(table.key_type.child(1).fields(), "value"));
    Add(Part::From::kValue, Part::Encoding::kFixed, Numbered(values, "seen"));
  }
  return !parts_.empty();
}

// Leaves the state as it is if a function is not known here, as a user's is not.
void TableRows::PlanResults(const OperatorInJob& in_job, const StoredTable& groups) {
  const v1::Operator& op = *in_job.spec;
  const bool is_windowed = op.has_window_aggregate();
  const auto& specs = is_windowed ? op.window_aggregate().calls() : op.group_aggregate().calls();
  const v1::Type& combined = is_windowed ? op.window_aggregate().combined_from() : op.group_aggregate().combined_from();
  const StatusOr<Type> input = TypeFromProto(in_job.input->has_combine() ? combined : in_job.input->output_type());
  const StatusOr<Type> output = TypeFromProto(op.output_type());
  const size_t keys = groups.key_type.fields().size();
  if (!input.ok() || !output.ok() || output->fields().size() < keys + specs.size()) return;
  StatusOr<AggregateCalls> calls = AggregateCalls::Make(specs, *input, op.inputs(0).updating());
  if (!calls.ok()) return;
  if (!KeepsEncoding(groups.value_type, calls->state_type()) && !calls->LacksExtensions(groups.value_type)) return;
  calls_ = *std::move(calls);
  for (size_t key = 0; key < keys; ++key) parts_[0].fields[key].name = output->fields()[key].name;
  for (size_t i = 0; i < calls_->calls().size(); ++i) {
    const AggregateFunction& function = calls_->calls()[i].function;
    if (function.fold) results_.push_back({output->fields()[keys + i].name, function.result});
  }
}

void TableRows::PlanOther(const StoredTable& table, std::span<const StoredTable> tables) {
  using enum Part::From;
  using enum Part::Encoding;
  if (table.kind() == TableKind::kTimers) {
    std::ranges::count(kKeyedTimers, table.name) > 0
        ? AddKey(table.key_type, table.name == kWindowEndsTable ? tables : std::span<const StoredTable>())
        : Add(kKey, kBytes, One("key", Type::Bytes()));
    Add(kTime, kOrdered, One("due", Type::Timestamp(3)));
  } else if (table.name == "right-counts" || table.name == "counts") {
    Add(kKey, table.name == "counts" ? kRows : kKeys, table.key_type.fields());
    Add(kValue, kOrdered, One("copies", Type::BigInt()));
  } else if (table.name == "sessions") {
    AddKey(table.key_type, {});
    const Type time = table.value_type.FindField("start_instant") ? Type::TimestampLtz(3) : Type::Timestamp(3);
    Add(kValue, kFixed, std::vector<Field>{{"session", Type::BigInt()}, {"start", time}, {"end", time}});
  } else {
    Add(kKey, kBytes, One("key", Type::Bytes()));
    if (table.kind() == TableKind::kMaps) Add(kItemKey, kBytes, One("item", Type::Bytes()));
    Add(kValue, kBytes, One("value", Type::Bytes()));
  }
}

// With the window that follows it, if `tables` are those of an operator with windows.
void TableRows::AddKey(const Type& key_type, std::span<const StoredTable> tables) {
  Add(Part::From::kKey, Part::Encoding::kKeys, key_type.fields());
  if (HasTable(tables, kWindowEndsTable)) {
    Add(Part::From::kKey, Part::Encoding::kOrdered,
        std::vector<Field>{{"start", Type::Timestamp(3)}, {"end", Type::Timestamp(3)}});
  } else if (HasTable(tables, "sessions")) {
    Add(Part::From::kKey, Part::Encoding::kOrdered, One("session", Type::BigInt()));
  }
}

void TableRows::Add(Part::From from, Part::Encoding encoding, std::span<const Field> fields) {
  parts_.push_back({from, encoding, {fields.begin(), fields.end()}});
}

Type TableRows::row_type() const {
  if (layout_ != nullptr) return whole_row_;
  std::vector<Field> fields;
  for (const Part& part : parts_) fields.insert(fields.end(), part.fields.begin(), part.fields.end());
  if (calls_) fields.resize(fields.size() + 1 - parts_.back().fields.size());
  fields.insert(fields.end(), results_.begin(), results_.end());
  return Type::Row(std::move(fields));
}

size_t TableRows::Count(StoredTables::Entries entries) const {
  if (layout_ == nullptr) return entries.size();
  std::vector<std::string_view> rows;
  for (const StateEntry& entry : entries) layout_->find(entry, rows);
  return rows.size();
}

Batch TableRows::DecodeWholeRows(StoredTables::Entries entries) const {
  std::vector<std::string_view> rows;
  for (const StateEntry& entry : entries) {
    // The table's type includes the results that follow such a row.
    layout_->place == RowLayout::Place::kSizeAtEnd ? rows.push_back(entry.value.bytes) : layout_->find(entry, rows);
  }
  return DecodeBatch(whole_row_, rows);
}

Batch TableRows::Decode(StoredTables::Entries entries) const {
  if (layout_ != nullptr) return DecodeWholeRows(entries);
  std::vector<OrderedBytes> times;
  times.reserve(entries.size());
  // What is left to read, by Part::From.
  std::array<std::vector<std::string_view>, 4> rests;
  for (const StateEntry& entry : entries) {
    const std::array<std::string_view, 4> pieces = {entry.key, entry.item_key, entry.value.bytes,
                                                    times.emplace_back(entry.time)};
    for (size_t i = 0; i < pieces.size(); ++i) rests[i].push_back(pieces[i]);
  }
  Batch batch = {.size = entries.size()};
  for (const Part& part : parts_) {
    std::vector<std::string_view>& views = rests[static_cast<size_t>(part.from)];
    const std::vector<MutableColumnPtr> columns = MakeColumns(Type::Row(part.fields));
    switch (part.encoding) {
      case Part::Encoding::kKeys: DecodeKeys(views, columns); break;
      case Part::Encoding::kRows: DecodeRows(views, columns); break;
      case Part::Encoding::kBytes:
        for (const std::string_view bytes : views) columns[0]->AppendCopy(bytes);
        break;
      default:
        for (const auto& column : columns) DecodeNumbers(views, part.encoding == Part::Encoding::kOrdered, *column);
    }
    batch.columns.insert(batch.columns.end(), columns.begin(), columns.end());
    if (!calls_ || &part != &parts_.back()) continue;
    batch.columns.resize(batch.columns.size() + 1 - columns.size());
    AppendResults(columns, batch);
  }
  return batch;
}

void TableRows::AppendResults(const GroupColumns& stored, Batch& batch) const {
  std::vector<uint32_t> all;
  FirstRowNumbers(batch.size, all);
  GroupColumns groups = stored;
  if (stored.size() == calls_->brief_columns().size()) {
    groups = calls_->EmptyGroups(batch.size);
    for (size_t i = 0; i < stored.size(); ++i) groups[calls_->brief_columns()[i]] = stored[i];
  }
  for (const BoundCall& call : calls_->calls()) {
    if (call.function.fold) batch.columns.push_back(ResultsOrNulls(call, groups, all));
  }
}

}  // namespace weir
