#include "formats/avro/record_reader.h"

#include <cmath>

#include "common/base/clock.h"
#include "common/base/scan.h"
#include "common/base/strings.h"
#include "common/data/decimal.h"
#include "formats/text/text_value.h"

namespace weir::avro {
namespace {

using Action = ReadStep::Action;

void SkipValue(const Node& type, Input& input, int depth);

void SkipComposite(const Node& type, Input& input, int depth) {
  // A record that contains itself could exhaust the stack.
  constexpr int kDeepest = 1000;
  if (depth > kDeepest) return input.Fail();
  if (type.kind == Kind::kRecord) {
    if (!input.Spend(type.fields.size())) return;
    for (const RecordField& field : type.fields) SkipValue(*field.type, input, depth + 1);
  } else if (type.kind == Kind::kUnion) {
    const uint64_t branch = input.Long();
    branch < type.children.size() ? SkipValue(*type.children[branch], input, depth + 1) : input.Fail();
  } else {
    while (uint64_t count = input.BlockCount()) {
      for (; count > 0 && input.ok(); --count) {
        if (type.kind == Kind::kMap) input.Sized();
        SkipValue(*type.children[0], input, depth + 1);
      }
    }
  }
}

inline void SkipValue(const Node& type, Input& input, int depth) {
  switch (type.kind) {
    case Kind::kNull: break;
    case Kind::kBoolean: input.Bytes(1); break;
    case Kind::kInt:
    case Kind::kLong:
    case Kind::kEnum: input.Long(); break;
    case Kind::kFloat: input.Bytes(sizeof(float)); break;
    case Kind::kDouble: input.Bytes(sizeof(double)); break;
    case Kind::kBytes:
    case Kind::kString: input.Sized(); break;
    case Kind::kFixed: input.Bytes(type.size); break;
    default: SkipComposite(type, input, depth);
  }
}

std::string_view TakeBytes(const Node& type, Input& input) {
  return type.kind == Kind::kFixed ? input.Bytes(type.size) : input.Sized();
}

// Big-endian two's complement. Nothing if it takes over 128 bits.
std::optional<Int128> UnscaledValue(std::string_view bytes) {
  Int128 value = !bytes.empty() && static_cast<int8_t>(bytes[0]) < 0 ? -1 : 0;
  for (const char byte : bytes) {
    if (const Int128 top = value >> 119; top != 0 && top != -1) return std::nullopt;
    value = (value * 256) + static_cast<uint8_t>(byte);
  }
  return value;
}

void SetFloating(ColumnFiller& to, size_t row, double value) {
  to.Set<double>(row, to.type().id() == TypeId::kFloat ? static_cast<float>(value) : value);
}

}  // namespace

StatusOr<RecordReader> RecordReader::Make(SchemaPtr written, SchemaPtr declared, BatchFiller& out) {
  WEIR_ASSIGN_OR_RETURN(ReadStep plan,
                        PlanReading(written->root(), declared ? &declared->root() : nullptr, out.root()));
  return RecordReader(std::move(written), std::move(declared), std::move(plan), out);
}

bool RecordReader::Skip(Input& input) const {
  SkipValue(written_->root(), input, 0);
  return input.ok();
}

// The actions that most fields take, without a call.
[[gnu::always_inline]] inline bool RecordReader::ReadCommonValue(const ReadStep& step, Input& input, size_t row) {
  const ReadStep* chosen = &step;
  if (step.action == Action::kUnion) {
    const uint64_t branch = input.Long();
    if (branch >= step.parts.size()) [[unlikely]] {
      input.Fail();
      return false;
    }
    chosen = &step.parts[branch];
  }
  switch (chosen->action) {
    case Action::kSkip: SkipValue(*chosen->from, input, 0); return true;
    case Action::kDouble: chosen->to->Set(row, input.Fixed<double>()); return true;
    case Action::kInteger: {
      const int64_t value = input.Long();
      chosen->to->Set(row, value);
      return (value >= chosen->least && value <= chosen->most) || RefuseValue(*chosen, std::to_string(value));
    }
    case Action::kText: {
      const std::string_view text = TakeBytes(*chosen->from, input);
      chosen->to->Set(row, text);
      return IsPaddedUtf8(text) || Refuse("is not UTF-8\nread it as BYTES");
    }
    default: return ReadValue(*chosen, input, row);
  }
}

bool RecordReader::ReadValue(const ReadStep& step, Input& input, size_t row) {
  switch (step.action) {
    case Action::kRecord: return ReadRecord(step, input, row);
    case Action::kList: return ReadList(step, input, row);
    case Action::kTime: return ReadTime(step, input, row);
    case Action::kNumber: return ReadNumber(step, input, row);
    case Action::kBoolean: step.to->Set(row, input.Fixed<uint8_t>() != 0); return true;
    case Action::kBytes: step.to->Set(row, TakeBytes(*step.from, input)); return true;
    case Action::kConstant: step.to->SetCopy(row, TakeBytes(*step.from, input)); return true;
    case Action::kSymbol: {
      const uint64_t symbol = input.Long();
      symbol < step.from->symbols.size() ? step.to->SetCopy(row, step.from->symbols[symbol]) : input.Fail();
      return true;
    }
    case Action::kDefault: {
      Input fallback(step.bytes);
      return ReadValue(step.parts[0], fallback, row);
    }
    case Action::kMissing: return Refuse("is missing, and its column is NOT NULL\nlet the column be NULL");
    case Action::kMismatch:
      return Refuse(fmt::format("has the Avro type {}, which cannot be read as {}\nchange the column's type",
                                step.from->Describe(), step.to->type().WithNullable(true).ToString()));
    default: return ReadCommonValue(step, input, row);
  }
}

bool RecordReader::ReadRecord(const ReadStep& step, Input& input, size_t row) {
  step.to->SetPresent(row);
  for (const ReadStep& field : step.parts) {
    if (ReadCommonValue(field, input, row)) [[likely]]
      continue;
    path_ = fmt::format("{}{}{}", field.name, path_.empty() ? "" : ".", path_);
    return false;
  }
  return true;
}

bool RecordReader::ReadList(const ReadStep& step, Input& input, size_t row) {
  const uint32_t first = step.to->element_count();
  while (uint64_t count = input.BlockCount()) {
    for (; count > 0 && input.ok(); --count) {
      const uint32_t element = step.to->AddElement();
      for (const ReadStep& part : step.parts) {
        if (!ReadCommonValue(part, input, element)) return false;
      }
    }
  }
  step.to->Set(row, Range{first, step.to->element_count() - first});
  return true;
}

bool RecordReader::ReadTime(const ReadStep& step, Input& input, size_t row) {
  constexpr int64_t kMillisOfDay = 86'400'000;
  const Type& type = step.to->type();
  const int64_t written = input.Long();
  const bool is_time = type.id() == TypeId::kTime;
  const int digits = std::min(step.scale, is_time ? 3 : type.precision());
  const int64_t kept = digits == step.scale ? written : FloorDiv(written, PowerOfTen(step.scale - digits));
  if (is_time) {
    step.to->Set(row, kept);
    return (kept >= 0 && kept < kMillisOfDay) || RefuseValue(step, std::to_string(written));
  }
  int64_t micros = 0;
  if (__builtin_mul_overflow(kept, PowerOfTen(std::max(0, 6 - digits)), &micros))
    return RefuseValue(step, std::to_string(written));
  type.precision() > 6 ? step.to->Set(row, Int128{kept} * PowerOfTen(9 - digits)) : step.to->Set(row, micros);
  return true;
}

bool RecordReader::ReadNumber(const ReadStep& step, Input& input, size_t row) {
  const Node& from = *step.from;
  const Type& type = step.to->type();
  Decimal value = {.scale = step.scale};
  if (from.is_floating()) {
    const bool is_float = from.kind == Kind::kFloat;
    const double real = is_float ? input.Fixed<float>() : input.Fixed<double>();
    if (type.is_floating()) {
      SetFloating(*step.to, row, real);
      return std::isinf(step.to->at<double>(row)) == std::isinf(real) || RefuseValue(step, fmt::format("{}", real));
    }
    if (!std::isfinite(real)) return RefuseValue(step, fmt::format("{}", real));
    value = is_float ? ShortestDecimal(static_cast<float>(real)) : ShortestDecimal(real);
  } else if (from.is_integer()) {
    value.unscaled = input.Long();
  } else if (const std::optional<Int128> unscaled = UnscaledValue(TakeBytes(from, input))) {
    value.unscaled = *unscaled;
  } else {
    return RefuseValue(step, "a number of over 38 digits");
  }
  const auto refuse = [&] { return RefuseValue(step, fmt::format("{}", DecimalToDouble(value))); };
  if (type.is_floating()) {
    SetFloating(*step.to, row, DecimalToDouble(value));
  } else if (type.id() == TypeId::kDecimal) {
    const std::optional<Int128> fitted = RescaleDecimal(value, type.precision(), type.scale());
    if (!fitted) return refuse();
    step.to->Set(row, *fitted);
  } else {
    const std::optional<Int128> whole = RescaleDecimal(value, kMaxDecimalPrecision, 0);
    const int64_t most = MaxOfInteger(type.id());
    if (!whole || *whole > most || *whole < ~most ||
        (value.scale > 0 && RescaleDecimal({*whole, 0}, kMaxDecimalPrecision, value.scale) != value.unscaled)) {
      return refuse();
    }
    step.to->Set(row, static_cast<int64_t>(*whole));
  }
  return true;
}

bool RecordReader::Refuse(std::string problem) {
  problem_ = std::move(problem);
  return false;
}

bool RecordReader::RefuseValue(const ReadStep& step, const std::string& value) {
  return Refuse(fmt::format("holds {}, which does not fit {}\nwiden the column's type", value,
                            step.to->type().WithNullable(true).ToString()));
}

Status RecordReader::TakeError(const Input& input) {
  const std::string path = std::exchange(path_, "");
  if (!input.ok()) return InvalidArgument("the record is cut short, or is not of its schema\ncheck how it is written");
  return InvalidArgument("{} {}", path.empty() ? "the record" : "the field " + Quoted(path), problem_);
}

}  // namespace weir::avro
