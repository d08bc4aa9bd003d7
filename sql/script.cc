#include "sql/script.h"

#include "sql/parse/parser.h"
#include "sql/script_planner.h"

namespace weir {

StatusOr<Script> PlanScript(std::string_view text, std::string_view file_name, const Options& options,
                            const PrecedentFinder& find_precedent) {
  using namespace sql;
  const StatusOr<std::vector<ast::Statement>> statements =
      ParseScript(SourceText::OfFile(std::string(file_name), text));
  if (!statements.ok()) return RenderError(statements.status(), file_name);
  ScriptPlanner planner(options, ScriptPlanner::Jobs::kMany, find_precedent);
  for (const ast::Statement& statement : *statements) {
    const Status planned = planner.Plan(statement);
    if (!planned.ok()) return RenderError(At(statement.span, planned), file_name);
  }
  return planner.Finish();
}

}  // namespace weir
