#include "sql/session.h"

#include <algorithm>

#include "common/base/strings.h"
#include "sql/parse/parser.h"
#include "sql/script_planner.h"

namespace weir {
namespace {

// Common ones, beside the reserved words.
constexpr std::string_view kOtherKeywords =
    "ALTER ARRAY BEGIN BIGINT BOOLEAN BYTES CAST CUMULATE DATABASE DATABASES DATE DAY DECIMAL DESC DESCRIBE DESCRIPTOR "
    "DOUBLE DROP ENFORCED EXECUTE EXPLAIN FLOAT FUNCTION FUNCTIONS HOP HOUR INT INTERVAL KEY MAP METADATA MINUTE "
    "PARTITIONED PRIMARY RESET ROW SECOND SESSION SET SHOW STATEMENT STRING SYSTEM_TIME TABLES TEMPORARY TIME "
    "TIMESTAMP TIMESTAMP_LTZ TUMBLE UNNEST USE VARCHAR VIEW VIEWS WATERMARK";

class PlanningSession final : public SqlSession {
 public:
  PlanningSession(const Options& options, sql::Variables variables, PrecedentFinder find_precedent)
      : variables_(std::move(variables)),
        planner_(options, sql::ScriptPlanner::Jobs::kMany, std::move(find_precedent)) {}

  Status Execute(std::string_view text, const std::string& file_name, const std::function<bool(Script)>& run) override {
    if (!file_name.empty()) {
      file_name_ = file_name;
      next_line_ = 1;
    }
    const StatusOr<std::vector<sql::ast::Statement>> statements =
        sql::ParseScript(sql::SourceText::OfFile(file_name_, text, next_line_), variables_);
    if (!statements.ok()) return sql::RenderError(statements.status(), file_name_);
    next_line_ += std::ranges::count(text, '\n') + (text.ends_with('\n') ? 0 : 1);
    for (size_t index = 0; index < statements->size(); ++index) {
      const sql::ast::Statement& statement = (*statements)[index];
      sql::Catalog before = planner_.catalog();
      if (const Status planned = planner_.Plan(statement, sql::ShownStatement(*statements, index)); !planned.ok()) {
        planner_.catalog() = std::move(before);
        return sql::RenderError(sql::At(statement.span, planned), file_name_);
      }
      WEIR_ASSIGN_OR_RETURN(Script script, planner_.Finish());
      if (!run(std::move(script))) break;
    }
    return OkStatus();
  }

  std::vector<std::string> Vocabulary() override {
    const sql::Catalog& catalog = planner_.catalog();
    std::vector<std::string> words = catalog.functions().NamesWithBuiltIns();
    words.insert(words.end(), sql::ReservedWords().begin(), sql::ReservedWords().end());
    for (const std::string_view keyword : SplitText(kOtherKeywords, ' ')) words.emplace_back(keyword);
    for (const sql::CatalogEntry* entry : catalog.Entries(catalog.current_database())) {
      words.push_back(entry->name);
      if (entry->table() == nullptr) continue;
      for (const sql::ast::ColumnDefinition& column : entry->table()->schema.columns) words.push_back(column.name.text);
    }
    return words;
  }

 private:
  // Where the next text stands, unless it names a file.
  std::string file_name_ = "<input>";
  uint32_t next_line_ = 1;
  const sql::Variables variables_;
  sql::ScriptPlanner planner_;
};

}  // namespace

std::unique_ptr<SqlSession> SqlSession::Make(const Options& options, sql::Variables variables,
                                             PrecedentFinder find_precedent) {
  return std::make_unique<PlanningSession>(options, std::move(variables), std::move(find_precedent));
}

}  // namespace weir
