#include "sql/script.h"

#include "sql/parse/parser.h"
#include "sql/script_planner.h"

namespace weir {

StatusOr<Script> PlanScript(std::string_view text, std::string_view file_name, const Options& options,
                            const PrecedentFinder& find_precedent) {
  using namespace sql;
  const ErrorRenderer renderer(text, file_name);
  const StatusOr<std::vector<ast::Statement>> statements = ParseScript(text);
  if (!statements.ok()) return renderer.Render(statements.status());
  ScriptPlanner planner(renderer, options, ScriptPlanner::Jobs::kMany, find_precedent);
  for (const ast::Statement& statement : *statements) {
    if (const Status planned = planner.Plan(statement); !planned.ok())
      return renderer.Render(At(statement.span, planned));
  }
  return planner.Finish();
}

}  // namespace weir
