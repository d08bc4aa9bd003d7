#include "worker/inspect/table_rows.h"

#include <algorithm>

#include "common/checkpoint/stored_types.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {
namespace {

using Proto = v1::TableLayout;

void DecodeNumbers(std::span<std::string_view> views, Proto::Encoding encoding, Column& column) {
  const bool is_small = FixedSizeOf(column.type(), encoding) == 1;
  const int64_t unit = column.type().is_timestamp() ? 1000 : 1;
  for (std::string_view& rest : views) {
    ByteReader reader(rest);
    const uint64_t bits = is_small ? reader.Fixed<uint8_t>() : reader.Fixed<uint64_t>();
    const int64_t number = encoding == Proto::ORDERED ? FromOrdered(bits) : static_cast<int64_t>(bits);
    rest = reader.rest();
    int64_t value = 0;
    if (column.layout() == Layout::kBool) {
      column.Append(number != 0);
    } else if (__builtin_mul_overflow(number, unit, &value)) {
      column.AppendNull();
    } else {
      column.Append(value);
    }
  }
}

// Takes the part off the front of each view.
std::vector<MutableColumnPtr> DecodePart(const StateLayout::Part& part, std::span<std::string_view> views) {
  std::vector<MutableColumnPtr> columns = MakeColumns(part.type);
  if (part.encoding == Proto::KEYS) {
    DecodeKeys(views, columns);
  } else if (part.encoding == Proto::ROWS) {
    DecodeRows(views, columns);
  } else if (part.encoding == Proto::OPAQUE) {
    for (std::string_view& rest : views) columns[0]->AppendCopy(std::exchange(rest, {}));
  } else {
    for (const MutableColumnPtr& column : columns) DecodeNumbers(views, part.encoding, *column);
  }
  return columns;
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

TableRows::TableRows(const StoredTable& table) : layout_(table.layout) {
  if (!layout_.gives_up_rows) whole_rows_ = RowFinder::For(layout_);
  if (whole_rows_) {
    ShowWholeRows();
    return;
  }
  Show(kKey, layout_.key, "key");
  if (table.kind() == TableKind::kMaps) Show(kItemKey, layout_.item_key, "item");
  if (table.kind() == TableKind::kTimers) {
    Show(kTime, {part::Ordered("due", Type::Timestamp(3))}, "due");
  } else if (!layout_.gives_up_rows) {
    Show(kValue, layout_.value, "value");
  }
}

// With any columns that follow them at once.
void TableRows::ShowWholeRows() {
  std::ranges::copy(whole_rows_->row().type.fields(), std::back_inserter(fields_));
  for (const StateLayout::Part& part : whole_rows_->parts_after_row()) {
    if (part.encoding != Proto::ROWS || part.role != Proto::COLUMNS || part.size != Proto::NOWHERE) break;
    std::ranges::copy(part.type.fields(), std::back_inserter(fields_));
  }
}

void TableRows::Show(Piece piece, StateLayout::Parts parts, const std::string& name) {
  if (parts.empty()) parts.emplace_back();
  for (StateLayout::Part& part : parts) {
    if (part.encoding == Proto::OPAQUE) part.type = Type::Row({{name, Type::Bytes()}});
    if (part.role == Proto::TALLIES) part.type = Numbered(part.type, "seen");
    if (part.role == Proto::ACCUMULATORS) {
      ShowAccumulators(part.type);
    } else if (part.role != Proto::BOOKKEEPING) {
      std::ranges::copy(part.type.fields(), std::back_inserter(fields_));
    }
  }
  parts_[piece] = std::move(parts);
}

// They are left as they are if a function is not known here, as a user's is not.
void TableRows::ShowAccumulators(const Type& state) {
  const size_t keys = layout_.key.empty() ? 0 : layout_.key[0].type.fields().size();
  fields_.push_back({"rows", Type::BigInt()});
  if (layout_.aggregate) {
    const auto& names = layout_.aggregate->output().fields();
    StatusOr<AggregateCalls> calls = AggregateCalls::Make(*layout_.aggregate);
    if (calls.ok() && std::cmp_greater_equal(names.size(), keys + calls->calls().size()) &&
        (KeepsEncoding(state, calls->state_type()) || calls->LacksExtensions(state))) {
      calls_ = *std::move(calls);
      auto name = names.begin();
      for (size_t key = 0; key < keys; ++key, ++name) fields_[key].name = name->name();
      for (auto call = calls_->calls().begin(); call != calls_->calls().end(); ++call, ++name) {
        if (call->function.fold) fields_.push_back({name->name(), call->function.result});
      }
      return;
    }
  }
  for (size_t i = 1; i < state.fields().size(); ++i) fields_.push_back({fmt::format("state_{}", i), state.child(i)});
}

size_t TableRows::Count(StoredTables::Entries entries) const {
  if (!whole_rows_) return entries.size();
  std::vector<std::string_view> rows;
  for (const StateEntry& entry : entries) whole_rows_->Find(entry, rows);
  return rows.size();
}

Batch TableRows::DecodeWholeRows(StoredTables::Entries entries) const {
  std::vector<std::string_view> rows;
  for (StateEntry entry : entries) {
    const size_t first = rows.size();
    whole_rows_->Find(entry, rows);
    // Each view goes on to the end, for the columns that follow the row.
    const std::string_view holder = whole_rows_->HolderIn(entry);
    for (std::string_view& row : std::span(rows).subspan(first)) row = holder.substr(row.data() - holder.data());
  }
  return DecodeBatch(row_type(), rows);
}

Batch TableRows::Decode(StoredTables::Entries entries) const {
  if (whole_rows_) return DecodeWholeRows(entries);
  std::vector<OrderedBytes> times;
  times.reserve(entries.size());
  std::array<std::vector<std::string_view>, kPieceCount> unread;
  for (const StateEntry& entry : entries) {
    unread[kKey].push_back(entry.key);
    unread[kItemKey].push_back(entry.item_key);
    unread[kValue].push_back(entry.value.bytes);
    unread[kTime].push_back(times.emplace_back(entry.time));
  }
  Batch batch = {.size = entries.size()};
  for (size_t piece = 0; piece < kPieceCount; ++piece) {
    for (const StateLayout::Part& part : parts_[piece]) {
      const std::vector<MutableColumnPtr> columns = DecodePart(part, unread[piece]);
      if (part.role == Proto::ACCUMULATORS && calls_) {
        batch.columns.push_back(columns[0]);
        AppendResults(columns, batch);
      } else if (part.role != Proto::BOOKKEEPING) {
        batch.columns.insert(batch.columns.end(), columns.begin(), columns.end());
      }
    }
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
