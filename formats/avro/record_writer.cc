#include "formats/avro/record_writer.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/strings.h"
#include "common/data/decimal.h"
#include "formats/avro/binary.h"

namespace weir::avro {
namespace {

// Whether every value of the type has a place in the Avro type, children aside.
bool Suits(const Type& type, const Node& to) {
  const bool is_plain = to.logical == Logical::kNone;
  switch (type.id()) {
    case TypeId::kNull: return true;
    case TypeId::kBoolean: return to.kind == Kind::kBoolean;
    case TypeId::kBigInt: return to.kind == Kind::kLong;
    case TypeId::kFloat: return to.is_floating();
    case TypeId::kDouble: return to.kind == Kind::kDouble;
    case TypeId::kDecimal: return to.logical == Logical::kDecimal;
    case TypeId::kDate: return to.is_integer() && (is_plain || to.logical == Logical::kDate);
    case TypeId::kTime: return to.is_integer() && (is_plain || to.logical == Logical::kTime);
    case TypeId::kArray: return to.kind == Kind::kArray;
    case TypeId::kMap:
    case TypeId::kMultiset: return to.kind == Kind::kMap && type.child(0).is_text();
    case TypeId::kRow: return to.kind == Kind::kRecord;
    default: break;
  }
  if (type.is_timestamp()) return to.kind == Kind::kLong && (is_plain || to.is_timestamp());
  if (type.is_text()) return to.kind == Kind::kString || to.kind == Kind::kEnum;
  return type.is_integer() ? to.is_integer() : type.is_binary() && to.is_binary();
}

Status Unsuited(const Type& type, const Node& to, const std::string& name) {
  return InvalidArgument("{} is {}, which cannot be written as the schema's {}", name.empty() ? "a row" : Quoted(name),
                         type.WithNullable(true).ToString(), to.Describe());
}

}  // namespace

StatusOr<RecordWriter> RecordWriter::Make(const Type& row_type, SchemaPtr schema) {
  WEIR_ASSIGN_OR_RETURN(Step plan, Plan(row_type, schema->root(), ""));
  return RecordWriter(std::move(schema), std::move(plan));
}

StatusOr<RecordWriter::Step> RecordWriter::Plan(const Type& type, const Node& to, const std::string& name) {
  if (to.kind == Kind::kUnion) return PlanUnion(type, to, name);
  if (!Suits(type, to)) return Unsuited(type, to, name);
  Step step = {.to = &to, .name = name};
  if (to.kind == Kind::kNull) step.null = "";
  if (type.id() == TypeId::kRow) WEIR_RETURN_IF_ERROR(PlanFields(type, step));
  if (type.layout() != Layout::kList) return step;
  static const Node key = {Kind::kString};
  if (to.kind == Kind::kMap) step.parts.push_back({.to = &key, .name = name});
  WEIR_ASSIGN_OR_RETURN(step.parts.emplace_back(), Plan(type.fields().back().type, *to.children[0], name));
  return step;
}

StatusOr<RecordWriter::Step> RecordWriter::PlanUnion(const Type& type, const Node& to, const std::string& name) {
  StatusOr<Step> step = Unsuited(type, to, name);
  std::optional<std::string> null;
  for (size_t branch = 0; branch < to.children.size(); ++branch) {
    const Node& choice = *to.children[branch];
    if (choice.kind == Kind::kNull) WriteLong(static_cast<int64_t>(branch), null.emplace());
    if (step.ok() || !Suits(type, choice)) continue;
    step = Plan(type, choice, name);
    if (step.ok()) WriteLong(static_cast<int64_t>(branch), step->prefix);
  }
  if (step.ok()) step->null = null;
  return step;
}

Status RecordWriter::PlanFields(const Type& type, Step& record) {
  const std::string parent = record.name.empty() ? "" : record.name + ".";
  for (const Field& field : type.fields()) {
    if (std::ranges::count(record.to->fields, field.name, &RecordField::name) == 0)
      return InvalidArgument("the schema has no field {}", Quoted(parent + field.name));
  }
  for (const RecordField& field : record.to->fields) {
    Step& step = record.parts.emplace_back();
    if (const std::optional<size_t> column = type.FindField(field.name)) {
      WEIR_ASSIGN_OR_RETURN(step, Plan(type.child(*column), *field.type, parent + field.name));
      step.column = *column;
    } else if (field.default_value) {
      step.prefix = *field.default_value;
    } else {
      return InvalidArgument("the schema's field {} has neither a column nor a default", Quoted(parent + field.name));
    }
  }
  return OkStatus();
}

void RecordWriter::Write(const Batch& batch, size_t row, std::string& out) {
  out += plan_.prefix;
  for (const Step& field : plan_.parts) {
    if (field.has_column()) {
      WriteValue(field, batch.column(field.column), row, out);
    } else {
      out += field.prefix;
    }
  }
}

void RecordWriter::WriteValue(const Step& step, const Column& column, size_t row, std::string& out) {
  if (column.IsNull(row)) {
    if (!step.null) return Refuse(step, "a NULL");
    out += *step.null;
    return;
  }
  for (const char byte : step.prefix) out += byte;
  const Type& type = column.type();
  if (type.is_timestamp() || type.id() == TypeId::kTime) return WriteTime(step, column, row, out);
  switch (column.layout()) {
    case Layout::kBool: return PutFixed(out, column.at<bool>(row));
    case Layout::kInt64: return WriteLong(column.at<int64_t>(row), out);
    case Layout::kDouble:
      return step.to->kind == Kind::kFloat ? PutFixed<float>(out, column.at<double>(row))
                                           : PutFixed(out, column.at<double>(row));
    case Layout::kInt128: return WriteDecimal(step, column, row, out);
    case Layout::kString: return WriteText(step, column.at<std::string_view>(row), out);
    case Layout::kList: return WriteList(step, column, column.at<Range>(row), out);
    case Layout::kStruct:
      for (const Step& field : step.parts) {
        if (field.has_column()) {
          WriteValue(field, column.child(field.column), row, out);
        } else {
          out += field.prefix;
        }
      }
  }
}

void RecordWriter::WriteList(const Step& step, const Column& column, Range range, std::string& out) {
  if (range.size > 0) WriteLong(range.size, out);
  for (size_t element = range.offset; element < range.offset + range.size; ++element) {
    for (size_t i = 0; i < step.parts.size(); ++i) WriteValue(step.parts[i], column.child(i), element, out);
  }
  WriteLong(0, out);
}

void RecordWriter::WriteTime(const Step& step, const Column& column, size_t row, std::string& out) {
  const bool in_nanos = column.layout() == Layout::kInt128;
  // Both in digits of a second.
  int held = column.type().is_timestamp() ? 6 : 3;
  if (in_nanos) held = 9;
  const int wanted = step.to->logical == Logical::kNone ? 3 : step.to->scale;
  Int128 value = in_nanos ? column.at<Int128>(row) : column.at<int64_t>(row);
  if (wanted >= held) {
    value *= PowerOfTen(wanted - held);
  } else if (const int64_t unit = PowerOfTen(held - wanted); in_nanos) {
    value = (value - (value < 0 ? unit - 1 : 0)) / unit;
  } else {
    value = FloorDiv(static_cast<int64_t>(value), unit);
  }
  if (value != static_cast<int64_t>(value)) return Refuse(step, "a time so far from 1970");
  WriteLong(static_cast<int64_t>(value), out);
}

void RecordWriter::WriteDecimal(const Step& step, const Column& column, size_t row, std::string& out) {
  const Node& to = *step.to;
  const std::optional<Int128> value = RescaleDecimal({column.at<Int128>(row), column.type().scale()},
                                                     std::min(to.precision, kMaxDecimalPrecision), to.scale);
  size_t size = 1;
  for (Int128 rest = value.value_or(0) >> 7; rest != 0 && rest != -1; rest >>= 8) ++size;
  if (!value || (to.kind == Kind::kFixed && (size > to.size || to.size > kMaxLength / 2)))
    return Refuse(step, "so large a number");
  if (to.kind == Kind::kFixed) {
    size = to.size;
  } else {
    WriteLong(static_cast<int64_t>(size), out);
  }
  // Big-endian. Bytes beyond the sixteenth repeat the sign.
  while (size-- > 0) out += static_cast<char>(*value >> std::min<size_t>(8 * size, 127));
}

void RecordWriter::WriteText(const Step& step, std::string_view text, std::string& out) {
  const Node& to = *step.to;
  if (to.kind == Kind::kEnum) {
    const auto symbol = std::ranges::find(to.symbols, text);
    return symbol != to.symbols.end() ? WriteLong(symbol - to.symbols.begin(), out) : Refuse(step, Quoted(text));
  }
  if (to.kind != Kind::kFixed) return WriteSized(text, out);
  if (text.size() != to.size) return Refuse(step, fmt::format("{} bytes", text.size()));
  out += text;
}

void RecordWriter::Refuse(const Step& step, std::string_view value) {
  if (!status_.ok()) return;
  status_ = InvalidArgument("cannot write {} in {} as Avro's {}; change the value or the schema", value,
                            Quoted(step.name), step.to->Describe());
}

}  // namespace weir::avro
