#include "worker/operators/rows/row_bytes.h"

namespace weir {

std::string EncodedNulls(size_t count) {
  std::string bytes(count, '\0');
  return bytes;
}

Batch DecodeBatch(const Type& row_type, std::span<std::string_view> rows, std::span<const Change> changes) {
  const std::vector<MutableColumnPtr> columns = MakeColumns(row_type);
  DecodeRows(rows, columns);
  Batch batch{.size = rows.size(), .columns = {columns.begin(), columns.end()}};
  if (std::ranges::any_of(changes, [](Change change) { return change != Change::kInsert; }))
    batch.changes.assign(changes.begin(), changes.end());
  return batch;
}

StatusOr<SortKeyEncoder> SortKeyEncoder::Make(const google::protobuf::RepeatedPtrField<v1::SortKey>& order,
                                              const Type& row_type) {
  SortKeyEncoder encoder;
  for (const v1::SortKey& key : order) {
    if (key.column() >= row_type.fields().size()) {
      return InvalidArgument("the input has no column {} to sort by", key.column());
    }
    encoder.columns_.push_back(key.column());
    encoder.orders_.push_back({.descending = key.descending(), .nulls_first = key.nulls_first()});
    encoder.fields_.push_back({fmt::format("{} {} NULLS {}", encoder.columns_.size(), key.descending() ? "DESC" : "ASC",
                                           key.nulls_first() ? "FIRST" : "LAST"),
                               row_type.child(key.column())});
  }
  return encoder;
}

void SortKeyEncoder::Encode(const Batch& batch, ByteRows& out) const {
  EncodeKeys(batch.Select(columns_).columns, batch.size, out, orders_);
}

Type SortKeyEncoder::Describe(const Type& key_type) const {
  std::vector<Field> fields(key_type.fields().begin(), key_type.fields().end());
  fields.insert(fields.end(), fields_.begin(), fields_.end());
  return Type::Row(std::move(fields));
}

}  // namespace weir
