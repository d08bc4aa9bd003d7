#include "worker/operators/operator.h"

#include <algorithm>

namespace weir {

WriteRequest OperatorContext::ForSink() const {
  const SinkContext context = {.job_id = job_id,
                               .operator_uid = spec.uid(),
                               .attempt = attempt,
                               .parallelism = parallelism,
                               .zone = eval.zone,
                               .checkpoint_dir = checkpoint_dir,
                               .updating = spec.has_sink() && spec.inputs(0).updating(),
                               .untried = untried,
                               .warn = warn};
  return {context, subtask, {}, restored_items};
}

StatusOr<Type> OperatorContext::ColumnType(size_t input, uint32_t column) const {
  if (input >= input_types.size() || column >= input_types[input].fields().size()) {
    return InvalidArgument("malformed job graph: input {} has no column {}", input, column);
  }
  return input_types[input].child(column);
}

StatusOr<Type> OperatorContext::ColumnsType(size_t input, std::span<const uint32_t> columns) const {
  if (input >= input_types.size()) return InvalidArgument("malformed job graph: there is no input {}", input);
  for (const uint32_t column : columns) WEIR_RETURN_IF_ERROR(ColumnType(input, column).status());
  return SelectFields(input_types[input], columns);
}

Status OperatorContext::CheckTimeColumn(size_t input, uint32_t column) const {
  WEIR_ASSIGN_OR_RETURN(const Type type, ColumnType(input, column));
  if (type.is_timestamp()) return OkStatus();
  return InvalidArgument("malformed job graph: column {} of input {} is no timestamp", column, input);
}

Status OperatorContext::CheckOutput(std::span<const Field> fields) const {
  if (std::ranges::equal(fields, output_type.fields(), {}, &Field::type, &Field::type)) return OkStatus();
  return InvalidArgument("malformed job graph: the operator emits {}, not {}",
                         Type::Row({fields.begin(), fields.end()}).ToString(), output_type.ToString());
}

StatusOr<std::unique_ptr<Evaluator>> CompileProtos(
    const v1::Expression* filter, const google::protobuf::RepeatedPtrField<v1::Expression>& projections,
    const Type& input, const EvalContext& context, Type* output) {
  ExprPtr condition;
  if (filter != nullptr) {
    WEIR_ASSIGN_OR_RETURN(condition, ExprFromProto(*filter, input));
    if (condition->type.layout() != Layout::kBool)
      return InvalidArgument("malformed job graph: a filter is no BOOLEAN");
  }
  std::vector<ExprPtr> expressions;
  std::vector<Field> fields;
  for (const v1::Expression& projection : projections) {
    WEIR_ASSIGN_OR_RETURN(expressions.emplace_back(), ExprFromProto(projection, input));
    fields.push_back({"", expressions.back()->type});
  }
  if (output != nullptr) *output = Type::Row(std::move(fields));
  return Evaluator::Compile(condition, expressions, context);
}

Status EventTimes(const Column& column, std::vector<Millis>& times) {
  const size_t size = column.size();
  if (const bool* nulls = column.nulls(); nulls != nullptr && std::find(nulls, nulls + size, true) != nulls + size) {
    return InvalidArgument("a row's event time is NULL; give it a default with COALESCE in a computed column");
  }
  times.resize(size);
  for (size_t row = 0; row < size; ++row) times[row] = MillisAt(column, row);
  return OkStatus();
}

}  // namespace weir
