#include "common/expr/overflow.h"

#include "common/base/options/option_list.h"

namespace weir {
namespace {

std::string_view UsualCure(const Type& type) {
  if (type.id() == TypeId::kBigInt) return "CAST an argument to DECIMAL(38, 0)";
  if (type.is_integer()) return "CAST an argument to BIGINT";
  if (type.id() == TypeId::kDecimal) return "CAST an argument to DOUBLE, which starts an aggregate of it anew";
  return "filter such values out";
}

}  // namespace

Status OverflowError(std::string_view what, const Type& type, std::string_view cure) {
  return InvalidArgument("{} overflows {}; {}, or SET '{}' = 'wrap' for Flink's rule", what,
                         type.WithNullable(true).ToString(), cure.empty() ? UsualCure(type) : cure, opt::kOverflow.key);
}

Status OverflowError(const Expr& call, const KernelInput& input, size_t row) {
  std::vector<ExprPtr> values = call.arguments;
  for (size_t i = 0; i < input.arguments.size(); ++i)
    values[i] = MakeLiteral(input[i].Take(std::array{static_cast<uint32_t>(row)}));
  return OverflowError(ExprToString(*WithArguments(call, std::move(values)), {}), call.type,
                       call.IsCall("TIMESTAMPDIFF") ? "count in MILLISECOND, which gives a BIGINT" : "");
}

}  // namespace weir
