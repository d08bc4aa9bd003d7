#include "worker/operators/changes/marked_log.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <utility>

#include "common/base/strings.h"
#include "common/format/change_metadata.h"
#include "worker/operators/failed_rows.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_text.h"

namespace weir {
namespace {

enum Mark : uint8_t { kTruncates, kUnchanged, kPosition };

const Column& MarkOf(const Batch& batch, Mark mark) {
  return batch.column(batch.columns.size() - MarkedLog::kMarks + mark);
}

// Empty if it is unknown. The rows of a snapshot can have a time of 0.
std::string_view PositionOf(const Batch& batch, size_t row) {
  const Column& positions = MarkOf(batch, kPosition);
  const std::string_view position = positions.IsNull(row) ? "" : positions.at<std::string_view>(row);
  return position.find_first_not_of('\0') < sizeof(Millis) ? position : "";
}

}  // namespace

bool MarkedLog::HasMarks(const Type& row_type) {
  const std::array<Field, kMarks> marks = {{{kTruncatesKey, Type::Boolean()},
                                            {kUnchangedKey, Type::Array(Type::String())},
                                            {kLogPositionKey, Type::Bytes()}}};
  return row_type.fields().size() > kMarks && std::ranges::equal(row_type.fields().last(kMarks), marks);
}

StatusOr<MarkedLog> MarkedLog::Make(OperatorContext& context, const Type& row_type, std::span<const uint32_t> keys) {
  if (!HasMarks(row_type)) return InvalidArgument("malformed job graph: the change log lacks its marks");
  WEIR_ASSIGN_OR_RETURN(ValueState* const table,
                        context.state.DeclareValues({"last-truncation", Type::Row({}), OpaqueLayout(Type::Row({}))}));
  MarkedLog log(context, row_type, keys, *table);
  std::vector<ValueState::Handle> handles;
  WEIR_RETURN_IF_ERROR(table->Find(log.groups_, Access::kRead, handles));
  for (const ValueState::Handle handle : handles) log.latest_ = std::max(log.latest_, std::string(handle.value()));
  return log;
}

MarkedLog::MarkedLog(OperatorContext& context, Type row_type, std::span<const uint32_t> keys, ValueState& table)
    : context_(&context),
      row_type_(std::move(row_type)),
      key_columns_(keys.begin(), keys.end()),
      table_(&table),
      groups_(context.key_group_count) {
  const KeyGroupRange own = KeyGroupRange::Of(context.subtask, context.key_group_count, context.parallelism);
  for (uint32_t group = own.first; group < own.end; ++group) groups_.Add(group, OrderedBytes(group));
}

Status MarkedLog::Follow(const Batch& changes, const Visitor& apply, const Visitor& truncate) {
  const std::span<const bool> truncates(MarkOf(changes, kTruncates).values<bool>(), changes.size);
  if (latest_.empty() && std::ranges::find(truncates, true) == truncates.end()) return apply(changes);
  std::vector<uint32_t> rows;
  const auto apply_rows = [&] {
    if (rows.empty()) return OkStatus();
    return apply(rows.size() == changes.size ? changes : changes.Take(rows));
  };
  for (uint32_t row = 0; row < changes.size; ++row) {
    const std::string_view position = PositionOf(changes, row);
    if (!truncates[row]) {
      if (position.empty() || position >= latest_) rows.push_back(row);
      continue;
    }
    WEIR_RETURN_IF_ERROR(apply_rows());
    rows.clear();
    WEIR_RETURN_IF_ERROR(NoteTruncation(position));
    WEIR_RETURN_IF_ERROR(truncate(changes.Slice(row, 1)));
  }
  return apply_rows();
}

Status MarkedLog::NoteTruncation(std::string_view position) {
  current_ = position;
  if (position <= latest_) return OkStatus();
  latest_ = position;
  std::vector<ValueState::Handle> handles;
  WEIR_RETURN_IF_ERROR(table_->Find(groups_, Access::kAppend, handles));
  for (const ValueState::Handle handle : handles) table_->Put(handle, latest_);
  return OkStatus();
}

std::vector<uint32_t> MarkedLog::Truncated(const Batch& stored) const {
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < stored.size; ++row) {
    if (current_.empty() || PositionOf(stored, row) <= current_) rows.push_back(row);
  }
  return rows;
}

bool MarkedLog::HasGaps(const Batch& changes) {
  const bool* whole = MarkOf(changes, kUnchanged).nulls();
  return whole == nullptr || std::find(whole, whole + changes.size, false) != whole + changes.size;
}

StatusOr<bool> MarkedLog::FillGaps(Batch& changes, const std::function<std::string_view(size_t row)>& stored) const {
  Keys keys(context_->key_group_count);
  keys.Encode(changes, key_columns_);
  DistinctKeys distinct(context_->key_group_count);
  distinct.Build(keys);

  // Rows are numbered with the stored ones after those of the batch.
  std::vector<std::string_view> stored_rows;
  std::vector<uint32_t> last_rows;
  for (const uint32_t row : distinct.first_rows()) {
    const std::string_view bytes = stored(row);
    last_rows.push_back(bytes.empty() ? kNullRow : changes.size + stored_rows.size());
    if (!bytes.empty()) stored_rows.push_back(bytes);
  }
  const Batch before = DecodeBatch(row_type_, stored_rows);

  // For each column with a gap, the row that has each value.
  std::map<size_t, std::vector<uint32_t>> sources;
  std::vector<uint32_t> unfilled;
  const Column& gaps = MarkOf(changes, kUnchanged);
  for (uint32_t row = 0; row < changes.size; ++row) {
    const bool deletes = IsRetraction(changes.change(row));
    const uint32_t previous = std::exchange(last_rows[distinct.ids()[row]], deletes ? kNullRow : row);
    const Range names = deletes || gaps.IsNull(row) ? Range() : gaps.at<Range>(row);
    for (size_t i = names.offset; i < names.offset + names.size; ++i) {
      const auto name = gaps.child(0).at<std::string_view>(i);
      const std::optional<size_t> column = row_type_.FindField(name);
      if (!column) continue;
      // A value that is left out is never NULL. A stored one is, if an edit has added the column since.
      const bool known =
          previous < changes.size || (previous != kNullRow && !before.column(*column).IsNull(previous - changes.size));
      if (!known) {
        WEIR_RETURN_IF_ERROR(SetAside(changes, row, name));
        unfilled.push_back(row);
        last_rows[distinct.ids()[row]] = previous;
        break;
      }
      std::vector<uint32_t>& from = sources[*column];
      while (from.size() < changes.size) from.push_back(from.size());
      from[row] = previous < changes.size ? from[previous] : previous;
    }
  }
  for (const auto& [column, from] : sources) {
    const MutableColumnPtr both = Column::Make(row_type_.child(column));
    both->AppendRange(changes.column(column), 0, changes.size);
    both->AppendRange(before.column(column), 0, before.size);
    changes.columns[column] = both->Take(from);
  }
  if (unfilled.empty()) return true;
  std::vector<uint32_t> rest(changes.size);
  std::iota(rest.begin(), rest.end(), 0);
  EraseAt(unfilled, rest);
  changes = changes.Take(rest);
  return false;
}

Status MarkedLog::SetAside(const Batch& changes, size_t row, std::string_view column) const {
  std::string reason = fmt::format(
      "the change of the key {} leaves out the column {}, and no earlier value of it has been read; read the log "
      "from its snapshot on, or give the database's table REPLICA IDENTITY FULL for the changes to come",
      Quoted(RowText(changes, row, key_columns_, context_->eval.zone)), Quoted(column));
  std::vector<uint32_t> own(changes.columns.size() - kMarks);
  std::iota(own.begin(), own.end(), 0);
  return SetAsideOrFail(*context_,
                        LetterOfRow(SelectFields(row_type_, own), changes.Select(own), row, std::move(reason)));
}

}  // namespace weir
