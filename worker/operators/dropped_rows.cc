#include "worker/operators/dropped_rows.h"

#include "common/base/utf8.h"
#include "common/connector/dead_letters.h"
#include "common/data/scalar_text.h"
#include "common/data/vertices.h"
#include "common/format/json_writer.h"
#include "worker/operators/operator.h"

namespace weir {
namespace {

ColumnPtr OneText(std::string_view text) {
  const MutableColumnPtr column = Column::Make(Type::String());
  column->AppendCopy(RepairUtf8(text));
  return column;
}

}  // namespace

void DroppedRows::Keep(const OperatorContext& context) {
  context_ = &context;
  if (LateRowsPathOf(context.spec).empty()) return;
  const JsonWriteOptions options = {.cast_zone = context.eval.zone, .null_key = JsonWriteOptions::NullKey::kLiteral};
  for (const Type& input : context.input_types) {
    const Type line = Type::Row({{"operator", Type::String()}, {"reason", Type::String()}, {"row", input}});
    writers_.push_back(std::make_shared<JsonWriter>(line, options));
  }
}

void DroppedRows::Describe(size_t input, const Batch& batch, size_t row) {
  std::string reason = "it came too late, when the watermark was ";
  const Millis millis = context_->watermark;
  WriteTimestamp({FloorDiv(millis, 1000), static_cast<int32_t>(FloorMod(millis, 1000) * 1'000'000)}, 3, reason);
  const ColumnPtr late = Column::MakeNested(context_->input_types[input], 1, batch.Slice(row, 1).columns);
  const Batch line = {.size = 1, .columns = {OneText(context_->spec.name()), OneText(reason), late}};
  writers_[input]->WriteRow(line, 0, lines_.emplace_back());
}

void DroppedRows::Bad(const ReadResult& result) {
  bad_ += result.bad_rows;
  bad_fields_ += result.bad_fields;
  if (context_ == nullptr || DeadLetterPathOf(context_->spec).empty()) return;
  for (const DeadLetter& letter : result.dead_letters)
    bad_lines_.push_back(LineOf(letter, context_->spec.name(), context_->eval.zone));
}

}  // namespace weir
