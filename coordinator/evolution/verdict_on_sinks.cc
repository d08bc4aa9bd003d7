#include <algorithm>

#include "common/base/strings.h"
#include "common/checkpoint/stored_types.h"
#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "coordinator/evolution/verdict.h"

namespace weir {
namespace {

// The names of the table's columns that both jobs write, by what has become of them.
struct ColumnChanges {
  // The retraction of an earlier row has another value than was written.
  std::vector<std::string> changed;
  // Those of them that come from an aggregate which starts empty.
  std::vector<std::string> restarted;
};

ColumnChanges CompareColumns(const OperatorChange& change, const Terms& past) {
  const Type before = TypeOrNull(change.before.sink().table().row_type());
  const Type after = TypeOrNull(change.after.sink().table().row_type());
  const Terms& written = change.was.inputs[0];
  ColumnChanges columns;
  for (size_t column = 0; column < std::min(after.fields().size(), past.size()); ++column) {
    const std::string& name = after.fields()[column].name;
    const std::optional<size_t> old = before.FindField(name);
    if (!old || *old >= written.size() || written[*old]->meaning == past[column]->meaning) continue;
    columns.changed.push_back(name);
    if (past[column]->meaning != change.is.inputs[0][column]->meaning && !past[column]->is_outdated)
      columns.restarted.push_back(name);
  }
  return columns;
}

std::string List(std::vector<std::string> names) {
  for (std::string& name : names) name = Quoted(name);
  return JoinText(names, ", ");
}

// For a sink that already drops unknown retractions, and knows its rows by their bytes.
bool KnowsItsRows(const OperatorChange& change, const Terms& past) {
  return MeaningOf(change.was.inputs[0]) == MeaningOf(past) &&
         KeepsEncoding(TypeOrNull(change.before.output_type()), TypeOrNull(change.after.output_type()));
}

}  // namespace

bool KeepsRows(const v1::SinkSpec& sink) {
  const Connector* connector = ConnectorOf(sink.table());
  return connector == nullptr || connector->keeps_rows;
}

bool NeedsExactRetractions(const v1::Operator& op) {
  if (!op.has_sink() || !KeepsRows(op.sink()) || op.inputs_size() != 1 || !op.inputs(0).updating()) return false;
  const StatusOr<TableSpec> table = TableFromProto(op.sink().table());
  if (!table.ok()) return false;
  // The coordinator does not know the connectors of users.
  const StatusOr<std::unique_ptr<Sink>> made = MakeSink(*table);
  return !made.ok() || (*made)->change_mode() == ChangeMode::kRetract;
}

void JudgeSink(const OperatorChange& change, const Terms& past, Verdict& verdict) {
  const v1::SinkSpec& sink = change.after.sink();
  const bool was_guarded = change.before.sink().drops_unknown_retractions();
  const bool is_exact = NeedsExactRetractions(change.after);
  if (was_guarded && !(is_exact && KnowsItsRows(change, past))) verdict.migration.set_forgets_written_rows(true);
  if (KeepsRows(sink) && change.was.origin != change.is.origin && change.before.inputs(0).updating()) {
    verdict.Warn("Its rows come from elsewhere, so those written so far are no longer kept up to date.");
    verdict.retracts_unknown_rows |= change.takes_retractions;
    return;
  }
  if (!change.takes_retractions) return;

  const ColumnChanges columns = CompareColumns(change, past);
  const auto& key = sink.table().primary_key();
  if (!columns.restarted.empty()) {
    verdict.Warn(fmt::format("The values of {} start over.", List(columns.restarted)));
  } else if (!columns.changed.empty()) {
    verdict.notes.push_back(fmt::format("Rows written so far keep their values of {}.", List(columns.changed)));
  }
  if (is_exact) {
    verdict.retracts_unknown_rows |= !columns.changed.empty();
    if (verdict.migration.forgets_written_rows() || (verdict.retracts_unknown_rows && !was_guarded))
      verdict.Warn("It cannot tell which rows it has written, so those are no longer retracted.");
  } else if (KeepsRows(sink) && (!std::ranges::equal(key, change.before.sink().table().primary_key()) ||
                                 std::ranges::find_first_of(key, columns.changed) != key.end())) {
    verdict.Warn("Its key changed, so the rows written so far are no longer updated or deleted.");
  }
}

}  // namespace weir
