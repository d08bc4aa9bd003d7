// Steps in words, for plans and for the names of operators.
#pragma once

#include <string>

#include "common/connector/sink.h"
#include "sql/logical/plan.h"

namespace weir::sql {

struct Description {
  // Such as "WindowAggregate".
  std::string kind;
  // The table, or the keys and the window. It is part of the operator's name.
  std::string subject;
  std::string details;
  // What it keeps. Empty if nothing.
  std::string state;
  // What frees that, unless its traits say that only a time to live does.
  std::string bound;
};

Description Describe(const Node& node, const ColumnTable& columns);
std::string NamesOf(const ColumnIds& ids, const ColumnTable& columns);
std::string DurationText(Millis duration);
// What a sink's rows wait for, in a job with this time between its checkpoints.
std::string DelayText(const SinkGuarantee& guarantee, Millis checkpoint_interval);

}  // namespace weir::sql
