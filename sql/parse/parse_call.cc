// Function calls, some of which have keywords among their arguments.
#include <algorithm>

#include "common/base/strings.h"
#include "sql/parse/parser.h"

namespace weir::sql {

using ast::Term;
using ast::TermPtr;

TermPtr Parser::ParseCall() {
  const uint32_t begin = Here();
  Term call{.kind = Term::Kind::kCall, .function = ToUpper(Next().text)};
  Expect("(");
  if (!ParseSpecialArguments(call) && !ParseJsonArguments(call)) {
    call.distinct = AcceptAny({"DISTINCT", "ALL"}) == "DISTINCT";
    if (call.function == "COUNT" && Accept("*")) {
      if (call.distinct) Fail(NotSupported(From(begin), "COUNT(DISTINCT *)", "name the columns"));
    } else if (!Sees(")")) {
      if (Sees("=>", 1)) Fail(NotSupported(Peek().span, fmt::format("a named argument of {}", call.function)));
      call.arguments = ParseTerms();
    }
    if (Sees("ORDER BY")) Fail(NotSupported(Peek().span, fmt::format("ORDER BY inside {}", call.function)));
    if (Accept("IGNORE NULLS")) call.function += " IGNORE NULLS";
    Accept("RESPECT NULLS");
  }
  Expect(")");
  ParseCallSuffixes(call);
  return Finish(std::move(call), begin);
}

void Parser::ParseCallSuffixes(Term& call) {
  Refuse({"WITHIN GROUP"});
  if (Accept("IGNORE NULLS")) call.function += " IGNORE NULLS";
  Accept("RESPECT NULLS");
  if (Accept("FILTER (")) {
    Expect("WHERE");
    call.filter = ParseTerm();
    Expect(")");
  }
  if (!Accept("OVER")) return;
  ast::WindowSpec window;
  if (Sees("(")) {
    window = ParseWindowSpec();
  } else {
    window.base = ParseName("a window");
    window.span = window.base->span;
  }
  call.over = std::make_shared<const ast::WindowSpec>(std::move(window));
}

bool Parser::ParseSpecialArguments(Term& call) {
  const std::string& function = call.function;
  Terms& arguments = call.arguments;
  // Reads one more argument if the keyword, or a comma in its place, comes next.
  const auto optional_argument = [&](std::string_view keyword) {
    if (!AcceptAny({keyword, ","}).empty()) arguments.push_back(ParseTerm());
  };

  if (function == "CAST" || function == "TRY_CAST") {
    call.kind = Term::Kind::kCast;
    arguments = {ParseTerm()};
    Expect("AS");
    call.type = ParseType();
  } else if (function == "EXTRACT") {
    arguments = {ParseTimeUnit()};
    Expect("FROM");
    arguments.push_back(ParseTerm());
  } else if (function == "TIMESTAMPADD" || function == "TIMESTAMPDIFF") {
    arguments = {ParseTimeUnit()};
    while (Accept(",")) arguments.push_back(ParseTerm());
  } else if (function == "FLOOR" || function == "CEIL" || function == "CEILING") {
    arguments = {ParseTerm()};
    if (Accept("TO")) arguments.push_back(ParseTimeUnit());
  } else if (function == "POSITION") {
    const Nesting nesting(*this);
    arguments = {ParseSum()};
    Expect("IN");
    arguments.push_back(ParseTerm());
    optional_argument("FROM");
  } else if (function == "SUBSTRING" || function == "OVERLAY") {
    arguments = {ParseTerm()};
    if (function == "OVERLAY") optional_argument("PLACING");
    optional_argument("FROM");
    optional_argument("FOR");
  } else if (function == "TRIM") {
    ParseTrimArguments(arguments);
  } else {
    return false;
  }
  return true;
}

void Parser::ParseTrimArguments(Terms& arguments) {
  const std::string_view side = AcceptAny({"BOTH", "LEADING", "TRAILING"});
  arguments = {Keyword(side.empty() ? "BOTH" : side), Keyword(" ")};
  Accept("FROM");
  arguments.push_back(ParseTerm());
  if (Accept("FROM")) arguments[1] = std::exchange(arguments[2], ParseTerm());
}

TermPtr Parser::ParseTimeUnit() {
  static const std::vector<std::string> units = {
      "MILLENNIUM", "CENTURY", "DECADE", "YEAR",   "ISOYEAR", "QUARTER",     "MONTH",       "WEEK",       "DAY",  "DOY",
      "DOW",        "ISODOW",  "HOUR",   "MINUTE", "SECOND",  "MILLISECOND", "MICROSECOND", "NANOSECOND", "EPOCH"};
  std::string_view unit = Peek().text;
  if (unit.starts_with("SQL_TSI_")) unit.remove_prefix(8);
  if (unit.ends_with('S')) unit.remove_suffix(1);
  if (unit == "DAYOFWEEK") unit = "DOW";
  if (unit == "DAYOFYEAR") unit = "DOY";
  if (Peek().kind != Token::Kind::kWord || std::ranges::find(units, unit) == units.end()) {
    FailExpected("a unit of time", {"YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND"});
  }
  Next();
  return Keyword(unit);
}

bool Parser::ParseJsonArguments(Term& call) {
  const std::string function = call.function;
  Terms& arguments = call.arguments;
  if (function == "JSON_EXISTS" || function == "JSON_VALUE" || function == "JSON_QUERY") {
    arguments = {ParseTerm()};
    Expect(",");
    arguments.push_back(ParseTerm());
    if (function == "JSON_EXISTS") {
      const std::string_view on_error = AcceptAny({"TRUE", "FALSE", "UNKNOWN", "ERROR"});
      if (!on_error.empty()) Expect("ON ERROR");
      arguments.push_back(Keyword(on_error.empty() ? "FALSE" : on_error));
      return true;
    }
    arguments.push_back(Literal(MakeNull(Accept("RETURNING") ? ParseType() : Type::String()), Here()));
    function == "JSON_VALUE" ? ParseJsonValueClauses(arguments) : ParseJsonQueryClauses(arguments);
    return true;
  }

  const bool is_object = function == "JSON_OBJECT" || function == "JSON_OBJECTAGG";
  if (!is_object && function != "JSON_ARRAY" && function != "JSON_ARRAYAGG") return false;
  if (!SeesAny({")", "NULL ON NULL", "ABSENT ON NULL"})) {
    do {
      is_object ? ParseJsonMember(arguments) : arguments.push_back(ParseTerm());
    } while (Accept(","));
  }
  const std::string_view clause = AcceptAny({"NULL ON NULL", "ABSENT ON NULL"});
  const bool keeps_nulls = clause.empty() ? is_object : clause == "NULL ON NULL";
  if (!function.ends_with("AGG")) {
    arguments.insert(arguments.begin(), Keyword(keeps_nulls ? "NULL" : "ABSENT"));
  } else if (keeps_nulls) {
    call.function += " NULL ON NULL";
  }
  return true;
}

void Parser::ParseJsonMember(Terms& arguments) {
  if (!SeesAny({"VALUE", ",", ":"}, 1)) Accept("KEY");
  arguments.push_back(ParseTerm());
  if (AcceptAny({",", ":"}).empty()) Expect("VALUE");
  arguments.push_back(ParseTerm());
}

void Parser::ParseJsonValueClauses(Terms& arguments) {
  const TermPtr null = Literal(MakeNull(Type()), Here());
  const size_t on_empty = arguments.size();
  arguments.insert(arguments.end(), {Keyword("NULL"), null, Keyword("NULL"), null});
  for (std::string_view behavior; !(behavior = AcceptAny({"NULL", "ERROR", "DEFAULT"})).empty();) {
    const TermPtr fallback = behavior == "DEFAULT" ? ParseTerm() : null;
    const size_t slot = on_empty + (ExpectAny({"ON EMPTY", "ON ERROR"}) == "ON ERROR" ? 2 : 0);
    arguments[slot] = Keyword(behavior);
    arguments[slot + 1] = fallback;
  }
}

void Parser::ParseJsonQueryClauses(Terms& arguments) {
  std::string_view wrapper = "WITHOUT";
  if (const std::string_view with = AcceptAny({"WITH", "WITHOUT"}); !with.empty()) {
    if (with == "WITH") {
      wrapper = AcceptAny({"CONDITIONAL", "UNCONDITIONAL"}) == "CONDITIONAL" ? "CONDITIONAL" : "UNCONDITIONAL";
    }
    Accept("ARRAY");
    Expect("WRAPPER");
  }
  const size_t on_empty = arguments.size() + 1;
  arguments.insert(arguments.end(), {Keyword(wrapper), Keyword("NULL"), Keyword("NULL")});
  for (std::string_view behavior; !(behavior = AcceptAny({"NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT"})).empty();) {
    const size_t slot = on_empty + (ExpectAny({"ON EMPTY", "ON ERROR"}) == "ON ERROR" ? 1 : 0);
    arguments[slot] = Keyword(behavior);
  }
}

}  // namespace weir::sql
