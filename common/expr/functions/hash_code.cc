// Java's hash codes, by which queries spread the rows of a hot key.
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "common/base/utf8.h"
#include "common/data/decimal.h"
#include "common/expr/lift.h"
#include "common/expr/registry.h"
#include "common/expr/wall_clock.h"

namespace weir {
namespace {

uint32_t Extend(uint32_t hash, uint32_t part) { return (31 * hash) + part; }
uint32_t Fold(uint64_t bits) { return static_cast<uint32_t>(bits ^ (bits >> 32)); }
int64_t AsInt(uint32_t hash) { return static_cast<int32_t>(hash); }

// Of the text's UTF-16. Flink then drops the sign, as far as an INT can.
int64_t HashText(std::string_view text) {
  uint32_t hash = 0;
  while (!text.empty()) {
    const char32_t code = TakeCodePoint(text);
    hash = code < 0x10000 ? Extend(hash, code) : Extend(Extend(hash, 0xD7C0 + (code >> 10)), 0xDC00 + (code & 0x3FF));
  }
  return AsInt(AsInt(hash) < 0 ? -hash : hash);
}

int64_t HashDecimal(Int128 unscaled, int scale) {
  uint32_t hash = 0;
  for (const int shift : {96, 64, 32, 0}) hash = Extend(hash, static_cast<uint32_t>(Magnitude(unscaled) >> shift));
  return AsInt(Extend(unscaled < 0 ? -hash : hash, scale));
}

int64_t HashTimestamp(Timestamp time) {
  constexpr int32_t kNanosPerMilli = 1'000'000;
  return AsInt(Extend(Fold((time.seconds * 1000) + (time.nanos / kNanosPerMilli)), time.nanos % kNanosPerMilli));
}

double WithOneNaN(double value) { return std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value; }

KernelPtr HashKernel(const Expr& call, const EvalContext& context) {
  const auto lift = [&](auto body) { return LiftBody(call, context, body); };
  const Type& type = call.arguments[0]->type;
  if (type.is_text()) return Lift<HashText>(call, context);
  if (type.is_timestamp()) return Lift<HashTimestamp>(call, context);
  switch (type.id()) {
    case TypeId::kBoolean: return lift([](bool value) -> int64_t { return value ? 1231 : 1237; });
    case TypeId::kBigInt: return lift([](int64_t value) { return AsInt(Fold(value)); });
    case TypeId::kFloat:
      return lift([](double value) { return AsInt(std::bit_cast<uint32_t>(static_cast<float>(WithOneNaN(value)))); });
    case TypeId::kDouble:
      return lift([](double value) { return AsInt(Fold(std::bit_cast<uint64_t>(WithOneNaN(value)))); });
    case TypeId::kDecimal: return lift([scale = type.scale()](Int128 value) { return HashDecimal(value, scale); });
    default: return lift([](int64_t value) { return value; });
  }
}

}  // namespace

void RegisterHashCode(Registry& registry) {
  registry.Add("HASH_CODE(STRING value) -> INT",
               "Flink's hash, as in `MOD(HASH_CODE(user_id), 1024)`. It can be negative.", HashKernel);
  for (const char* signature :
       {"HASH_CODE(NUMBER value) -> INT", "HASH_CODE(BOOLEAN value) -> INT", "HASH_CODE(DATETIME value) -> INT"})
    registry.Add(signature, "", HashKernel);
}

}  // namespace weir
