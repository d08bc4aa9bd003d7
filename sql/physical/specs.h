// From steps, which name columns by id, to operators, which name them by position.
#pragma once

#include <cstdint>
#include <map>

#include "sql/logical/plan.h"
#include "weir/v1/job_graph.pb.h"

namespace weir::sql {

// The columns of a row, in order.
class RowLayout {
 public:
  explicit RowLayout(const ColumnIds& ids);

  uint32_t Position(ColumnId id) const { return positions_.at(id); }
  void Write(const ColumnIds& ids, google::protobuf::RepeatedField<uint32_t>* out) const;
  void Write(const ExprPtr& expr, v1::Expression* out) const;
  void Write(const Window& window, v1::Window& out) const;

 private:
  std::map<ColumnId, uint32_t> positions_;
};

// What a step's ToSpec works with.
struct SpecWriter {
  void Write(const AggregateCall& call, v1::AggregateCall& out) const;
  void Write(const std::vector<SortKey>& order, google::protobuf::RepeatedPtrField<v1::SortKey>& out) const;

  const Node& node;
  const ColumnTable& columns;
  // The first input, or the output of a step that has none.
  const RowLayout input;
};

// The enumerations of steps have the numbers of their counterparts in messages.
template <typename Proto, typename Enum>
Proto SameNumber(Enum value) {
  return static_cast<Proto>(value);
}

Type RowTypeOf(const ColumnIds& ids, const ColumnTable& columns);

// Fills in what the node's operator computes.
void WriteSpec(const Node& node, const ColumnTable& columns, v1::Operator& op);

}  // namespace weir::sql
