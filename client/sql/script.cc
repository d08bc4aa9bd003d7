#include "client/sql/script.h"

#include <set>
#include <utility>
#include <variant>

#include "client/sql/bind/binder.h"
#include "client/sql/catalog/table_edits.h"
#include "client/sql/optimize/optimizer.h"
#include "client/sql/parse/parser.h"
#include "client/sql/physical/job_builder.h"
#include "client/sql/physical/specs.h"
#include "client/sql/show.h"
#include "common/base/option_list.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/storage/file_system.h"

namespace weir {
namespace sql {
namespace {

// Plans one statement after another, each under the catalog and the options that those before it left.
class ScriptPlanner {
 public:
  ScriptPlanner(const ErrorRenderer& renderer, const Options& options)
      : renderer_(renderer), initial_options_(options), options_(options) {}

  Status Plan(const ast::Statement& statement) {
    statement_ = &statement;
    context_ = {.options = options_, .current_database = catalog_.current_database()};
    WEIR_ASSIGN_OR_RETURN(context_.evaluation.zone, TimeZone::Load(options_.Text(opt::kLocalTimeZone)));
    WEIR_RETURN_IF_ERROR(std::visit([&](const auto& node) { return Run(node); }, statement.node));
    for (const Warning& warning : context_.warnings) {
      std::string text = renderer_.Render(warning);
      if (warned_.insert(text).second) script_.warnings.push_back(std::move(text));
    }
    return OkStatus();
  }

  Script Finish() { return std::move(script_); }

 private:
  Status Run(const ast::QueryPtr& query) {
    WEIR_ASSIGN_OR_RETURN(const BoundQuery bound,
                          Binder(catalog_, context_).BindQuery(*query, nullptr, Binder::Level::kStatement));
    step::Write write{.columns = IdsOf(bound.columns)};
    std::vector<Field> fields;
    for (const NamedColumn& column : bound.columns) {
      write.names.push_back(column.name);
      fields.push_back({column.name, column.type});
    }
    return AddJob({MakeNode(std::move(write), {bound.node}, {query->span})}, Type::Row(std::move(fields)));
  }

  Status Run(const ast::Inserts& set) {
    Binder binder(catalog_, context_);
    Nodes roots;
    for (const ast::Insert& insert : set.inserts) {
      WEIR_ASSIGN_OR_RETURN(roots.emplace_back(), binder.BindInsert(insert));
    }
    return roots.empty() ? OkStatus() : AddJob(roots, std::nullopt);
  }

  Status Run(const ast::CreateTable& create) {
    const bool exists = catalog_.Has(create.name, create.temporary);
    if (exists && create.if_not_exists) return OkStatus();
    if (!exists && create.must_exist) return catalog_.Get(create.name, catalog_.current_database()).status();
    WEIR_ASSIGN_OR_RETURN(TableDefinition table, DefineTable(create, catalog_));
    ast::Insert insert{.table = {create.name}, .query = create.query};
    if (create.query) {
      WEIR_ASSIGN_OR_RETURN(const BoundQuery query, Binder(catalog_, context_).BindQuery(*create.query, nullptr));
      std::vector<Field> fields;
      for (const NamedColumn& column : query.columns) {
        fields.push_back({column.name, column.type});
        insert.columns.push_back({column.name, create.query->span});
      }
      WEIR_RETURN_IF_ERROR(AddQueryColumns(create, fields, table));
    } else {
      // Inferring columns may read from S3.
      FileSystem::Configure(options_);
      WEIR_RETURN_IF_ERROR(InferColumns(create.name, table));
    }
    const Catalog before = statement_->explain ? catalog_ : Catalog();
    WEIR_RETURN_IF_ERROR(PutTable(create.name, create.temporary, std::move(table), create.replace));
    if (create.query) WEIR_RETURN_IF_ERROR(Run(ast::Inserts{{std::move(insert)}}));
    if (statement_->explain) catalog_ = before;
    return OkStatus();
  }

  Status Run(const ast::CreateView& create) {
    bool temporary = create.temporary;
    if (create.must_exist) {
      WEIR_ASSIGN_OR_RETURN(const CatalogEntry* const entry, catalog_.Get(create.name, catalog_.current_database()));
      temporary = entry->temporary;
    }
    if (create.if_not_exists && catalog_.Has(create.name, temporary)) return OkStatus();
    ViewDefinition view{create.columns, create.query, create.query_text, catalog_.current_database()};
    WEIR_RETURN_IF_ERROR(Binder(catalog_, context_).BindView(view).status());
    return catalog_.Put(create.name, {.temporary = temporary, .definition = std::move(view)}, create.replace);
  }

  Status Run(const ast::Alter& alter) {
    const StatusOr<const CatalogEntry*> found = catalog_.Get(alter.name, catalog_.current_database());
    if (!found.ok()) return alter.if_exists ? OkStatus() : found.status();
    CatalogEntry entry = **found;
    if ((entry.view() != nullptr) != (alter.kind == ast::ObjectKind::kView)) {
      return SqlError(alter.name.span(),
                      fmt::format("{} is a {}", Quoted(entry.name), entry.view() != nullptr ? "view" : "table"));
    }
    if (alter.action == ast::Alter::Action::kRename) {
      const ast::Drop drop{.kind = alter.kind, .name = alter.name, .temporary = entry.temporary};
      ast::Path name = alter.new_name;
      if (name.parts.size() == 1) name.parts.insert(name.parts.begin(), {entry.database, name.span()});
      WEIR_RETURN_IF_ERROR(catalog_.Put(name, std::move(entry), /*replace=*/false));
      return catalog_.Drop(drop);
    }
    TableDefinition table = *entry.table();
    WEIR_RETURN_IF_ERROR(AlterTable(alter, table));
    return PutTable(alter.name, entry.temporary, std::move(table), /*replace=*/true);
  }

  Status Run(const ast::CreateDatabase& create) { return catalog_.CreateDatabase(create); }
  Status Run(const ast::Drop& drop) { return catalog_.Drop(drop); }
  Status Run(const ast::Use& use) { return catalog_.Use(use); }

  Status Run(const ast::Show& show) {
    Binder binder(catalog_, context_);
    WEIR_ASSIGN_OR_RETURN(ScriptStep step, Show(show, catalog_, binder));
    return AddStep(std::move(step));
  }

  Status Run(const ast::SetOption& set) {
    if (!set.key && !set.reset) {
      std::vector<std::vector<std::string>> rows;
      for (const auto& [key, value] : options_.values()) rows.push_back({key, ShownValue(key, value)});
      return AddStep(TextRows({"key", "value"}, rows));
    }
    if (!set.key) {
      options_ = initial_options_;
    } else if (set.reset) {
      options_.Reset(set.key->text);
      for (const auto& [key, value] : initial_options_.values()) {
        if (!options_.values().contains(key)) WEIR_RETURN_IF_ERROR(options_.Set(key, value).status());
      }
    } else if (const StatusOr<std::string> notice = options_.Set(set.key->text, set.value.text);
               absl::IsNotFound(notice.status())) {
      context_.warnings.push_back({set.key->span, fmt::format("warning: {}", Message(notice.status()))});
    } else {
      WEIR_RETURN_IF_ERROR(At(set.value.span, notice.status()));
      if (!notice->empty()) context_.warnings.push_back({set.key->span, *notice});
    }
    return OkStatus();
  }

  Status PutTable(const ast::Path& name, bool temporary, TableDefinition table, bool replace) {
    WEIR_RETURN_IF_ERROR(CheckTable(name, table));
    WEIR_RETURN_IF_ERROR(Binder(catalog_, context_).DescribeTable(table).status());
    return catalog_.Put(name, {.temporary = temporary, .definition = std::move(table)}, replace);
  }

  Status AddJob(const Nodes& bound, std::optional<Type> result_type) {
    WEIR_ASSIGN_OR_RETURN(const Nodes roots, Optimize(bound, context_));
    WEIR_ASSIGN_OR_RETURN(PlannedJob job, BuildJob(roots, context_));
    ScriptStep step = statement_->explain ? TextRows({"result"}, {{job.explanation}})
                                          : ScriptStep{.job = std::move(job.graph),
                                                       .result_type = std::move(result_type),
                                                       .updating = roots[0]->traits.updating};
    step.explanation = std::move(job.explanation);
    return AddStep(std::move(step));
  }

  Status AddStep(ScriptStep step) {
    step.options = options_;
    script_.steps.push_back(std::move(step));
    return OkStatus();
  }

  const ErrorRenderer& renderer_;
  const Options& initial_options_;
  Options options_;
  Catalog catalog_;
  const ast::Statement* statement_ = nullptr;
  PlanContext context_;
  Script script_;
  std::set<std::string> warned_;
};

}  // namespace
}  // namespace sql

StatusOr<Script> PlanScript(std::string_view text, std::string_view file_name, const Options& options) {
  using namespace sql;
  const ErrorRenderer renderer(text, file_name);
  const StatusOr<std::vector<ast::Statement>> statements = ParseScript(text);
  if (!statements.ok()) return renderer.Render(statements.status());
  ScriptPlanner planner(renderer, options);
  for (const ast::Statement& statement : *statements) {
    if (const Status planned = planner.Plan(statement); !planned.ok())
      return renderer.Render(At(statement.span, planned));
  }
  return planner.Finish();
}

}  // namespace weir
