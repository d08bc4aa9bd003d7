#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "sql/parse/parser.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

constexpr std::pair<std::string_view, TypeId> kPlainTypes[] = {
    {"BOOLEAN", TypeId::kBoolean}, {"TINYINT", TypeId::kTinyInt}, {"SMALLINT", TypeId::kSmallInt},
    {"INT", TypeId::kInt},         {"INTEGER", TypeId::kInt},     {"BIGINT", TypeId::kBigInt},
    {"FLOAT", TypeId::kFloat},     {"REAL", TypeId::kFloat},      {"DOUBLE PRECISION", TypeId::kDouble},
    {"DOUBLE", TypeId::kDouble},   {"DATE", TypeId::kDate},
};

int NestedDepth(const Type& type) {
  int deepest = 0;
  for (const Field& field : type.fields()) deepest = std::max(deepest, NestedDepth(field.type));
  return deepest + 1;
}

}  // namespace

Type Parser::ParseType() {
  const Nesting nesting(*this);
  const uint32_t begin = Here();
  Type type = ParseBaseType();
  while (true) {
    // In JSON_VALUE, NULL ON EMPTY may follow.
    if (!Sees("NULL ON") && AcceptAny({"NOT NULL", "NULL"}) == "NOT NULL") type = type.WithNullable(false);
    // One level is left for the table's row.
    if (NestedDepth(type) >= kMaxTypeDepth) {
      Fail(SqlError(From(begin), fmt::format("this type nests more than {} levels deep", kMaxTypeDepth - 1)));
    }
    if (Sees("ARRAY WRAPPER")) return type;
    const std::string_view suffix = AcceptAny({"ARRAY", "MULTISET"});
    if (suffix.empty()) return type;
    type = suffix == "ARRAY" ? Type::Array(type) : Type::Multiset(type);
  }
}

int Parser::ParsePrecision(int min, int max, int otherwise) {
  if (!Accept("(")) return otherwise;
  const Span span = Peek().span;
  const int64_t precision = ParseCount(max);
  if (precision < min) Fail(SqlError(span, fmt::format("this must be at least {}", min)));
  Expect(")");
  return static_cast<int>(precision);
}

Type Parser::ParseBaseType() {
  for (const auto& [name, id] : kPlainTypes) {
    if (Accept(name)) return Type(id);
  }
  if (Accept("STRING")) return Type::String();
  if (Accept("BYTES")) return Type::Bytes();
  const auto with_length = [&](TypeId id, int otherwise) { return Type(id, ParsePrecision(1, kMaxLength, otherwise)); };
  if (!AcceptAny({"VARCHAR", "CHAR VARYING", "CHARACTER VARYING"}).empty()) {
    return with_length(TypeId::kVarchar, kMaxLength);
  }
  if (!AcceptAny({"CHAR", "CHARACTER"}).empty()) return with_length(TypeId::kChar, 1);
  if (!AcceptAny({"VARBINARY", "BINARY VARYING"}).empty()) return with_length(TypeId::kVarbinary, kMaxLength);
  if (Accept("BINARY")) return with_length(TypeId::kBinary, 1);

  if (!AcceptAny({"DECIMAL", "DEC", "NUMERIC"}).empty()) {
    if (!Accept("(")) return Type::Decimal(10, 0);
    const Span span = Peek().span;
    const int precision = static_cast<int>(ParseCount(kMaxDecimalPrecision));
    if (precision == 0) Fail(SqlError(span, "a DECIMAL has at least one digit"));
    const int scale = Accept(",") ? static_cast<int>(ParseCount(precision)) : 0;
    Expect(")");
    return Type::Decimal(precision, scale);
  }
  if (SeesAny({"TIME", "TIMESTAMP", "TIMESTAMP_LTZ"})) return ParseTimeType();
  if (Accept("INTERVAL")) return ParseIntervalType();
  if (Accept("ROW")) return ParseRowType();
  if (const std::string_view name = AcceptAny({"ARRAY", "MULTISET", "MAP"}); !name.empty()) {
    Expect("<");
    Type type = ParseType();
    if (name == "MAP") {
      Expect(",");
      type = Type::Map(type, ParseType());
    } else {
      type = name == "ARRAY" ? Type::Array(type) : Type::Multiset(type);
    }
    Expect(">");
    return type;
  }

  if (SeesAny({"RAW", "VARIANT", "STRUCTURED", "DESCRIPTOR"})) {
    Fail(NotSupported(Peek().span, "the type " + Peek().text));
  } else if (Sees("TEXT")) {
    Fail(SqlError(Peek().span, fmt::format("unknown type {}", Quoted(TextOf(Peek().span))), "did you mean 'STRING'?"));
  }
  FailExpected("a type", {"BOOLEAN", "TINYINT",   "SMALLINT",      "INT",     "INTEGER", "BIGINT",   "FLOAT",
                          "DOUBLE",  "DECIMAL",   "STRING",        "VARCHAR", "CHAR",    "BYTES",    "DATE",
                          "TIME",    "TIMESTAMP", "TIMESTAMP_LTZ", "ARRAY",   "MAP",     "MULTISET", "ROW"});
  return {};
}

Type Parser::ParseTimeType() {
  const std::string name = Next().text;
  const int precision = ParsePrecision(0, 9, name == "TIME" ? 0 : 6);
  Refuse({"WITH TIME ZONE"}, "TIMESTAMP_LTZ holds an instant");
  Accept("WITHOUT TIME ZONE");
  if (name == "TIME") return Type::Time(std::min(precision, 3));
  const bool local = name == "TIMESTAMP_LTZ" || Accept("WITH LOCAL TIME ZONE");
  return local ? Type::TimestampLtz(precision) : Type::Timestamp(precision);
}

Type Parser::ParseRowType() {
  if (Accept("<>")) return Type::Row({});
  const std::string_view closer = ExpectAny({"<", "("}) == "<" ? ">" : ")";
  std::vector<Field> fields;
  std::set<std::string> names;
  do {
    const ast::Name name = ParseAnyName();
    if (!names.insert(name.text).second) {
      Fail(SqlError(name.span, fmt::format("this ROW already has a field {}", Quoted(name.text))));
    }
    if (names.size() > kMaxColumns) Fail(SqlError(name.span, fmt::format("a ROW has at most {} fields", kMaxColumns)));
    fields.push_back({name.text, ParseType()});
    if (Accept("COMMENT") || Peek().kind == Token::Kind::kString) ParseString();
  } while (Accept(","));
  Expect(closer);
  return Type::Row(std::move(fields));
}

}  // namespace weir::sql
