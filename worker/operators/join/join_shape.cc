#include "worker/operators/join/join_shape.h"

#include "worker/operators/rows/row_bytes.h"

namespace weir {

StatusOr<JoinShape> JoinShape::Make(const OperatorContext& context, const v1::JoinCondition& condition) {
  using Condition = v1::JoinCondition;
  if (context.input_types.size() != 2) return InvalidArgument("a join needs two inputs");
  if (!Condition::Kind_IsValid(condition.kind())) return Unsupported("this worker has no such kind of join");
  const int key_count = condition.left_keys_size();
  if (condition.right_keys_size() != key_count || condition.null_safe_size() > key_count) {
    return InvalidArgument("the two sides of a join need the same number of keys");
  }

  JoinShape shape;
  shape.kind_ = condition.kind();
  shape.keys_[kLeftSide].assign(condition.left_keys().begin(), condition.left_keys().end());
  shape.keys_[kRightSide].assign(condition.right_keys().begin(), condition.right_keys().end());
  WEIR_ASSIGN_OR_RETURN(shape.key_type_, context.ColumnsType(kLeftSide, shape.keys_[kLeftSide]));
  WEIR_ASSIGN_OR_RETURN(const Type right_key_type, context.ColumnsType(kRightSide, shape.keys_[kRightSide]));
  for (int i = 0; i < key_count; ++i) {
    const Type& left = shape.key_type_.child(i);
    const Type& right = right_key_type.child(i);
    if (left.layout() != right.layout() || left.scale() != right.scale()) {
      return InvalidArgument("a join key is {} on the left but {} on the right", left.ToString(), right.ToString());
    }
    if (i < condition.null_safe_size() && condition.null_safe(i)) continue;
    for (const int side : {kLeftSide, kRightSide}) shape.strict_keys_[side].push_back(shape.keys_[side][i]);
  }

  const Condition::Kind kind = shape.kind_;
  shape.shows_unmatched_ = {kind == Condition::LEFT || kind == Condition::FULL || kind == Condition::ANTI,
                            kind == Condition::RIGHT || kind == Condition::FULL};
  if (shape.shows_pairs()) {
    for (const int side : {kLeftSide, kRightSide}) {
      shape.padding_[side] = EncodedNulls(context.input_types[side].fields().size());
    }
  }
  const Type output = shape.shows_pairs() ? PairType(context) : context.input_types[kLeftSide];
  WEIR_RETURN_IF_ERROR(context.CheckOutput(output.fields()));
  return shape;
}

std::string JoinShape::TableName(int side, std::string_view table) {
  return fmt::format("{}-{}", side == kLeftSide ? "left" : "right", table);
}

Type PairType(const OperatorContext& context) {
  std::vector<Field> fields;
  for (const Type& input : context.input_types)
    fields.insert(fields.end(), input.fields().begin(), input.fields().end());
  return Type::Row(std::move(fields));
}

}  // namespace weir
