#include "sql/script.h"

#include "sql/script_planner.h"

namespace weir {

StatusOr<Script> PlanScript(std::string_view text, std::string_view file_name, const Options& options,
                            const PrecedentFinder& find_precedent, const ScriptSetting& setting) {
  sql::ScriptPlanner planner(options, sql::ScriptPlanner::Jobs::kMany, find_precedent);
  planner.catalog().set_substitutes(setting.substitutes);
  for (const ScriptFile& file : setting.init_files)
    WEIR_RETURN_IF_ERROR(planner.PlanFile(file.name, file.text, setting.variables));
  WEIR_RETURN_IF_ERROR(planner.PlanFile(file_name, text, setting.variables));
  return planner.Finish();
}

}  // namespace weir
