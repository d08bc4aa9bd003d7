#include "sql/script_planner.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "common/base/options/option_list.h"
#include "common/base/options/written_options.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/plugin/library.h"
#include "sql/bind/constraints.h"
#include "sql/catalog/table_edits.h"
#include "sql/optimize/optimizer.h"
#include "sql/parse/parser.h"
#include "sql/physical/job_builder.h"
#include "sql/show.h"

namespace weir::sql {
namespace {

// Whether what a name has meant so far may no longer hold after it.
bool ChangesNames(const ast::Statement& statement) {
  return std::visit(
      []<typename T>(const T& node) {
        if constexpr (requires { node.replace; }) return node.replace;
        return std::is_same_v<T, ast::Drop> || std::is_same_v<T, ast::Alter> || std::is_same_v<T, ast::Use>;
      },
      statement.node);
}

// Whether later statements can depend on it.
bool Defines(const ast::Statement& statement) {
  return !statement.explain && !std::holds_alternative<ast::QueryPtr>(statement.node) &&
         !std::holds_alternative<ast::Inserts>(statement.node) && !std::holds_alternative<ast::Show>(statement.node);
}

// A job does not wait for the end of a table that it looks up.
bool ReadsEndlessly(const NodePtr& node) {
  const auto* scan = node->As<step::Scan>();
  return scan != nullptr && !scan->bounded && scan->lookup == step::Scan::Lookup::kNone;
}

}  // namespace

Status ScriptPlanner::Refresh() {
  if (jobs_ == Jobs::kMany) {
    binder_.reset();
    roots_.clear();
    result_type_.reset();
    context_ = {};
  }
  context_.options = options_;
  if (find_precedent_) WEIR_RETURN_IF_ERROR(FollowPrecedent());
  context_.current_database = catalog_.current_database();
  context_.functions = &catalog_.functions();
  WEIR_ASSIGN_OR_RETURN(context_.evaluation.zone, TimeZone::Load(context_.options.Text(opt::kLocalTimeZone)));
  context_.evaluation.wraps = context_.options.Text(opt::kOverflow) == "wrap";
  if (!binder_) binder_.emplace(catalog_, context_);
  return OkStatus();
}

Status ScriptPlanner::FollowPrecedent() {
  Precedent precedent = find_precedent_(script_.steps.size(), options_);
  context_.unordered_tables = std::move(precedent.unordered_tables);
  context_.updates_results = precedent.updates_results;
  Options& options = context_.options;
  if (precedent.keeps_distinct_whole) options.Reset(opt::kSplitDistinct.key);
  if (precedent.time_zone.empty() || options.Text(opt::kLocalTimeZone) != opt::kLocalTimeZone.default_value)
    return OkStatus();
  return options.Set(opt::kLocalTimeZone.key, precedent.time_zone).status();
}

Status ScriptPlanner::Plan(const ast::Statement& statement, std::string_view shown) {
  explaining_ = statement.explain;
  if (explaining_ && jobs_ == Jobs::kOne)
    return NotSupported(statement.span, "EXPLAIN in a C++ job", "use `weir explain`");
  WEIR_RETURN_IF_ERROR(Refresh());
  const size_t steps = script_.steps.size();
  WEIR_RETURN_IF_ERROR(std::visit([&](const auto& node) { return Run(node); }, statement.node));
  if (script_.steps.size() > steps && HasJob(script_.steps.back()))
    script_.steps.back().job->set_script(job_text_.With(shown));
  if (Defines(statement)) job_text_.AddDefinition(shown);
  // Within one job, all uses of a table share its reader.
  if (ChangesNames(statement)) binder_.reset();
  TakeWarnings();
  return OkStatus();
}

Status ScriptPlanner::PlanFile(std::string_view name, std::string_view text, const Variables& variables) {
  const StatusOr<std::vector<ast::Statement>> statements =
      ParseScript(SourceText::OfFile(std::string(name), text), variables);
  if (!statements.ok()) return RenderError(statements.status(), name);
  for (size_t index = 0; index < statements->size(); ++index) {
    const ast::Statement& statement = (*statements)[index];
    const Status planned = Plan(statement, ShownStatement(*statements, index));
    if (!planned.ok()) return RenderError(At(statement.span, planned), name);
  }
  return OkStatus();
}

StatusOr<Script> ScriptPlanner::Finish() {
  if (jobs_ == Jobs::kOne) {
    if (roots_.empty())
      return InvalidArgument(
          "the job has no output; end a stream with Print, WriteTo or AddSink. A library of functions is used through "
          "CREATE FUNCTION");
    WEIR_RETURN_IF_ERROR(Refresh());
    WEIR_RETURN_IF_ERROR(AddJob(/*only_explain=*/false));
    TakeWarnings();
  }
  return std::exchange(script_, {});
}

void ScriptPlanner::TakeWarnings() {
  for (const Warning& warning : std::exchange(context_.warnings, {})) {
    std::string text = RenderWarning(warning);
    if (warned_.insert(text).second) script_.warnings.push_back(std::move(text));
  }
}

Status ScriptPlanner::Run(const ast::QueryPtr& query) {
  if (result_type_)
    return SqlError(query->span, "a job has only one result to print", "give the others a label: Print(\"label\")");
  WEIR_ASSIGN_OR_RETURN(BoundQuery bound, binder_->BindQuery(*query, nullptr, Binder::Level::kStatement));
  WEIR_ASSIGN_OR_RETURN(bound, At(query->span, ConstrainResult(std::move(bound), context_)));
  step::Write write{.columns = IdsOf(bound.columns)};
  std::vector<Field> fields;
  for (const NamedColumn& column : bound.columns) {
    write.names.push_back(column.name);
    fields.push_back({column.name, column.type});
  }
  roots_.insert(roots_.begin(), MakeNode(std::move(write), {bound.node}, {query->span}));
  result_type_ = Type::Row(std::move(fields));
  return jobs_ == Jobs::kMany ? AddJob(explaining_) : OkStatus();
}

Status ScriptPlanner::Run(const ast::Inserts& set) {
  for (const ast::Insert& insert : set.inserts) {
    WEIR_ASSIGN_OR_RETURN(roots_.emplace_back(), binder_->BindInsert(insert));
  }
  return jobs_ == Jobs::kMany && !roots_.empty() ? AddJob(explaining_) : OkStatus();
}

Status ScriptPlanner::Run(const ast::CreateTable& create) {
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
    WEIR_RETURN_IF_ERROR(InferColumns(create.name, table, catalog_, options_));
  }
  const Catalog before = explaining_ ? catalog_ : Catalog();
  WEIR_RETURN_IF_ERROR(PutTable(create.name, create.temporary, std::move(table), create.replace));
  if (create.query) WEIR_RETURN_IF_ERROR(Run(ast::Inserts{{std::move(insert)}}));
  if (explaining_) catalog_ = before;
  return OkStatus();
}

Status ScriptPlanner::Run(const ast::CreateView& create) {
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

Status ScriptPlanner::Run(const ast::Alter& alter) {
  // Nothing reads the properties of a database.
  if (alter.kind == ast::ObjectKind::kDatabase)
    return alter.if_exists ? OkStatus() : catalog_.ResolveDatabase(alter.name).status();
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

Status ScriptPlanner::Run(const ast::Show& show) {
  Binder binder(catalog_, context_);
  WEIR_ASSIGN_OR_RETURN(ScriptStep step, Show(show, catalog_, binder));
  return AddStep(std::move(step));
}

Status ScriptPlanner::Run(const ast::SetOption& set) {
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
  } else if (const StatusOr<std::string> notice = SetAsWritten(options_, set.key->text, set.value.text);
             absl::IsNotFound(notice.status())) {
    context_.warnings.push_back({set.key->span, fmt::format("warning: {}", Message(notice.status()))});
  } else {
    WEIR_RETURN_IF_ERROR(At(set.value.span, notice.status()));
    if (!notice->empty()) context_.warnings.push_back({set.key->span, *notice});
  }
  return OkStatus();
}

Status ScriptPlanner::PutTable(const ast::Path& name, bool temporary, TableDefinition table, bool replace) {
  WEIR_RETURN_IF_ERROR(CheckTable(name, table));
  WEIR_RETURN_IF_ERROR(Binder(catalog_, context_).DescribeTable(table).status());
  return catalog_.Put(name, {.temporary = temporary, .definition = std::move(table)}, replace);
}

Status ScriptPlanner::AddJob(bool only_explain) {
  WEIR_ASSIGN_OR_RETURN(const Nodes roots, Optimize(std::exchange(roots_, {}), context_));
  WEIR_ASSIGN_OR_RETURN(PlannedJob job, BuildJob(roots, context_));
  for (const auto& library : catalog_.functions().libraries()) *job.graph.add_libraries() = library->description();
  if (const std::string zone = context_.options.Text(opt::kLocalTimeZone); zone != options_.Text(opt::kLocalTimeZone)) {
    script_.warnings.push_back(fmt::format("the job keeps the time zone of its state, {}, unless {} names another",
                                           zone, opt::kLocalTimeZone.key));
  }
  if (options_.Switch(opt::kSplitDistinct) && !context_.options.Switch(opt::kSplitDistinct)) {
    script_.warnings.push_back(
        fmt::format("{} has no effect, as the state that the job takes over was not split", opt::kSplitDistinct.key));
  }
  ScriptStep step{std::move(job.graph), std::exchange(result_type_, std::nullopt), roots[0]->traits.updating};
  step.endless = std::ranges::any_of(InputsFirst(roots), ReadsEndlessly);
  if (only_explain) step = TextRows({"result"}, {{job.explanation}});
  step.explanation = std::move(job.explanation);
  return AddStep(std::move(step));
}

Status ScriptPlanner::AddStep(ScriptStep step) {
  step.options = context_.options;
  script_.steps.push_back(std::move(step));
  return OkStatus();
}

}  // namespace weir::sql
