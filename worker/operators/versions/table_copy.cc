#include "worker/operators/versions/table_copy.h"

#include <absl/container/flat_hash_map.h>

#include <numeric>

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
      buckets_(1) {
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

StatusOr<StateMap*> TableCopy::Bucket(MapState& table, int64_t bucket, Access access) {
  buckets_.Clear();
  buckets_.Add(0, OrderedBytes(bucket));
  WEIR_RETURN_IF_ERROR(table.Find(buckets_, access, maps_));
  return maps_[0];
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

StatusOr<Batch> TableCopy::Apply(const Batch& changes) {
  const auto apply = [&](const Batch& rows) { return ApplyRows(rows); };
  const auto truncate = [&](const Batch& /*truncation*/) { return Truncate(); };
  WEIR_RETURN_IF_ERROR(log_ ? log_->Follow(changes, apply, truncate) : ApplyRows(changes));
  return TakeNoted();
}

Status TableCopy::ApplyRows(Batch changes) {
  Encode(changes);
  WEIR_RETURN_IF_ERROR(rows_->Find(buckets_, Access::kWrite, maps_));
  if (log_ && MarkedLog::HasGaps(changes)) {
    WEIR_RETURN_IF_ERROR(log_->FillGaps(changes, [&](size_t row) {
      const StateMap::Iterator old = maps_[row]->Find(keys_[row]);
      return old == maps_[row]->end() ? "" : RowOf(*old);
    }));
    EncodeRows(changes.columns, changes.size, encoded_);
  }
  for (size_t row = 0; row < changes.size; ++row) {
    StateMap& map = *maps_[row];
    const StateMap::Iterator old = keyed_ ? map.end() : map.Find(keys_[row]);
    const int64_t count = (old == map.end() ? 0 : CountOf(*old)) + (IsRetraction(changes.change(row)) ? -1 : 1);
    Set(map, keys_[row], encoded_[row], std::max<int64_t>(count, 0));
  }
  return OkStatus();
}

Status TableCopy::Truncate() {
  std::vector<std::string_view> keys;
  std::vector<std::string_view> rows;
  for (int64_t bucket = 0; bucket < kBuckets; ++bucket) {
    WEIR_ASSIGN_OR_RETURN(StateMap* const map, Bucket(*rows_, bucket, Access::kRead));
    keys.clear();
    rows.clear();
    for (const MapItem* item : *map) {
      keys.push_back(item->key());
      rows.push_back(RowOf(item));
    }
    if (keys.empty()) continue;
    for (const uint32_t row : log_->Truncated(DecodeBatch(row_type_, rows))) Set(*map, keys[row], "", 0);
    WEIR_RETURN_IF_ERROR(context_->state.Maintain());
  }
  return OkStatus();
}

Status TableCopy::Stage(const Batch& rows) {
  Encode(rows);
  RowsByKey by_bucket(1);
  by_bucket.Build(buckets_);
  WEIR_RETURN_IF_ERROR(staged_->Find(by_bucket.keys(), Access::kAppend, maps_));
  Buffer pack;
  for (size_t bucket = 0; bucket < by_bucket.size(); ++bucket) {
    pack.Clear();
    for (const uint32_t row : by_bucket.rows(bucket)) {
      PackRow(keys_[row], pack);
      PackRow(encoded_[row], pack);
    }
    staged_->Put(*maps_[bucket], OrderedBytes(context_->state.NextSequence()), pack.view());
  }
  return OkStatus();
}

Status TableCopy::DropStaged() {
  for (int64_t bucket = 0; bucket < kBuckets; ++bucket) {
    WEIR_ASSIGN_OR_RETURN(StateMap* const staged, Bucket(*staged_, bucket, Access::kRead));
    if (staged->empty()) continue;
    staged_->Clear(*staged);
    WEIR_RETURN_IF_ERROR(context_->state.Maintain());
  }
  return OkStatus();
}

void TableCopy::Adopt(const StateMap& staged, StateMap& current) {
  absl::flat_hash_map<std::string_view, std::pair<std::string_view, int64_t>> wanted;
  std::vector<std::string_view> keys;
  for (const MapItem* item : staged) {
    for (std::string_view pack = item->value(); !pack.empty();) {
      const std::string_view key = TakePackedRow(pack);
      auto& [row, count] = wanted[key];
      row = TakePackedRow(pack);
      if (count == 0) keys.push_back(key);
      repeated_keys_ += keyed_ ? count : 0;
      count = keyed_ ? 1 : count + 1;
    }
  }
  std::vector<std::string_view> gone;
  for (const MapItem* item : current) {
    if (!wanted.contains(item->key())) gone.push_back(item->key());
  }
  for (const std::string_view key : gone) Set(current, key, "", 0);
  for (const std::string_view key : keys) Set(current, key, wanted[key].first, wanted[key].second);
}

StatusOr<Batch> TableCopy::AdoptStaged(int64_t& bucket) {
  // Barriers must not wait for a long walk that finds nothing.
  constexpr size_t kMostRowsCompared = 50'000;
  for (size_t compared = 0; bucket < kBuckets && compared < kMostRowsCompared && !HasBatch(); ++bucket) {
    WEIR_ASSIGN_OR_RETURN(StateMap* const staged, Bucket(*staged_, bucket, Access::kRead));
    WEIR_ASSIGN_OR_RETURN(StateMap* const current,
                          Bucket(*rows_, bucket, staged->empty() ? Access::kRead : Access::kWrite));
    Adopt(*staged, *current);
    staged_->Clear(*staged);
    compared += std::distance(current->begin(), current->end());
  }
  return TakeNoted();
}

StatusOr<Batch> TableCopy::Read(int64_t& bucket) {
  for (; bucket < kBuckets && !HasBatch(); ++bucket) {
    WEIR_ASSIGN_OR_RETURN(const StateMap* const map, Bucket(*rows_, bucket, Access::kRead));
    for (const MapItem* item : *map) Note(Change::kInsert, RowOf(item), CountOf(item));
  }
  return TakeNoted();
}

void TableCopy::Note(Change change, std::string_view row, int64_t count) {
  for (int64_t i = 0; i < count; ++i) noted_.Add(row);
  noted_changes_.resize(noted_.size(), change);
}

bool TableCopy::HasBatch() const {
  return noted_.size() >= context_->batch_rows || noted_.byte_size() >= kMaxBuiltBatchBytes;
}

Batch TableCopy::TakeNoted() {
  std::vector<std::string_view> views;
  noted_.Views(views);
  Batch batch = DecodeBatch(row_type_, views, noted_changes_);
  noted_.Clear();
  noted_changes_.clear();
  return batch;
}

}  // namespace weir
