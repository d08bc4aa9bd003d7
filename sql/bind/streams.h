// The streams of a C++ job as parts of a plan, and their conversions from and to tables.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "sql/bind/binder.h"

namespace weir::sql {

struct BoundStream {
  NodePtr node;
  NamedColumns record;
  // It may be one of `record`.
  std::optional<ColumnId> time;
};

// These take the nodes of abi::Node::Role in turn.
StatusOr<BoundStream> StreamOfQuery(const BoundQuery& query, const abi::Node& node, PlanContext& context);
StatusOr<BoundQuery> QueryOfStream(const BoundStream& stream, const abi::Node& node, ColumnTable& columns);
StatusOr<BoundStream> UnionOfStreams(std::span<const BoundStream> inputs, const Origin& origin, ColumnTable& columns);
// One stream for each of `outputs`, which are ROWs. For a sink, one without a record.
StatusOr<std::vector<BoundStream>> BindOperator(step::User user, std::span<const BoundStream> inputs,
                                                std::span<const Type> outputs, const Origin& origin,
                                                ColumnTable& columns);

}  // namespace weir::sql
