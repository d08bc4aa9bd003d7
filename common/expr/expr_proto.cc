// Expressions to and from their messages.
#include <absl/container/flat_hash_map.h>

#include "common/data/batch.h"
#include "common/data/type_proto.h"
#include "common/data/wire.h"
#include "common/expr/expr.h"
#include "common/expr/registry.h"
#include "weir/v1/data.pb.h"

namespace weir {
namespace {

uint32_t AddProtoNode(const Expr& expr, v1::Expression& proto, absl::flat_hash_map<const Expr*, uint32_t>& written) {
  if (const auto found = written.find(&expr); found != written.end()) return found->second;
  std::vector<uint32_t> arguments;
  arguments.reserve(expr.arguments.size());
  for (const ExprPtr& argument : expr.arguments) arguments.push_back(AddProtoNode(*argument, proto, written));

  v1::Expression::Node& node = *proto.add_nodes();
  TypeToProto(expr.type, node.mutable_type());
  switch (expr.kind) {
    case Expr::Kind::kColumn: node.set_column(expr.column); break;
    case Expr::Kind::kLiteral: EncodeBatch({.size = 1, .columns = {expr.literal}}, *node.mutable_literal()); break;
    case Expr::Kind::kCall:
      if (expr.user != nullptr) {
        *node.mutable_call()->mutable_user() = *expr.user;
      } else {
        node.mutable_call()->set_function(expr.function);
      }
      node.mutable_call()->mutable_arguments()->Add(arguments.begin(), arguments.end());
      break;
  }
  return written[&expr] = proto.nodes_size() - 1;
}

// Calls are bound anew, so that no message can hand a kernel arguments that it does not expect.
StatusOr<ExprPtr> CallFromProto(const v1::Expression::Call& call, const Type& type, std::span<const ExprPtr> earlier) {
  std::vector<ExprPtr> arguments;
  for (const uint32_t index : call.arguments()) {
    if (index >= earlier.size()) return InvalidArgument("an argument of {} does not come before it", call.function());
    arguments.push_back(earlier[index]);
  }
  if ((call.function() == "CAST" || call.function() == "TRY_CAST") && arguments.size() == 1) {
    return MakeCast(arguments[0], type, call.function() == "TRY_CAST");
  }
  StatusOr<ExprPtr> result = call.has_user()
                                 ? MakeUserCall(std::make_shared<v1::UserFunction>(call.user()), std::move(arguments))
                                 : MakeCall(call.function(), std::move(arguments));
  if (!result.ok()) return InvalidArgument("{}", Message(result.status()));
  // The precision of some results depends on whether an argument is a literal, which folding changes.
  return (*result)->type.id() == type.id() ? MakeCast(*result, type) : result;
}

StatusOr<ExprPtr> NodeFromProto(const v1::Expression::Node& node, const Type& type, const Type& input,
                                std::span<const ExprPtr> earlier) {
  if (node.has_call()) return CallFromProto(node.call(), type, earlier);
  if (node.has_column()) {
    if (node.column() >= input.fields().size()) return InvalidArgument("the input has no column {}", node.column());
    return MakeColumnRef(node.column(), input.child(node.column()).WithNullable(type.nullable()));
  }
  const StatusOr<Batch> literal = DecodeBatch(node.literal(), Type::Row({{"value", type}}));
  if (!literal.ok() || literal->size != 1) return InvalidArgument("a literal is not one {}", type.ToString());
  return MakeLiteral(literal->columns[0]);
}

}  // namespace

void ExprToProto(const Expr& expr, v1::Expression* proto) {
  proto->Clear();
  absl::flat_hash_map<const Expr*, uint32_t> written;
  AddProtoNode(expr, *proto, written);
}

StatusOr<ExprPtr> ExprFromProto(const v1::Expression& proto, const Type& input) {
  std::vector<ExprPtr> nodes;
  for (const v1::Expression::Node& node : proto.nodes()) {
    WEIR_ASSIGN_OR_RETURN(const Type type, TypeFromProto(node.type()));
    WEIR_ASSIGN_OR_RETURN(ExprPtr expr, NodeFromProto(node, type, input, nodes));
    if (expr->type != type) {
      return InvalidArgument("an expression of type {} is declared as {}", expr->type.ToString(), type.ToString());
    }
    nodes.push_back(std::move(expr));
  }
  if (nodes.empty()) return InvalidArgument("an expression is empty");
  return nodes.back();
}

}  // namespace weir
