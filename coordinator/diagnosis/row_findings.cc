#include <algorithm>
#include <span>
#include <vector>

#include "common/base/strings.h"
#include "common/net/reports/row_fates.h"
#include "coordinator/diagnosis/finders.h"

namespace weir {
namespace {

// For how long after the last late or bad row they are still a trouble of a job that has not ended.
constexpr Millis kRecent = 30'000;

// Such as "dropped 3 late rows". Empty if there are none.
std::string DeedsOf(const v1::OperatorStatus& op, RowTrouble trouble) {
  std::vector<std::string> deeds;
  for (const RowFate& fate : FatesOf(op)) {
    if (fate.trouble == trouble && fate.count > 0) deeds.push_back(fate.AsDeed());
  }
  return JoinText(deeds, " and ");
}

std::string WayToRows(std::string_view path, std::string_view option) {
  return path.empty() ? fmt::format("set '{}' on the table to keep them", option)
                      : fmt::format("find them in '{}'", path);
}

void FindLateRows(int index, v1::JobStatus& status) {
  const v1::OperatorStatus& op = status.operators(index);
  if (op.late_rows() == 0) return;
  AddFinding(v1::Finding::LATE_ROWS, index,
             fmt::format("{} has {}, which came after the watermark had passed them: allow more delay in the table's "
                         "WATERMARK, or {}.",
                         op.name(), DeedsOf(op, RowTrouble::kLate), WayToRows(op.set_aside_path(), "late-rows.path")),
             status);
}

void FindBadRows(const v1::Operator& spec, int index, v1::JobStatus& status) {
  const v1::OperatorStatus& op = status.operators(index);
  if (op.bad_rows() == 0) return;
  std::string_view why = "on which an expression failed: correct the data or the expression, and";
  if (spec.has_source()) why = "which did not fit what the table declares: correct the data or the columns, and";
  if (spec.has_sink()) why = "which its table would refuse:";
  const std::string& path = spec.has_source() || spec.has_sink() ? spec.set_aside_path() : spec.dead_letter_path();
  AddFinding(v1::Finding::BAD_ROWS, index,
             fmt::format("{} has {}, {} {}, each with its reason.", op.name(), DeedsOf(op, RowTrouble::kBad), why,
                         WayToRows(path, "dead-letter.path")),
             status);
}

void FindMissingFields(int index, v1::JobStatus& status) {
  constexpr size_t kShown = 10;
  std::vector<const v1::OperatorMetrics::AbsentField*> fields;
  // Likely misspellings come first.
  for (const bool is_lone : {false, true}) {
    for (const auto& field : TallyOf(status, index).highest().absent().fields()) {
      if (field.had_chance() && field.nearest().empty() == is_lone) fields.push_back(&field);
    }
  }
  if (fields.empty()) return;
  std::vector<std::string> names;
  for (const auto* field : std::span(fields).first(std::min(kShown, fields.size()))) {
    const std::string& nearest = field->nearest();
    names.push_back(Quoted(field->path()) +
                    (nearest.empty() ? "" : fmt::format(" (did you mean {}?)", Quoted(nearest))));
  }
  if (fields.size() > kShown) names.push_back(fmt::format("{} more", fields.size() - kShown));
  const bool is_one = fields.size() == 1;
  AddFinding(v1::Finding::MISSING_FIELD, index,
             fmt::format("No record that {} has read has the {} {}, so {} always NULL: spell {} in the table as the "
                         "records do, with the same capitals.",
                         status.operators(index).name(), is_one ? "field" : "fields", JoinText(names, ", "),
                         is_one ? "it is" : "they are", is_one ? "it" : "them"),
             status);
}

}  // namespace

void FindRowTrouble(const v1::JobGraph& graph, Millis wall, v1::JobStatus& status) {
  const auto is_news = [&](Millis at) { return status.ended() || wall - at < kRecent; };
  for (int index = 0; index < graph.operators_size(); ++index) {
    if (is_news(TallyOf(status, index).late_at_ms())) FindLateRows(index, status);
    if (is_news(TallyOf(status, index).bad_at_ms())) FindBadRows(graph.operators(index), index, status);
    FindMissingFields(index, status);
  }
}

}  // namespace weir
