#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/v1/operators.pb.h"

namespace weir {

using ColumnList = google::protobuf::RepeatedField<uint32_t>;

// One of the things that give an operator's state its meaning, such as its keys or its window. Two facets are the same
// if their constants are equal and their columns are computed alike, whatever the names and places of those. It is put
// together as in Facet("order").Order(spec.order()).Constant(spec.function()), and points into the spec.
class Facet {
 public:
  struct InputColumn {
    uint32_t input = 0;
    uint32_t column = 0;
  };

  Facet() = default;
  // The name completes "its ... changed".
  explicit Facet(std::string_view name) : name_(name) {}

  Facet& Constant(int64_t number);
  Facet& Constant(std::string_view bytes);
  Facet& Column(uint32_t column, uint32_t input = 0);
  Facet& Columns(const ColumnList& columns, uint32_t input = 0);
  // Of every input.
  Facet& AllColumns();
  Facet& Order(const google::protobuf::RepeatedPtrField<v1::SortKey>& order);
  Facet& Window(const v1::Window& window, uint32_t input = 0);
  // Over the columns of all inputs, one after another.
  Facet& Condition(const v1::Expression& condition);
  // Over the columns of the first input.
  Facet& Call(const v1::AggregateCall& call);

  std::string_view name() const { return name_; }
  const std::string& constants() const { return constants_; }
  std::span<const InputColumn> columns() const { return columns_; }
  bool has_all_columns() const { return has_all_columns_; }
  std::span<const v1::Expression* const> conditions() const { return conditions_; }
  std::span<const v1::AggregateCall* const> calls() const { return calls_; }
  bool depends_on_zone() const { return depends_on_zone_; }

 private:
  std::string_view name_;
  std::string constants_;
  std::vector<InputColumn> columns_;
  bool has_all_columns_ = false;
  std::vector<const v1::Expression*> conditions_;
  std::vector<const v1::AggregateCall*> calls_;
  bool depends_on_zone_ = false;
};

}  // namespace weir
