#include "worker/operators/versions/table_copy.h"

#include <absl/container/btree_map.h>

#include <algorithm>
#include <numeric>
#include <string>

#include "worker/operators/rows/found_maps.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/rows_by_key.h"

namespace weir {
namespace {

int64_t CountOf(const MapItem* item) { return LoadOrdered(item->value().data()); }
std::string_view RowOf(const MapItem* item) { return item->value().substr(OrderedBytes::kSize); }

}  // namespace

StatusOr<TableCopy> TableCopy::Make(OperatorContext& context, const Type& row_type,
                                    std::span<const uint32_t> primary_key) {
  TableCopy copy(context, row_type, primary_key);
  const Type key_type = SelectFields(row_type, copy.key_columns_);
  const StateLayout rows = {.item_key = {part::Bytes()}, .value = {part::Number(), part::Row(row_type)}, .input = 0};
  const StateLayout staged = {.item_key = {part::Number()},
                              .value = {part::PackedBytes(), part::PackedRow(row_type)},
                              .value_repeats = true,
                              .input = 0};
  WEIR_ASSIGN_OR_RETURN(copy.rows_, context.state.DeclareMaps({"table", key_type, rows}));
  WEIR_ASSIGN_OR_RETURN(copy.staged_, context.state.DeclareMaps({"staged-table", key_type, staged}));
  if (MarkedLog::HasMarks(row_type)) {
    WEIR_ASSIGN_OR_RETURN(copy.log_, MarkedLog::Make(context, row_type, copy.key_columns_));
  }
  return copy;
}

TableCopy::TableCopy(OperatorContext& context, Type row_type, std::span<const uint32_t> primary_key)
    : context_(&context),
      row_type_(std::move(row_type)),
      keyed_(!primary_key.empty()),
      key_columns_(primary_key.begin(), primary_key.end()),
      keys_(1),
      buckets_(1),
      emitter_(row_type_, context.batch_rows) {
  if (keyed_) return;
  key_columns_.resize(row_type_.fields().size());
  std::iota(key_columns_.begin(), key_columns_.end(), 0);
}

void TableCopy::Encode(const Batch& batch) {
  keys_.Encode(batch, key_columns_);
  EncodeRows(batch.columns, batch.size, encoded_);
  buckets_.Clear();
  for (size_t row = 0; row < batch.size; ++row) buckets_.Add(0, OrderedBytes(keys_.hash(row) % kBuckets));
}

Status TableCopy::WalkRows(int64_t bucket, Output& out, Visitor visit) {
  const OrderedBytes key(bucket);
  WEIR_RETURN_IF_ERROR(
      WalkMap(context_->state, *rows_, {.key = key}, [&](StateMap& map, MapItems items) -> StatusOr<bool> {
        visit(map, items);
        if (HasBatch()) WEIR_RETURN_IF_ERROR(EmitNoted(out));
        return true;
      }));
  return rows_->has_read_much() ? context_->state.Maintain() : OkStatus();
}

Status TableCopy::EraseStaged(int64_t bucket, Visitor visit) {
  const OrderedBytes key(bucket);
  WEIR_RETURN_IF_ERROR(
      WalkMap(context_->state, *staged_, {.key = key, .erases = true}, [&](StateMap& map, MapItems items) {
        visit(map, items);
        return true;
      }));
  return staged_->has_read_much() ? context_->state.Maintain() : OkStatus();
}

void TableCopy::Set(StateMap& map, std::string_view key, std::string_view row, int64_t count) {
  const StateMap::Iterator old = map.Find(key);
  const int64_t before = old == map.end() ? 0 : CountOf(*old);
  // Without a primary key, rows of one key count as equal, as 0.0 and -0.0 do.
  if (before > 0 && (!keyed_ || count == 0)) row = RowOf(*old);
  if (before > 0 && RowOf(*old) != row) {
    Note(Change::kUpdateBefore, RowOf(*old));
    Note(Change::kUpdateAfter, row);
  } else if (count == before) {
    return;
  } else {
    Note(count > before ? Change::kInsert : Change::kDelete, row, std::abs(count - before));
  }
  if (count == 0) {
    rows_->Erase(map, old);
  } else {
    rows_->Put(map, key, value_(OrderedBytes(count), row));
  }
}

Status TableCopy::Apply(const Batch& changes, Output& out) {
  const auto apply = [&](const Batch& rows) { return ApplyRows(rows, out); };
  const auto truncate = [&](const Batch& /*truncation*/) { return Truncate(out); };
  WEIR_RETURN_IF_ERROR(log_ ? log_->Follow(changes, apply, truncate) : apply(changes));
  return EmitNoted(out);
}

Status TableCopy::ApplyRows(Batch changes, Output& out) {
  Encode(changes);
  FoundMaps maps(context_->state, *rows_);
  WEIR_RETURN_IF_ERROR(maps.Find(buckets_, Access::kAppend));
  WEIR_RETURN_IF_ERROR(rows_->FetchItems(maps.all(), keys_.bytes()));
  if (log_ && MarkedLog::HasGaps(changes)) {
    const auto stored = [&](size_t row) {
      const StateMap::Iterator old = maps[row].Find(keys_[row]);
      return old == maps[row].end() ? "" : RowOf(*old);
    };
    WEIR_ASSIGN_OR_RETURN(const bool is_whole, log_->FillGaps(changes, stored));
    if (!is_whole) return changes.size == 0 ? OkStatus() : ApplyRows(std::move(changes), out);
    EncodeRows(changes.columns, changes.size, encoded_);
  }
  for (size_t row = 0; row < changes.size; ++row) {
    StateMap& map = maps[row];
    const StateMap::Iterator old = keyed_ ? map.end() : map.Find(keys_[row]);
    const int64_t count = (old == map.end() ? 0 : CountOf(*old)) + (IsRetraction(changes.change(row)) ? -1 : 1);
    Set(map, keys_[row], encoded_[row], std::max<int64_t>(count, 0));
    // A change can be much smaller than the row that it replaces.
    if (noted_.byte_size() < kBatchBytes || changes.change(row) == Change::kUpdateBefore) continue;
    WEIR_RETURN_IF_ERROR(EmitNoted(out));
    WEIR_RETURN_IF_ERROR(maps.Maintain());
  }
  return OkStatus();
}

Status TableCopy::Truncate(Output& out) {
  std::vector<std::string_view> rows;
  for (int64_t bucket = 0; bucket < kBuckets; ++bucket) {
    WEIR_RETURN_IF_ERROR(WalkRows(bucket, out, [&](StateMap& map, MapItems items) {
      rows.resize(items.size());
      std::ranges::transform(items, rows.begin(), RowOf);
      for (const uint32_t row : log_->Truncated(DecodeBatch(row_type_, rows))) Set(map, items[row]->key(), "", 0);
    }));
  }
  return OkStatus();
}

Status TableCopy::Stage(const Batch& rows) {
  Encode(rows);
  RowsByKey by_bucket(1);
  by_bucket.Build(buckets_);
  std::vector<StateMap*> maps;
  WEIR_RETURN_IF_ERROR(staged_->Find(by_bucket.keys(), Access::kAppend, maps));
  Buffer pack;
  for (size_t bucket = 0; bucket < by_bucket.size(); ++bucket) {
    pack.Clear();
    for (const uint32_t row : by_bucket.rows(bucket)) {
      PackRow(keys_[row], pack);
      PackRow(encoded_[row], pack);
    }
    staged_->Add(*maps[bucket], OrderedBytes(context_->state.NextSequence()), pack.view());
  }
  return OkStatus();
}

Status TableCopy::DropStaged() {
  for (int64_t bucket = 0; bucket < kBuckets; ++bucket)
    WEIR_RETURN_IF_ERROR(EraseStaged(bucket, [](StateMap&, MapItems) {}));
  return OkStatus();
}

StatusOr<size_t> TableCopy::Adopt(int64_t bucket, Output& out) {
  struct Wanted {
    std::string row;
    int64_t count = 0;
  };
  absl::btree_map<std::string, Wanted, std::less<>> wanted;
  size_t compared = 0;
  WEIR_RETURN_IF_ERROR(EraseStaged(bucket, [&](StateMap& /*map*/, MapItems items) {
    for (const MapItem* item : items) {
      for (std::string_view pack = item->value(); !pack.empty(); ++compared) {
        auto& [row, count] = wanted[std::string(TakePackedRow(pack))];
        row = TakePackedRow(pack);
        repeated_keys_ += keyed_ ? count : 0;
        count = keyed_ ? 1 : count + 1;
      }
    }
  }));

  WEIR_RETURN_IF_ERROR(WalkRows(bucket, out, [&](StateMap& map, MapItems items) {
    for (const MapItem* item : items) {
      const auto found = wanted.find(item->key());
      if (found == wanted.end()) {
        ++compared;
        Set(map, item->key(), "", 0);
      } else {
        Set(map, found->first, found->second.row, found->second.count);
        wanted.erase(found);
      }
    }
  }));
  if (wanted.empty()) return compared;

  buckets_.Clear();
  buckets_.Add(0, OrderedBytes(bucket));
  std::vector<StateMap*> maps;
  WEIR_RETURN_IF_ERROR(rows_->Find(buckets_, Access::kAppend, maps));
  for (const auto& [key, added] : wanted) {
    Note(Change::kInsert, added.row, added.count);
    rows_->Put(*maps[0], key, value_(OrderedBytes(added.count), added.row));
  }
  return compared;
}

Status TableCopy::AdoptStaged(int64_t& bucket, Output& out) {
  // Barriers must not wait for a long walk that finds nothing.
  constexpr size_t kMostRowsCompared = 50'000;
  const uint64_t enough = rows_noted_ + context_->batch_rows;
  for (size_t compared = 0; bucket < kBuckets && compared < kMostRowsCompared && rows_noted_ < enough && !HasBatch();
       ++bucket) {
    WEIR_ASSIGN_OR_RETURN(const size_t rows, Adopt(bucket, out));
    compared += rows;
  }
  return EmitNoted(out);
}

Status TableCopy::Read(int64_t& bucket, Output& out) {
  for (const uint64_t enough = rows_noted_ + context_->batch_rows; bucket < kBuckets && rows_noted_ < enough;
       ++bucket) {
    WEIR_RETURN_IF_ERROR(WalkRows(bucket, out, [&](StateMap& /*map*/, MapItems items) {
      for (const MapItem* item : items) Note(Change::kInsert, RowOf(item), CountOf(item));
    }));
  }
  return EmitNoted(out);
}

void TableCopy::Note(Change change, std::string_view row, int64_t count) {
  noted_.Add(row);
  noted_changes_.emplace_back(change, count);
  rows_noted_ += count;
}

bool TableCopy::HasBatch() const { return noted_.size() >= context_->batch_rows || noted_.byte_size() >= kBatchBytes; }

Status TableCopy::EmitNoted(Output& out) {
  for (size_t row = 0; row < noted_.size(); ++row) {
    const auto [change, count] = noted_changes_[row];
    for (int64_t copy = 0; copy < count; ++copy) WEIR_RETURN_IF_ERROR(emitter_.Add(out, change, noted_[row]));
  }
  noted_.Clear();
  noted_changes_.clear();
  return emitter_.Flush(out);
}

}  // namespace weir
