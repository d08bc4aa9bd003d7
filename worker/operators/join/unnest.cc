#include <vector>

#include "worker/operators/registry.h"

namespace weir {
namespace {

// The columns that hold what UNNEST gives for an element of `list`.
std::vector<const Column*> ElementColumns(const Column& list) {
  if (list.type().id() == TypeId::kMap) return {&list.child(0), &list.child(1)};
  const Column& element = list.child(0);
  if (element.layout() != Layout::kStruct) return {&element};
  std::vector<const Column*> fields(element.child_count());
  for (size_t i = 0; i < fields.size(); ++i) fields[i] = &element.child(i);
  return fields;
}

class Unnest final : public Operator {
 public:
  explicit Unnest(const OperatorContext& context) : spec_(context.spec.unnest()), batch_rows_(context.batch_rows) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    const Column& list = batch.column(spec_.column());
    const bool counted = list.type().id() == TypeId::kMultiset;
    for (uint32_t row = 0; row < batch.size; ++row) {
      const Range range = list.IsNull(row) ? Range() : list.at<Range>(row);
      int64_t position = 0;
      for (uint32_t element = range.offset; element < range.offset + range.size; ++element) {
        for (int64_t repeats = counted ? list.child(1).at<int64_t>(element) : 1; repeats > 0; --repeats) {
          WEIR_RETURN_IF_ERROR(Add(batch, row, element, ++position, out));
        }
      }
      if (position == 0 && spec_.outer()) WEIR_RETURN_IF_ERROR(Add(batch, row, kNullRow, 0, out));
    }
    return EmitAdded(batch, out);
  }

 private:
  Status Add(const Batch& batch, uint32_t row, uint32_t element, int64_t position, Output& out) {
    rows_.push_back(row);
    elements_.push_back(element);
    positions_.push_back(position);
    return rows_.size() < batch_rows_ ? OkStatus() : EmitAdded(batch, out);
  }

  Status EmitAdded(const Batch& batch, Output& out) {
    Batch others = batch;
    others.columns.erase(others.columns.begin() + spec_.column());
    Batch result = others.Take(rows_);
    for (const Column* column : ElementColumns(batch.column(spec_.column()))) {
      result.columns.push_back(column->Take(elements_));
    }
    if (spec_.with_ordinality()) {
      const MutableColumnPtr column = Column::Make(Type::Int(), positions_.size());
      for (size_t i = 0; i < positions_.size(); ++i) {
        column->mutable_values<int64_t>()[i] = positions_[i];
        if (elements_[i] == kNullRow) column->SetNull(i);
      }
      result.columns.push_back(column);
    }
    rows_.clear();
    elements_.clear();
    positions_.clear();
    return out.Emit(result);
  }

  const v1::UnnestSpec& spec_;
  const size_t batch_rows_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> elements_;
  std::vector<int64_t> positions_;
};

}  // namespace

OperatorOr MakeUnnest(OperatorContext& context) {
  const v1::UnnestSpec& spec = context.spec.unnest();
  WEIR_ASSIGN_OR_RETURN(const Type list_type, context.ColumnType(0, spec.column()));
  if (list_type.layout() != Layout::kList) {
    return InvalidArgument("UNNEST takes an ARRAY, a MAP or a MULTISET, not {}", list_type.ToString());
  }
  std::vector<Field> fields(context.input_types[0].fields().begin(), context.input_types[0].fields().end());
  fields.erase(fields.begin() + spec.column());
  const Column sample(list_type);
  for (const Column* column : ElementColumns(sample)) fields.push_back({"element", column->type()});
  if (spec.with_ordinality()) fields.push_back({"ordinality", Type::Int()});
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  return std::make_unique<Unnest>(context);
}

}  // namespace weir
