// The FROM clause: tables, joins, window functions and MATCH_RECOGNIZE.
#include "common/base/strings.h"
#include "sql/parse/parser.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

constexpr int64_t kMaxRepetitions = 1'000'000;

ast::RelationPtr ShareRelation(ast::Relation relation) {
  return std::make_shared<const ast::Relation>(std::move(relation));
}

}  // namespace

// As in Flink, a comma binds as a CROSS JOIN does.
ast::RelationPtr Parser::ParseJoins() {
  ast::RelationPtr left = ParseRelation();
  for (int count = 1;; ++count) {
    const uint32_t begin = Here();
    ast::Join join;
    bool needs_condition = false;
    if (!ParseJoinOperator(join, needs_condition)) return left;
    const Span span = From(begin);
    if (count >= kMaxNesting) Fail(SqlError(span, fmt::format("FROM joins more than {} tables", kMaxNesting)));
    join.left = std::move(left);
    join.right = ParseRelation();
    if (needs_condition) {
      if (Accept("USING")) {
        join.using_columns = ParseNameList();
      } else {
        Expect("ON");
        join.condition = ParseTerm();
      }
    }
    left = ShareRelation({.span = span, .node = std::move(join)});
  }
}

bool Parser::ParseJoinOperator(ast::Join& join, bool& needs_condition) {
  using Kind = ast::Join::Kind;
  Refuse({"CROSS APPLY", "OUTER APPLY"}, "use JOIN LATERAL");
  Refuse({"LEFT SEMI JOIN", "LEFT ANTI JOIN"}, "use EXISTS or NOT EXISTS");
  if (!AcceptAny({",", "CROSS JOIN"}).empty()) return true;
  join.natural = Accept("NATURAL");
  const std::string_view side = AcceptAny({"INNER", "LEFT", "RIGHT", "FULL"});
  if (!join.natural && side.empty() && !Sees("JOIN")) return false;
  join.kind = side == "LEFT"    ? Kind::kLeft
              : side == "RIGHT" ? Kind::kRight
              : side == "FULL"  ? Kind::kFull
                                : Kind::kInner;
  if (join.kind != Kind::kInner) Accept("OUTER");
  Expect("JOIN");
  needs_condition = !join.natural;
  return true;
}

ast::RelationPtr Parser::ParseRelation() {
  const uint32_t begin = Here();
  ast::Relation relation;
  ParseRelationPrimary(relation);
  relation.span = From(begin);
  if (Accept("FOR")) {
    const Nesting nesting(*this);
    Expect("SYSTEM_TIME AS OF");
    relation.as_of = ParseSum();
  }
  ParseRelationAlias(relation);
  if (Sees("MATCH_RECOGNIZE")) {
    const Span span = Next().span;
    ast::MatchRecognize match{.input = ShareRelation(std::move(relation))};
    ParseMatchRecognize(match);
    relation = {.span = span, .node = std::move(match)};
    ParseRelationAlias(relation);
  }
  Refuse({"TABLESAMPLE"});
  return ShareRelation(std::move(relation));
}

void Parser::ParseRelationAlias(ast::Relation& relation) {
  Refuse({"PIVOT (", "UNPIVOT ("});
  if (std::optional<ast::Name> alias = ParseAlias()) {
    relation.alias = std::move(alias);
    if (Sees("(")) relation.column_aliases = ParseNameList();
  }
}

void Parser::ParseRelationPrimary(ast::Relation& relation) {
  const bool lateral = Accept("LATERAL");
  if (Accept("(")) {
    if (SeesQuery()) {
      relation.node = ast::Subquery{ParseQuery(), lateral};
    } else {
      const Nesting nesting(*this);
      relation = *ParseJoins();
    }
    Expect(")");
  } else if (Accept("TABLE (")) {
    ParseTableFunction(relation);
    Expect(")");
  } else if (SeesName() && Sees("(", 1)) {
    ParseTableFunction(relation);
  } else {
    relation.node = ast::TableName{ParsePath("a table"), ParseHints()};
  }
}

void Parser::ParseTableFunction(ast::Relation& relation) {
  const Nesting nesting(*this);
  if (Accept("UNNEST (")) {
    ast::Unnest unnest{ParseTerm()};
    if (Sees(",")) Fail(NotSupported(Peek().span, "UNNEST of several collections"));
    Expect(")");
    unnest.with_ordinality = Accept("WITH ORDINALITY");
    relation.node = std::move(unnest);
    return;
  }
  if (SeesName() && !SeesAny({"TUMBLE", "HOP", "CUMULATE", "SESSION"})) {
    relation.node = ast::Unnest{.collection = ParseCall(), .is_function = true};
    return;
  }
  ast::WindowFunction window{.function = ParseName("a table function")};
  window.function.text = ToUpper(window.function.text);
  Expect("(");
  do {
    ast::Name name;
    if (Sees("=>", 1)) {
      name = ParseAnyName();
      name.text = ToUpper(name.text);
      Next();
    }
    if (name.text == "DATA" || (name.text.empty() && !window.input)) {
      ParseWindowInput(window);
    } else if (name.text == "TIMECOL" || (name.text.empty() && !window.time_column)) {
      Expect("DESCRIPTOR (");
      window.time_column = ParseTerm();
      Expect(")");
    } else {
      window.intervals.push_back({std::move(name), ParseTerm()});
    }
  } while (Accept(","));
  Expect(")");
  if (!window.input || !window.time_column) {
    Fail(SqlError(window.function.span, window.function.text + " needs a table and a time column",
                  fmt::format("write {}(TABLE t, DESCRIPTOR(time_column), INTERVAL ...)", window.function.text)));
  }
  relation.node = std::move(window);
}

void Parser::ParseWindowInput(ast::WindowFunction& window) {
  const uint32_t begin = Here();
  ast::Relation input;
  if (!Sees("(")) Expect("TABLE");
  ParseRelationPrimary(input);
  input.span = From(begin);
  window.input = ShareRelation(std::move(input));
  if (!Accept("PARTITION BY")) return;
  const bool parenthesized = Accept("(");
  do {
    window.partition_by.push_back(ParseTerm());
  } while (!Sees(", DESCRIPTOR (") && !Sees("=>", 2) && Accept(","));
  if (parenthesized) Expect(")");
}

void Parser::ParseMatchRecognize(ast::MatchRecognize& match) {
  using Skip = ast::MatchRecognize::Skip;
  Expect("(");
  if (Accept("PARTITION BY")) match.partition_by = ParseTerms();
  Expect("ORDER");
  match.order_by = ParseOrderItems();
  if (Accept("MEASURES")) {
    do {
      if (SeesName(1) && !Sees("AS", 1)) AcceptAny({"FINAL", "RUNNING"});
      ast::TermPtr term = ParseTerm();
      Expect("AS");
      match.measures.push_back({std::move(term), ParseName()});
    } while (Accept(","));
  }
  Refuse({"ALL ROWS PER MATCH"}, "use ONE ROW PER MATCH");
  Accept("ONE ROW PER MATCH");
  if (Accept("AFTER")) {
    Expect("MATCH SKIP");
    const std::string_view skip = ExpectAny({"TO NEXT ROW", "PAST LAST ROW", "TO FIRST", "TO LAST", "TO"});
    match.skip = skip == "TO NEXT ROW"     ? Skip::kToNextRow
                 : skip == "PAST LAST ROW" ? Skip::kPastLastRow
                 : skip == "TO FIRST"      ? Skip::kToFirst
                                           : Skip::kToLast;
    if (!skip.ends_with("ROW")) match.skip_variable = ParseName("a pattern variable");
  }
  Expect("PATTERN (");
  do {
    match.pattern.push_back(ParsePatternElement());
  } while (!AtEnd() && !Sees(")"));
  Expect(")");
  if (Accept("WITHIN")) match.within = ParseInterval();
  Refuse({"SUBSET"});
  Expect("DEFINE");
  do {
    ast::Name variable = ParseName("a pattern variable");
    Expect("AS");
    match.definitions.push_back({ParseTerm(), std::move(variable)});
  } while (Accept(","));
  Expect(")");
}

ast::MatchRecognize::Element Parser::ParsePatternElement() {
  if (SeesAny({"(", "|", "^", "$", "{", "PERMUTE ("})) {
    Fail(NotSupported(Peek().span, fmt::format("{} in a PATTERN", Quoted(Peek().text)),
                      "a pattern is a sequence of variables, each with an optional quantifier"));
  }
  ast::MatchRecognize::Element element{.variable = ParseName("a pattern variable")};
  const uint32_t begin = Here();
  const std::string_view quantifier = AcceptAny({"*", "+", "?", "{"});
  if (quantifier.empty()) return element;
  if (quantifier == "{") {
    element.min_count = Sees(",") ? 0 : ParseCount(kMaxRepetitions);
    element.max_count = element.min_count;
    if (Accept(","))
      element.max_count = Sees("}") ? std::nullopt : std::optional<uint32_t>(ParseCount(kMaxRepetitions));
    Expect("}");
    if (element.max_count && *element.max_count < std::max(element.min_count, 1U)) {
      Fail(SqlError(From(begin), fmt::format("the quantifier {} allows no row", TextOf(From(begin)))));
    }
  } else {
    element.min_count = quantifier == "+" ? 1 : 0;
    if (quantifier != "?") element.max_count.reset();
  }
  element.reluctant = Accept("?");
  return element;
}

}  // namespace weir::sql
