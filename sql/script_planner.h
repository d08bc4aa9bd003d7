// Plans one statement after another, each under the catalog and the options that those before it left.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "sql/bind/binder.h"
#include "sql/job_text.h"
#include "sql/script.h"

namespace weir::sql {

// For one thread at a time. It shares nothing with other planners, and changes nothing in the process but by loading
// users' libraries. Errors are not yet rendered.
class ScriptPlanner {
 public:
  // In a script, each query and INSERT is a job. In a C++ job, they are all parts of one.
  enum class Jobs : uint8_t { kMany, kOne };

  ScriptPlanner(const Options& options, Jobs jobs, PrecedentFinder find_precedent)
      : initial_options_(options), options_(options), jobs_(jobs), find_precedent_(std::move(find_precedent)) {}

  // Comes before the first use of the context or the binder.
  Status Refresh();
  // `shown` is as from ShownStatement, and goes into the text of jobs.
  Status Plan(const ast::Statement& statement, std::string_view shown = {});
  // All its statements. This error alone is rendered.
  Status PlanFile(std::string_view name, std::string_view text, const Variables& variables);
  // For Jobs::kOne.
  void AddRoot(NodePtr root) { roots_.push_back(std::move(root)); }
  // Gives the steps since the last call. With Jobs::kMany, more statements may follow, also after an error.
  StatusOr<Script> Finish();

  Catalog& catalog() { return catalog_; }
  PlanContext& context() { return context_; }
  Binder& binder() { return *binder_; }

 private:
  Status Run(const ast::QueryPtr& query);
  Status Run(const ast::Inserts& set);
  Status Run(const ast::CreateTable& create);
  Status Run(const ast::CreateView& create);
  Status Run(const ast::Alter& alter);
  Status Run(const ast::CreateDatabase& create) { return catalog_.CreateDatabase(create); }
  Status Run(const ast::CreateFunction& create) { return catalog_.functions().Create(create, options_); }
  Status Run(const ast::Drop& drop) { return catalog_.Drop(drop); }
  Status Run(const ast::Use& use) { return catalog_.Use(use); }
  Status Run(const ast::Show& show);
  Status Run(const ast::SetOption& set);

  Status FollowPrecedent();
  Status PutTable(const ast::Path& name, bool temporary, TableDefinition table, bool replace);
  // Makes a job of the roots so far.
  Status AddJob(bool only_explain);
  Status AddStep(ScriptStep step);
  void TakeWarnings();

  const Options initial_options_;
  Options options_;
  const Jobs jobs_;
  const PrecedentFinder find_precedent_;
  Catalog catalog_;
  bool explaining_ = false;
  PlanContext context_;
  std::optional<Binder> binder_;
  // The query's comes first.
  Nodes roots_;
  std::optional<Type> result_type_;
  Script script_;
  JobText job_text_;
  std::set<std::string> warned_;
};

}  // namespace weir::sql
