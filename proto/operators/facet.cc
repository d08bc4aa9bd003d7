#include "proto/operators/facet.h"

namespace weir {

Facet& Facet::Constant(int64_t number) {
  constants_ += std::to_string(number) + ' ';
  return *this;
}

Facet& Facet::Constant(std::string_view bytes) {
  Constant(std::ssize(bytes)).constants_ += bytes;
  return *this;
}

Facet& Facet::Column(uint32_t column, uint32_t input) {
  columns_.push_back({input, column});
  return *this;
}

Facet& Facet::Columns(const ColumnList& columns, uint32_t input) {
  for (const uint32_t column : columns) Column(column, input);
  return Constant(columns.size());
}

Facet& Facet::AllColumns() {
  has_all_columns_ = true;
  return *this;
}

Facet& Facet::Order(const google::protobuf::RepeatedPtrField<v1::SortKey>& order) {
  for (const v1::SortKey& key : order) Column(key.column()).Constant(key.descending()).Constant(key.nulls_first());
  return *this;
}

Facet& Facet::Window(const v1::Window& window, uint32_t input) {
  if (window.kind() == v1::Window::ATTACHED)
    return Column(window.start_column(), input).Column(window.end_column(), input);
  depends_on_zone_ |= window.local_zone();
  if (!window.processing_time()) Column(window.time_column(), input);
  return Constant(window.kind()).Constant(window.size_ms()).Constant(window.slide_ms()).Constant(window.offset_ms());
}

Facet& Facet::Condition(const v1::Expression& condition) {
  conditions_.push_back(&condition);
  return *this;
}

Facet& Facet::Call(const v1::AggregateCall& call) {
  calls_.push_back(&call);
  return *this;
}

}  // namespace weir
