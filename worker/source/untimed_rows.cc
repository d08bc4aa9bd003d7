#include "worker/source/untimed_rows.h"

#include <vector>

#include "worker/operators/failed_rows.h"

namespace weir {

StatusOr<Batch> WithoutUntimedRows(OperatorContext& context, Evaluator& watermark, const Batch& rows) {
  const Type& type = context.output_type;
  std::vector<std::string> reasons(rows.size);
  const auto note = [&](const RowFailure& failure) {
    reasons[failure.row] = ReasonOf(failure, type.fields());
    return OkStatus();
  };
  WEIR_RETURN_IF_ERROR(watermark.Evaluate(rows, note).status());

  const uint32_t time = context.spec.source().time_column();
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < rows.size; ++row) {
    // A delete may have only its key.
    if (rows.column(time).IsNull(row) && rows.change(row) != Change::kDelete) {
      reasons[row] = fmt::format("{}: a row's event time is NULL; give it a default with COALESCE in a computed column",
                                 type.fields()[time].name);
    }
    if (reasons[row].empty()) {
      kept.push_back(row);
    } else {
      WEIR_RETURN_IF_ERROR(SetAsideOrFail(context, LetterOfRow(type, rows, row, std::move(reasons[row]))));
    }
  }
  return rows.Take(kept);
}

}  // namespace weir
