// Literals, which get their values and types as they are read.
#include <algorithm>
#include <cmath>

#include "common/base/strings.h"
#include "common/data/scalar_text.h"
#include "sql/parse/parser.h"

namespace weir::sql {
namespace {

struct IntervalUnit {
  std::string_view name;
  TypeId type;
  // In months or milliseconds.
  int64_t size;
  // What stands before it in a literal of several units, and the bound of its value there.
  char separator = 0;
  int64_t bound = 0;
};

constexpr IntervalUnit kIntervalUnits[] = {
    {"YEAR", TypeId::kIntervalMonths, 12},
    {"MONTH", TypeId::kIntervalMonths, 1, '-', 12},
    {"DAY", TypeId::kIntervalMillis, 86'400'000},
    {"HOUR", TypeId::kIntervalMillis, 3'600'000, ' ', 24},
    {"MINUTE", TypeId::kIntervalMillis, 60'000, ':', 60},
    {"SECOND", TypeId::kIntervalMillis, 1000, ':', 60},
    {"QUARTER", TypeId::kIntervalMonths, 3},
    {"WEEK", TypeId::kIntervalMillis, 604'800'000},
    {"MILLISECOND", TypeId::kIntervalMillis, 1},
};

std::optional<size_t> FindIntervalUnit(const Token& token) {
  std::string_view name = token.text;
  if (name.ends_with('S')) name.remove_suffix(1);
  const auto* unit = std::ranges::find(kIntervalUnits, name, &IntervalUnit::name);
  if (token.kind != Token::Kind::kWord || unit == std::end(kIntervalUnits)) return std::nullopt;
  return unit - std::begin(kIntervalUnits);
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<int64_t> IntervalValue(std::string_view text, size_t first, size_t last) {
  // Ten thousand years, so that no sum of a time and an interval overflows.
  const int64_t max = kIntervalUnits[first].type == TypeId::kIntervalMonths ? 120'000 : 3'652'500 * int64_t{86'400'000};
  text = TrimSpace(text);
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  int64_t total = 0;
  for (size_t i = first; i <= last; ++i) {
    const IntervalUnit& unit = kIntervalUnits[i];
    if (i > first) {
      if (!text.starts_with(unit.separator)) return std::nullopt;
      text.remove_prefix(1);
    }
    const std::optional<int64_t> count = ToInteger(TakeDigits(text));
    if (!count || *count >= (i > first ? unit.bound : max / unit.size)) return std::nullopt;
    total += *count * unit.size;
  }
  if (kIntervalUnits[last].name == "SECOND" && text.starts_with('.')) {
    text.remove_prefix(1);
    total += *ToInteger((std::string(TakeDigits(text)) + "000").substr(0, 3));
  }
  if (!text.empty()) return std::nullopt;
  return negative ? -total : total;
}

template <typename T>
ExprPtr LiteralOf(const Type& type, T value) {
  const MutableColumnPtr column = Column::Make(type);
  column->Append(value);
  return MakeLiteral(column);
}

int FractionDigits(std::string_view text) {
  const size_t point = text.find('.');
  if (point == std::string_view::npos) return 0;
  text.remove_prefix(point + 1);
  return static_cast<int>(TakeDigits(text).size());
}

StatusOr<ExprPtr> NumberLiteral(const std::string& text) {
  if (text.find_first_of("eE") != std::string::npos) {
    const std::optional<double> value = ParseDouble(text);
    if (!value || std::isinf(*value)) return InvalidArgument("{} is out of the range of DOUBLE", Quoted(text));
    return LiteralOf(Type::Double(), *value);
  }
  if (const std::optional<int64_t> value = ToInteger(text)) {
    return MakeInteger(*value, *value >= INT32_MIN && *value <= INT32_MAX ? Type::Int() : Type::BigInt());
  }
  const int scale = FractionDigits(text);
  const int digits = static_cast<int>(std::ranges::count_if(text, [](char c) { return c >= '0' && c <= '9'; }));
  const int precision = std::min(digits, kMaxDecimalPrecision);
  Int128 unscaled = 0;
  if (scale > precision || ParseDecimal(text, precision, scale, unscaled) != DecimalParse::kOk) {
    return InvalidArgument("{} has more than {} digits; with an exponent, it would be a DOUBLE", Quoted(text),
                           kMaxDecimalPrecision);
  }
  return LiteralOf(Type::Decimal(precision, scale), unscaled);
}

StatusOr<ExprPtr> TimeLiteral(std::string_view keyword, std::string_view text) {
  std::string_view example;
  if (keyword == "DATE") {
    const std::optional<int64_t> days = text.find(' ') == std::string_view::npos ? ParseDate(text) : std::nullopt;
    if (days && std::ranges::count(text, '-') == 2) return MakeInteger(*days, Type::Date());
    example = "2024-02-29";
  } else if (keyword == "TIME") {
    if (const auto millis = ParseTime(text)) return MakeInteger(*millis, Type::Time(std::min(FractionDigits(text), 3)));
    example = "13:45:30";
  } else {
    if (const std::optional<Timestamp> value = ParseTimestamp(text)) {
      const MutableColumnPtr column = Column::Make(Type::Timestamp(std::min(FractionDigits(text), 9)));
      AppendTimestamp(*column, *value);
      return MakeLiteral(column);
    }
    example = "2024-02-29 13:45:30.123";
  }
  return InvalidArgument("{} is not a valid {}, such as '{}'", Quoted(text), keyword, example);
}

ExprPtr BytesLiteral(std::string_view bytes) {
  const MutableColumnPtr column = Column::Make(Type(TypeId::kBinary, static_cast<int>(bytes.size())));
  column->AppendCopy(bytes);
  return MakeLiteral(column);
}

}  // namespace

ast::TermPtr Parser::ParseLiteral() {
  const uint32_t begin = Here();
  if (Peek().kind == Token::Kind::kNumber) return Literal(NumberLiteral(Next().text), begin);
  if (Peek(1).kind == Token::Kind::kNumber && !Peek(1).text.starts_with('-') && Accept("-"))
    return Literal(NumberLiteral("-" + Next().text), begin);
  if (Peek().is_variable && (EqualsIgnoreCase(Peek().text, "TRUE") || EqualsIgnoreCase(Peek().text, "FALSE")))
    return Literal(MakeBoolean(EqualsIgnoreCase(Next().text, "TRUE")), begin);
  if (Peek().kind == Token::Kind::kBytes) return Literal(BytesLiteral(Next().text), begin);
  if (Peek(1).kind == Token::Kind::kString) AcceptAny({"_UTF8", "_UTF16", "_LATIN1", "N"});
  if (Peek().kind == Token::Kind::kString) {
    std::string text = Next().text;
    // A string goes on in the next, if a line ends between them.
    while (Peek().kind == Token::Kind::kString && TextOf({From(begin).end, Here()}).find('\n') != std::string::npos) {
      text += Next().text;
    }
    return Literal(MakeText(text), begin);
  }
  if (Peek().kind != Token::Kind::kWord) return nullptr;

  if (Accept("NULL")) return Literal(MakeNull(Type()), begin);
  if (Accept("UNKNOWN")) return Literal(MakeNull(Type::Boolean()), begin);
  if (SeesAny({"TRUE", "FALSE"})) return Literal(MakeBoolean(Next().text == "TRUE"), begin);
  if (SeesAny({"DATE", "TIME", "TIMESTAMP"}) && Peek(1).kind == Token::Kind::kString) {
    const std::string keyword = Next().text;
    return Literal(TimeLiteral(keyword, TrimSpace(Next().text)), begin);
  }
  if (Accept("TIMESTAMP WITH LOCAL TIME ZONE")) {
    const std::string text = ParseString().text;
    return Finish({.kind = ast::Term::Kind::kCast,
                   .function = "CAST",
                   .arguments = {Literal(TimeLiteral("TIMESTAMP", text), begin)},
                   .type = Type::TimestampLtz(std::min(FractionDigits(text), 9))},
                  begin);
  }
  return Sees("INTERVAL") ? ParseInterval() : nullptr;
}

ast::TermPtr Parser::ParseInterval() {
  const uint32_t begin = Here();
  Expect("INTERVAL");
  const int64_t sign = AcceptAny({"-", "+"}) == "-" ? -1 : 1;
  if (Peek().kind != Token::Kind::kString && Peek().kind != Token::Kind::kNumber) {
    const Nesting nesting(*this);
    const ast::TermPtr count = ParsePrimary();
    const IntervalUnit& unit = kIntervalUnits[ParseIntervalUnits().first];
    return Call("*", {Literal(MakeInteger(sign * unit.size, Type(unit.type)), begin), count}, begin);
  }
  const std::string text = Next().text;
  const uint32_t units_begin = Here();
  const auto [first, last] = ParseIntervalUnits();
  const std::optional<int64_t> value = IntervalValue(text, first, last);
  if (!value) {
    return Literal(InvalidArgument("{} is not a valid INTERVAL {}", Quoted(text), TextOf(From(units_begin))), begin);
  }
  return Literal(MakeInteger(sign * *value, Type(kIntervalUnits[first].type)), begin);
}

// A unit that could end an item of a SELECT is its name.
bool Parser::SeesUnitOfDifference() const {
  const bool may_be_last =
      SeesAny({",", ")", ";", "FROM", "UNION", "INTERSECT", "EXCEPT"}, 1) || Peek(1).kind == Token::Kind::kEnd;
  return SeesAny({"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}) && !(may_be_last && nesting() == item_nesting_);
}

// As in Flink, the unit only chooses between months and milliseconds.
ast::TermPtr Parser::ParseTimeDifference(const ast::Term& difference) {
  const uint32_t begin = difference.span.begin;
  const Type type = ParseIntervalType();
  const ast::TermPtr unit = Keyword(type.id() == TypeId::kIntervalMonths ? "MONTH" : "MILLISECOND");
  const ast::TermPtr count = Call("TIMESTAMPDIFF", {unit, difference.arguments[1], difference.arguments[0]}, begin);
  return Call("*", {Literal(MakeInteger(1, type), begin), count}, begin);
}

std::pair<size_t, size_t> Parser::ParseIntervalUnits() {
  const auto parse_unit = [&] {
    const std::optional<size_t> unit = FindIntervalUnit(Peek());
    if (!unit) FailExpected("a unit of time", {"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"});
    Next();
    if (Accept("(")) {
      ParseCount(9);
      if (Accept(",")) ParseCount(9);
      Expect(")");
    }
    return unit.value_or(0);
  };
  const uint32_t begin = Here();
  const size_t first = parse_unit();
  if (!Accept("TO")) return {first, first};
  const size_t last = parse_unit();
  if (last <= first || kIntervalUnits[last].separator == 0 || kIntervalUnits[first].type != kIntervalUnits[last].type) {
    Fail(SqlError(From(begin), fmt::format("there is no INTERVAL {}", TextOf(From(begin)))));
    return {first, first};
  }
  return {first, last};
}

Type Parser::ParseIntervalType() { return Type(kIntervalUnits[ParseIntervalUnits().first].type); }

}  // namespace weir::sql
