#include "proto/operators/traits.h"

namespace weir {
namespace {

OperatorTraits DeclaredTraitsOf(const v1::Operator& op) {
#define WEIR_CASE(Case, Traits, Make) \
  case v1::Operator::Case: return Traits(op);

  switch (op.spec_case()) {
    WEIR_OPERATOR_KINDS(WEIR_CASE)
    case v1::Operator::kSource: return ScanTraits(op);
    case v1::Operator::kValues: return ValuesTraits(op);
    case v1::Operator::SPEC_NOT_SET: break;
  }
  return {};
#undef WEIR_CASE
}

Facet WholeDefinitionOf(const v1::Operator& op) {
  const google::protobuf::FieldDescriptor* spec = v1::Operator::descriptor()->FindFieldByNumber(op.spec_case());
  const std::string bytes =
      spec == nullptr ? "" : v1::Operator::GetReflection()->GetMessage(op, spec).SerializeAsString();
  return Facet("definition").Constant(bytes).AllColumns();
}

}  // namespace

OperatorTraits TraitsOf(const v1::Operator& op) {
  OperatorTraits traits = DeclaredTraitsOf(op);
  if (traits.has_state() && traits.facets.empty()) traits.facets = {WholeDefinitionOf(op)};
  if (op.final_only()) {
    traits.retention = Retention::kInput;
    // The same state stands for rows that the one has emitted and the other has not.
    traits.facets.push_back(Facet("runtime mode").Constant(op.final_only()));
  }
  return traits;
}

ColumnList ColumnsOfOrder(const google::protobuf::RepeatedPtrField<v1::SortKey>& order) {
  ColumnList columns;
  for (const v1::SortKey& key : order) columns.Add(key.column());
  return columns;
}

}  // namespace weir
