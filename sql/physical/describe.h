// Steps in words, for plans and for the names of operators.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/strings.h"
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

inline constexpr char kUntilClose[] = "until the window closes";

// Puts the members of a step into words, for its Describe. A clause is empty or ends in a space.
class Wording {
 public:
  explicit Wording(const ColumnTable& columns) : columns_(columns) {}

  const ColumnTable& table() const { return columns_; }
  std::string Name(ColumnId id) const { return columns_.name(id); }
  std::string Names(const ColumnIds& ids) const;
  std::string Text(const ExprPtr& expr) const;
  std::string Calls(const std::vector<AggregateCall>& calls) const;
  // Clauses.
  std::string By(const ColumnIds& keys) const;
  std::string Where(const Exprs& conditions) const;
  std::string Order(const std::vector<SortKey>& order) const;

 private:
  const ColumnTable& columns_;
};

std::string Clause(std::string_view keyword, const std::string& text);

template <typename Items, typename Show>
std::string ListOf(const Items& items, const Show& show, std::string_view separator = ", ") {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const auto& item : items) parts.push_back(show(item));
  return JoinText(parts, separator);
}

Description Describe(const Node& node, const ColumnTable& columns);
std::string DurationText(Millis duration);
// What a sink's rows wait for, in a job with this time between its checkpoints.
std::string DelayText(const SinkGuarantee& guarantee, Millis checkpoint_interval);

}  // namespace weir::sql
