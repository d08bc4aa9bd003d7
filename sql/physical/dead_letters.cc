#include "sql/physical/dead_letters.h"

#include <algorithm>
#include <string>
#include <vector>

#include "common/base/options/option_list.h"
#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "common/connector/source.h"
#include "common/storage/file_system.h"
#include "proto/operators/traits.h"

namespace weir::sql {
namespace {

// Null unless it reads or writes one.
v1::Table* TableOf(v1::Operator& op) {
  if (op.has_source()) return op.mutable_source()->mutable_table();
  if (op.has_key_lookup_join()) return op.mutable_key_lookup_join()->mutable_right()->mutable_table();
  return op.has_sink() ? op.mutable_sink()->mutable_table() : nullptr;
}

std::string PathOf(const v1::Table* table) {
  if (table == nullptr) return "";
  const auto option = table->options().find(kDeadLetterPath);
  return option == table->options().end() ? "" : option->second;
}

void FallBack(std::string& path, const std::string& other) {
  if (path.empty()) path = other;
}

bool HasCall(const v1::Expression& expression) {
  return std::ranges::any_of(expression.nodes(), &v1::Expression::Node::has_call);
}

bool CanMeetBadRows(const v1::Operator& op) {
  const OperatorTraits traits = TraitsOf(op);
  const auto has_call = [](const auto* projections) { return std::ranges::any_of(*projections, HasCall); };
  return op.has_match() || op.normalize().marked() || (traits.filter != nullptr && HasCall(*traits.filter)) ||
         (traits.join != nullptr && HasCall(traits.join->residual())) ||
         std::ranges::any_of(traits.output.projections, has_call);
}

// Its own option would override that, but another table's does not.
bool IgnoresParseErrors(const v1::Table& table) {
  return std::ranges::any_of(table.options(), [](const auto& option) {
    return option.first.ends_with(".ignore-parse-errors") && ParseSwitch(option.second).value_or(false);
  });
}

// Gives whether the table's operator has a use for the path.
StatusOr<bool> Offer(const std::string& path, bool is_written, v1::Table& table) {
  const Connector* connector = ConnectorOf(table);
  if (connector == nullptr || connector->is_internal || (!is_written && IgnoresParseErrors(table))) return !is_written;
  (*table.mutable_options())[kDeadLetterPath] = path;
  WEIR_ASSIGN_OR_RETURN(const TableSpec spec, TableFromProto(table));
  if (!is_written) {
    WEIR_RETURN_IF_ERROR(MakeSource(spec).status());
    return true;
  }
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Sink> sink, MakeSink(spec));
  return sink->sets_rows_aside();
}

Status Assign(const std::string& path, v1::Operator& op) {
  bool has_use = CanMeetBadRows(op);
  if (v1::Table* table = TableOf(op)) {
    const StatusOr<bool> offered = Offer(path, op.has_sink(), *table);
    if (!offered.ok()) return Annotate(offered.status(), fmt::format("table '{}'", table->name()));
    has_use = *offered;
  }
  if (has_use) *(op.has_source() || op.has_sink() ? op.mutable_set_aside_path() : op.mutable_dead_letter_path()) = path;
  return OkStatus();
}

}  // namespace

Status AssignDeadLetterPaths(const Options& options, v1::JobGraph& graph) {
  const int count = graph.operators_size();
  // For each operator, the first among the tables that its rows come from, and among those that they go to.
  std::vector<std::string> before(count);
  std::vector<std::string> after(count);
  for (int index = 0; index < count; ++index) {
    v1::Operator& op = *graph.mutable_operators(index);
    for (const v1::Edge& edge : op.inputs()) FallBack(before[index], before[edge.from()]);
    FallBack(op.has_sink() ? after[index] : before[index], PathOf(TableOf(op)));
  }
  for (int index = count; index-- > 0;) {
    if (after[index].empty()) continue;
    for (const v1::Edge& edge : graph.operators(index).inputs()) after[edge.from()] = after[index];
  }
  const std::string of_job = AbsolutePath(options.Text(opt::kDeadLetters));
  for (int index = 0; index < count; ++index) {
    v1::Operator& op = *graph.mutable_operators(index);
    std::string path = PathOf(TableOf(op));
    for (const std::string& other : {after[index], before[index], of_job}) FallBack(path, other);
    if (path.empty()) continue;
    WEIR_RETURN_IF_ERROR(Assign(path, op));
    // A group that is set aside leaves the top, and one from below must take its place.
    if (op.rank().only_rises() && !graph.operators(static_cast<int>(op.inputs(0).from())).dead_letter_path().empty())
      op.mutable_rank()->clear_only_rises();
  }
  return OkStatus();
}

}  // namespace weir::sql
