#include "common/checkpoint/version_1.h"

#include "common/base/strings.h"
#include "common/data/batch.h"
#include "common/data/edges.h"
#include "common/data/type_proto.h"
#include "common/data/wire.h"
#include "weir/v1/job_record.pb.h"
#include "weir/v1/savepoint.pb.h"

namespace weir {
namespace {

using google::protobuf::DynamicCastToGenerated;

// Only the last edge from a lookup's source was marked.
void MarkEdgesOfVersions(v1::JobGraph& graph) {
  for (v1::Operator& op : *graph.mutable_operators()) {
    for (v1::Edge& edge : *op.mutable_inputs()) {
      if (std::cmp_less(edge.from(), graph.operators_size()) && EmitsVersions(graph.operators(edge.from())))
        edge.set_kind(v1::Edge::VERSIONS);
    }
  }
}

// A user's function was the text "NAME CPP <library> <index>".
std::optional<v1::UserFunction> UserFunctionOf(std::string_view key) {
  const std::vector<std::string_view> words = SplitText(key, ' ');
  if (words.size() != 4 || words[1] != "CPP") return std::nullopt;
  v1::UserFunction function;
  function.set_name(std::string(words[0]));
  function.mutable_cpp()->set_library(std::string(words[2]));
  function.mutable_cpp()->set_index(ToInteger(words[3]).value_or(UINT32_MAX));
  return function;
}

// In an expression, that text was a literal, and the first argument of $CPP or $CPP_VARYING.
void UnpackUserCall(v1::Expression::Call& call, const v1::Expression& expression) {
  if (!call.function().starts_with("$CPP") || call.arguments().empty()) return;
  if (std::cmp_greater_equal(call.arguments(0), expression.nodes_size())) return;
  const v1::Expression::Node& key = expression.nodes(call.arguments(0));
  const StatusOr<Type> type = TypeFromProto(key.type());
  if (!type.ok() || !type->is_text()) return;
  const StatusOr<Batch> literal = DecodeBatch(key.literal(), Type::Row({{"key", *type}}));
  if (!literal.ok() || literal->size != 1 || literal->columns[0]->IsNull(0)) return;
  const std::optional<v1::UserFunction> function = UserFunctionOf(literal->columns[0]->at<std::string_view>(0));
  if (!function) return;
  *call.mutable_user() = *function;
  call.mutable_arguments()->erase(call.arguments().begin());
}

// Calls stand in the specs of many operators, and in the migrations that checkpoints carry.
void UnpackUserFunctions(google::protobuf::Message& message) {
  if (auto* const expression = DynamicCastToGenerated<v1::Expression>(&message)) {
    for (v1::Expression::Node& node : *expression->mutable_nodes()) {
      if (node.has_call()) UnpackUserCall(*node.mutable_call(), *expression);
    }
    return;
  }
  if (auto* const call = DynamicCastToGenerated<v1::AggregateCall>(&message)) {
    if (const std::optional<v1::UserFunction> user = UserFunctionOf(call->function())) *call->mutable_user() = *user;
    return;
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_map()) continue;
    if (!field->is_repeated()) {
      UnpackUserFunctions(*reflection.MutableMessage(&message, field));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      UnpackUserFunctions(*reflection.MutableRepeatedMessage(&message, field, i));
    }
  }
}

}  // namespace

void MigrateFromVersion1(google::protobuf::Message& message) {
  UnpackUserFunctions(message);
  if (auto* const savepoint = DynamicCastToGenerated<v1::Savepoint>(&message)) {
    MarkEdgesOfVersions(*savepoint->mutable_graph());
  } else if (auto* const record = DynamicCastToGenerated<v1::JobRecord>(&message)) {
    if (record->request().has_graph()) MarkEdgesOfVersions(*record->mutable_request()->mutable_graph());
    if (record->has_resumed_graph()) MarkEdgesOfVersions(*record->mutable_resumed_graph());
  }
}

}  // namespace weir
