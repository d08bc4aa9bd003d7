#include "worker/operators/failed_rows.h"

#include "common/base/utf8.h"
#include "common/data/vertices.h"

namespace weir {

std::string ReasonOf(const RowFailure& failure, std::span<const Field> input) {
  constexpr size_t kLongest = 200;
  // The checks before a sink are not the user's expressions, and their errors name the column.
  if (failure.call->IsCall("$NOT_NULL") || failure.call->IsCall("$UNLESS")) return std::string(Message(failure.error));
  std::string text = ExprToString(*failure.call, input);
  if (text.size() > kLongest) text = RepairUtf8(text.substr(0, kLongest)) + "...";
  return fmt::format("{}: {}", text, Message(failure.error));
}

Status SetAsideOrFail(OperatorContext& context, DeadLetter letter) {
  if (DeadLetterPathOf(context.spec).empty()) return UnwantedRow(letter, context.eval.zone);
  if (!context.replays) context.dropped.Bad({.bad_rows = 1, .dead_letters = {std::move(letter)}});
  return OkStatus();
}

void OfferDeadLetterPath(const v1::Operator& op, std::function<void(uint64_t)> count, SinkContext& sink) {
  if (DeadLetterPathOf(op).empty()) return;
  sink.publish_letters = [&op, count = std::move(count), sink](std::string_view name,
                                                               std::span<const DeadLetter> letters) {
    WEIR_RETURN_IF_ERROR(PublishLetters(DeadLetterPathOf(op), sink, op.name(), name, letters));
    count(letters.size());
    return OkStatus();
  };
}

}  // namespace weir
