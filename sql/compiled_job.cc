// From what a C++ job has described to its job graph.
#include <algorithm>
#include <set>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/plugin/columns.h"
#include "common/plugin/crash_guard.h"
#include "common/plugin/library.h"
#include "common/plugin/user_code.h"
#include "sql/bind/streams.h"
#include "sql/parse/parser.h"
#include "sql/script_limits.h"
#include "sql/script_planner.h"

namespace weir {
namespace sql {
namespace {

using Role = abi::Node::Role;

// What the parser is to read for a node.
std::string SqlOf(const abi::Node& node) {
  if (node.role == Role::kOperator && !node.text.empty()) return fmt::format("CREATE TABLE result_row ({})", node.text);
  return node.role == Role::kSql || node.role == Role::kFromTable ? node.text : "";
}

class CompiledJobPlanner {
 public:
  CompiledJobPlanner(std::shared_ptr<const Library> library, const Variables& variables, ScriptPlanner& planner)
      : library_(std::move(library)), variables_(variables), planner_(planner) {}

  Status Add(const abi::Node& node) {
    const SourceTextPtr source = SourceText::OfProgram(node.place, SqlOf(node));
    const Span whole{0, static_cast<uint32_t>(source->text.size()), source};
    return At(whole, Bind(node, whole));
  }

 private:
  Status Bind(const abi::Node& node, const Span& span) {
    WEIR_RETURN_IF_ERROR(planner_.Refresh());
    WEIR_ASSIGN_OR_RETURN(const std::vector<ast::Statement> statements, ParseScript(span.source, variables_));
    std::vector<BoundStream> inputs;
    inputs.reserve(node.inputs.size());
    for (const abi::Node::Input& input : node.inputs) inputs.push_back(streams_.at(input.node).at(input.output));
    std::vector<BoundStream>& outputs = streams_.emplace_back();
    switch (node.role) {
      case Role::kSql:
        for (const ast::Statement& statement : statements)
          WEIR_RETURN_IF_ERROR(At(statement.span, planner_.Plan(statement)));
        return OkStatus();
      case Role::kToTable: return AddView(node, inputs[0], span);
      case Role::kTemporalFunction: return AddTemporalFunction(node, span);
      case Role::kFromTable: {
        const auto* query = statements.size() == 1 ? std::get_if<ast::QueryPtr>(&statements[0].node) : nullptr;
        if (query == nullptr) return InvalidArgument("expected one query");
        WEIR_ASSIGN_OR_RETURN(const BoundQuery bound, planner_.binder().BindQuery(**query, nullptr));
        WEIR_ASSIGN_OR_RETURN(outputs.emplace_back(), StreamOfQuery(bound, node, planner_.context()));
        break;
      }
      case Role::kUnion: {
        WEIR_ASSIGN_OR_RETURN(outputs.emplace_back(), UnionOfStreams(inputs, {span}, columns()));
        break;
      }
      case Role::kOperator: {
        WEIR_ASSIGN_OR_RETURN(outputs, AddOperator(node, inputs, statements, span));
        break;
      }
    }
    if (outputs[0].node->depth <= kMaxPlanDepth) return OkStatus();
    return InvalidArgument("the job has more than {} steps in a row; split it into several", kMaxPlanDepth);
  }

  ColumnTable& columns() { return planner_.context().columns; }

  Status AddView(const abi::Node& node, const BoundStream& input, const Span& span) {
    WEIR_ASSIGN_OR_RETURN(BoundQuery query, QueryOfStream(input, node, columns()));
    ViewDefinition view{.query_text = "a stream of " + node.place,
                        .stream = std::make_shared<BoundQuery>(std::move(query))};
    return planner_.catalog().Put({{{node.text, span}}}, {.temporary = true, .definition = std::move(view)},
                                  /*replace=*/false);
  }

  Status AddTemporalFunction(const abi::Node& node, const Span& span) {
    FunctionDefinition function{.role = FunctionRole::kTemporal, .table = {{{node.text, span}}}};
    for (const std::string& name : node.primary_key) function.primary_key.push_back({name, span});
    if (!node.time_column.empty()) function.time = {node.time_column, span};
    return planner_.catalog().functions().Put({node.name, span}, std::move(function));
  }

  static StatusOr<Type> DeclaredRow(const std::vector<ast::Statement>& statements) {
    if (statements.size() != 1)
      return InvalidArgument(
          "the columns of the weir::Row that this gives are unknown; declare them with Returns(\"a INT, b STRING\")");
    std::vector<Field> fields;
    for (const ast::ColumnDefinition& column : std::get<ast::CreateTable>(statements[0].node).schema.columns) {
      if (column.kind != ast::ColumnDefinition::Kind::kPhysical)
        return SqlError(column.name.span, "Returns takes only names and types");
      fields.push_back({column.name.text, column.type});
    }
    return Type::Row(std::move(fields));
  }

  StatusOr<std::vector<BoundStream>> AddOperator(const abi::Node& node, std::span<const BoundStream> inputs,
                                                 const std::vector<ast::Statement>& statements, const Span& span) {
    constexpr size_t kLongestUid = 100;
    if (node.uid.size() > kLongestUid ||
        node.uid.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
      return InvalidArgument("the uid {} must be at most {} of a-z, 0-9 and -", Quoted(node.uid), kLongestUid);
    if (!node.uid.empty() && !uids_.insert(node.uid).second)
      return InvalidArgument("two operators have the uid {}", Quoted(node.uid));
    std::vector<Type> types;
    for (const abi::Type& output : node.outputs) {
      WEIR_ASSIGN_OR_RETURN(types.emplace_back(),
                            output.kind == abi::Kind::kDynamic ? DeclaredRow(statements) : TypeFromAbi(output));
    }
    step::User user{library_->description().id(), static_cast<uint32_t>(streams_.size() - 1),
                    std::make_shared<abi::Node>(node)};
    WEIR_ASSIGN_OR_RETURN(std::vector<BoundStream> outputs,
                          BindOperator(std::move(user), inputs, types, {span}, columns()));
    if (types.empty()) planner_.AddRoot(outputs[0].node);
    return outputs;
  }

  const std::shared_ptr<const Library> library_;
  const Variables& variables_;
  ScriptPlanner& planner_;
  // For each node, its outputs.
  std::vector<std::vector<BoundStream>> streams_;
  std::set<std::string> uids_;
};

// A job is as wide as its widest operator.
Status WidenJob(Script& script) {
  ScriptStep& step = script.steps.back();
  int64_t widest = 0;
  for (const v1::Vertex& vertex : step.job->vertices()) widest = std::max<int64_t>(widest, vertex.most_subtasks());
  if (widest <= step.options.Integer(opt::kParallelism)) return OkStatus();
  script.warnings.push_back(fmt::format("an operator asks for {} subtasks, so that is the job's parallelism", widest));
  return step.options.Set(opt::kParallelism.key, std::to_string(widest)).status();
}

}  // namespace
}  // namespace sql

StatusOr<Script> PlanCompiledJob(const std::shared_ptr<const Library>& library, const Options& options,
                                 const PrecedentFinder& find_precedent, const ScriptSetting& setting) {
  using namespace sql;
  const std::string& name = library->description().name();
  const Suspect describing{.place = "planning " + name};
  const CrashScope scope(&describing);
  std::vector<abi::Node> nodes;
  if (const Status status = RunUserCode([&] { nodes = library->module().Describe(library->description().id()); });
      !status.ok())
    return RenderError(status, name);

  ScriptPlanner planner(options, ScriptPlanner::Jobs::kOne, find_precedent);
  if (const Status created = planner.catalog().functions().CreateAll(library); !created.ok())
    return RenderError(created, name);
  for (const ScriptFile& file : setting.init_files)
    WEIR_RETURN_IF_ERROR(planner.PlanFile(file.name, file.text, setting.variables));
  const auto plan = [&]() -> StatusOr<Script> {
    CompiledJobPlanner job(library, setting.variables, planner);
    for (const abi::Node& node : nodes) WEIR_RETURN_IF_ERROR(job.Add(node));
    WEIR_ASSIGN_OR_RETURN(Script script, planner.Finish());
    WEIR_RETURN_IF_ERROR(WidenJob(script));
    return script;
  };
  StatusOr<Script> script = plan();
  return script.ok() ? std::move(script) : RenderError(script.status(), name);
}

}  // namespace weir
