#include "coordinator/backfill/repeatability.h"

#include <algorithm>
#include <set>

#include "common/connector/connector.h"
#include "common/connector/history.h"
#include "common/expr/registry.h"
#include "coordinator/evolution/corrections.h"
#include "coordinator/evolution/lineage.h"

namespace weir {
namespace {

bool Varies(std::string_view function, bool has_arguments) {
  const auto overloads = Registry::Get().Find(function);
  const size_t steady = std::ranges::count(overloads, true, &Function::deterministic);
  return steady < overloads.size() && (steady == 0 || !has_arguments);
}

// These give the name of a function that gives another value each time, or nothing.
std::string VaryingCallIn(const Terms& terms) {
  std::set<const Term*> seen;
  for (Terms open = terms; !open.empty();) {
    const Term* term = open.back();
    open.pop_back();
    if (term->kind != Term::Kind::kCall || !seen.insert(term).second) continue;
    if (Varies(term->text, !term->arguments.empty())) return term->text;
    open.insert(open.end(), term->arguments.begin(), term->arguments.end());
  }
  return "";
}

std::string VaryingCallIn(const google::protobuf::Message& message) {
  if (const auto* call = dynamic_cast<const v1::Expression::Call*>(&message))
    return Varies(call->function(), !call->arguments().empty()) ? call->function() : "";
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    for (int i = 0; i < (field->is_repeated() ? reflection.FieldSize(message, field) : 1); ++i) {
      std::string name = VaryingCallIn(field->is_repeated() ? reflection.GetRepeatedMessage(message, field, i)
                                                            : reflection.GetMessage(message, field));
      if (!name.empty()) return name;
    }
  }
  return "";
}

// Such a value does no harm in a column that is only carried to a table of upserts, as the time of a row's last change
// is.
std::string VaryingCallThatCounts(const Tracer& job, size_t index) {
  const v1::Operator& op = job.op(index);
  const OperatorTraits& traits = job.traits(index);
  Terms inputs;
  for (const Terms& input : job[index].inputs) inputs.insert(inputs.end(), input.begin(), input.end());
  const auto columns = [&](const ColumnList& indexes) {
    Terms terms;
    for (const uint32_t column : indexes) terms.push_back(job.pool().At(inputs, column));
    return terms;
  };
  if (TakesUpserts(op)) return VaryingCallIn(columns(CorrectionsFor(op).value_or(v1::CorrectionsSpec()).keys()));
  if (op.has_source()) return VaryingCallIn({job.pool().Of(op.source().watermark(), job[index].columns)});
  if (traits.filter != nullptr) return VaryingCallIn({job.pool().Of(*traits.filter, inputs)});
  if (traits.edit.only_mends_changes) return VaryingCallIn(columns(traits.keys));
  const std::string name = VaryingCallIn(inputs);
  return name.empty() ? VaryingCallIn(op) : name;
}

// As a clause that follows the source's name.
std::string LackOfHistory(const v1::SourceSpec& spec) {
  const StatusOr<TableSpec> table = TableFromProto(spec.table());
  const std::unique_ptr<Source> source = table.ok() ? MakeSource(*table).value_or(nullptr) : nullptr;
  if (!source || source->history() == nullptr) return "its table keeps no history";
  return std::string(Message(source->history()->CheckColumns(TypeOrNull(spec.read_type()))));
}

bool DependsOnOrder(const v1::AggregateCall& call) {
  const std::string& name = call.function();
  if (name == "COUNT" || name == "MIN" || name == "MAX") return false;
  const TypeId result = TypeOrNull(call.result_type()).id();
  return (name != "SUM" && name != "AVG") || result == TypeId::kFloat || result == TypeId::kDouble;
}

// By which rows are late, how ties fall, or how values are gathered.
bool DependsOnOrder(const v1::Operator& op) {
  if (op.has_group_aggregate())
    return std::ranges::any_of(op.group_aggregate().calls(), [](const auto& call) { return DependsOnOrder(call); });
  return TraitsOf(op).has_state() && !op.inputs().empty() && !op.has_sink() && !op.has_join() &&
         !TraitsOf(op).edit.only_mends_changes;
}

}  // namespace

std::string FindUnrepeatable(const v1::JobGraph& graph, const OperatorSet& operators, const OperatorSet& replayed) {
  Tracer job(graph);
  job.TraceAll(/*marked=*/false);
  for (size_t index = 0; index < job.size(); ++index) {
    const std::string_view goes_by = job.traits(index).edit.goes_by;
    if (operators[index] && !goes_by.empty()) return fmt::format("{} goes by {}", job.op(index).name(), goes_by);
  }
  for (size_t index = 0; index < job.size(); ++index) {
    if (!operators[index]) continue;
    const v1::Operator& op = job.op(index);
    if (const std::string call = VaryingCallThatCounts(job, index); !call.empty())
      return fmt::format("{} goes by {}, which gives another value each time", op.name(), call);
    if (const std::string lack = op.has_source() && replayed[index] ? LackOfHistory(op.source()) : ""; !lack.empty())
      return fmt::format("{} cannot be read again, as {}", op.name(), lack);
  }
  return "";
}

std::string FindOrderDependent(const v1::JobGraph& graph, const OperatorSet& operators) {
  for (int index = 0; index < graph.operators_size(); ++index) {
    if (operators[index] && DependsOnOrder(graph.operators(index))) return graph.operators(index).name();
  }
  return "";
}

}  // namespace weir
