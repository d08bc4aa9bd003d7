#include "sql/physical/describe.h"

#include <array>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/strings.h"
#include "weir/v1/data.pb.h"

namespace weir::sql {

std::string Clause(std::string_view keyword, const std::string& text) {
  return text.empty() ? "" : fmt::format("{} {} ", keyword, text);
}

std::string Wording::Names(const ColumnIds& ids) const {
  return ListOf(ids, [&](ColumnId id) { return Name(id); });
}

std::string Wording::Text(const ExprPtr& expr) const { return ExprToString(*expr, columns_.fields()); }

std::string Wording::By(const ColumnIds& keys) const { return Clause("by", Names(keys)); }

std::string Wording::Where(const Exprs& conditions) const {
  return Clause("where", ListOf(conditions, [&](const ExprPtr& condition) { return Text(condition); }, " AND "));
}

std::string Wording::Order(const std::vector<SortKey>& order) const {
  return Clause("order", ListOf(order, [&](const SortKey& key) {
                  return columns_.name(key.column) + (key.descending ? " DESC" : "");
                }));
}

std::string Wording::Calls(const std::vector<AggregateCall>& calls) const {
  return ListOf(calls, [&](const AggregateCall& call) {
    return fmt::format("{}({}{}){}", call.user != nullptr ? call.user->name() : call.function,
                       call.distinct ? "DISTINCT " : "", Names(call.arguments),
                       call.filter ? " FILTER (" + columns_.name(*call.filter) + ")" : "");
  });
}

Description Describe(const Node& node, const ColumnTable& columns) {
  Description text = std::visit([&](const auto& step) { return step.Describe(node, Wording(columns)); }, node.step);
  for (std::string* part : {&text.subject, &text.details}) *part = std::string(TrimSpace(*part));
  return text;
}

std::string DurationText(Millis duration) {
  constexpr std::array<std::pair<Millis, std::string_view>, 4> kUnits = {
      {{86'400'000, "d"}, {3'600'000, "h"}, {60'000, "min"}, {1000, "s"}}};
  for (const auto& [length, unit] : kUnits) {
    if (duration != 0 && duration % length == 0) return fmt::format("{} {}", duration / length, unit);
  }
  return fmt::format("{} ms", duration);
}

std::string DelayText(const SinkGuarantee& guarantee, Millis checkpoint_interval) {
  std::vector<std::string> waits;
  if (!guarantee.other_wait.empty()) waits.push_back(guarantee.other_wait);
  if (guarantee.waits_for_checkpoint) {
    waits.push_back(checkpoint_interval == 0 ? "until the job ends, as it takes no checkpoint before"
                                             : "until the next checkpoint, every " + DurationText(checkpoint_interval));
  }
  return waits.empty() ? "none" : JoinText(waits, ", then ");
}

}  // namespace weir::sql
