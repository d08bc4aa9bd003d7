// Queries and their clauses, but for FROM.
#include "common/base/strings.h"
#include "sql/parse/parser.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

// So that an offset and a limit can be added.
constexpr int64_t kMaxRowCount = INT64_MAX / 2;

ast::QueryPtr ShareQuery(ast::Query query) { return std::make_shared<const ast::Query>(std::move(query)); }

}  // namespace

ast::QueryPtr Parser::ParseQuery() {
  const Nesting nesting(*this);
  const uint32_t begin = Here();
  std::vector<ast::CommonTable> with = ParseWith();
  ast::Query query = ParseSetOperations(/*intersections=*/false);
  query.with = std::move(with);
  if (Accept("ORDER")) query.order_by = ParseOrderItems();
  ParseLimit(query);
  query.span = From(begin);
  return ShareQuery(std::move(query));
}

std::vector<ast::CommonTable> Parser::ParseWith() {
  std::vector<ast::CommonTable> tables;
  if (SeesName(2)) Refuse({"WITH RECURSIVE"});
  if (!Accept("WITH")) return tables;
  do {
    ast::CommonTable& table = tables.emplace_back();
    table.name = ParseName();
    if (Sees("(")) table.columns = ParseNameList();
    Expect("AS (");
    table.query = ParseQuery();
    Expect(")");
  } while (Accept(","));
  return tables;
}

// INTERSECT binds more tightly than UNION and EXCEPT.
ast::Query Parser::ParseSetOperations(bool intersections) {
  const uint32_t begin = Here();
  const auto parse_operand = [&] { return intersections ? ParseQueryPrimary() : ParseSetOperations(true); };
  ast::Query query = parse_operand();
  for (int depth = 0; intersections ? Sees("INTERSECT") : SeesAny({"UNION", "EXCEPT", "MINUS"});) {
    const Token& token = Next();
    const ast::Name name{token.text == "MINUS" ? "EXCEPT" : token.text, token.span};
    const bool all = AcceptAny({"ALL", "DISTINCT"}) == "ALL";
    const auto* open = std::get_if<ast::SetOperation>(&query.body);
    if (open == nullptr || open->name.text != name.text || open->all != all) {
      if (++depth > kMaxNesting) {
        Fail(SqlError(name.span, fmt::format("set operations nest more than {} levels deep", kMaxNesting)));
      }
      ast::SetOperation operation{name, all, {ShareQuery(std::move(query))}};
      query = ast::Query{.body = std::move(operation)};
    }
    std::get<ast::SetOperation>(query.body).inputs.push_back(ShareQuery(parse_operand()));
    query.span = From(begin);
  }
  return query;
}

ast::Query Parser::ParseQueryPrimary() {
  const uint32_t begin = Here();
  ast::Query query;
  const std::string_view start = ExpectAny({"SELECT", "VALUES", "TABLE", "("});
  if (start == "SELECT") {
    ParseSelect(std::get<ast::Select>(query.body));
  } else if (start == "VALUES") {
    query.body = ParseValues();
  } else if (start == "TABLE") {
    ast::Select& select = std::get<ast::Select>(query.body);
    select.from = ParseRelation();
    select.items.push_back({Finish({.kind = ast::Term::Kind::kStar}, begin)});
  } else if (start == "(") {
    query.body = ParseQuery();
    Expect(")");
  }
  query.span = From(begin);
  return query;
}

void Parser::ParseLimit(ast::Query& query) {
  const auto parse_limit = [&] {
    if (Accept("LIMIT") && !Accept("ALL")) query.limit = ParseCount(kMaxRowCount);
  };
  parse_limit();
  if (Accept("OFFSET")) {
    query.offset = ParseCount(kMaxRowCount);
    AcceptAny({"ROW", "ROWS"});
  }
  if (query.limit) return;
  parse_limit();
  if (!query.limit && Accept("FETCH")) {
    ExpectAny({"FIRST", "NEXT"});
    query.limit = SeesAny({"ROW", "ROWS"}) ? 1 : ParseCount(kMaxRowCount);
    ExpectAny({"ROW", "ROWS"});
    Refuse({"WITH TIES"}, "filter on RANK() instead");
    Expect("ONLY");
  }
}

void Parser::ParseSelect(ast::Select& select) {
  select.hints = ParseHints();
  select.distinct = AcceptAny({"DISTINCT", "ALL"}) == "DISTINCT";
  do {
    const uint32_t begin = Here();
    if (Sees("FROM") && !select.items.empty()) {
      Fail(SqlError(Peek().span, "expected an expression, found FROM", "remove the comma before it"));
    }
    const int outer_item = std::exchange(item_nesting_, nesting() + 1);
    const ast::TermPtr term = Accept("*") ? Finish({.kind = ast::Term::Kind::kStar}, begin) : ParseTerm();
    item_nesting_ = outer_item;
    select.items.push_back({term, term->kind == ast::Term::Kind::kStar ? std::nullopt : ParseAlias()});
  } while (Accept(","));

  if (Accept("FROM")) select.from = ParseJoins();
  if (Accept("WHERE")) select.where = ParseTerm();
  if (Accept("GROUP")) {
    Expect("BY");
    do {
      select.group_by.push_back(ParseGroupItem());
    } while (Accept(","));
  }
  if (Accept("HAVING")) select.having = ParseTerm();
  if (Accept("WINDOW")) {
    do {
      ast::Name name = ParseName();
      Expect("AS");
      select.windows.push_back({std::move(name), ParseWindowSpec()});
    } while (Accept(","));
  }
  if (Accept("QUALIFY")) select.qualify = ParseTerm();
}

ast::Values Parser::ParseValues() {
  ast::Values values;
  for (ast::TermPtr& row : ParseTerms()) {
    if (!row->IsCall("ROW")) {
      auto wrapped = std::make_shared<ast::Term>(
          ast::Term{.kind = ast::Term::Kind::kCall, .span = row->span, .function = "ROW", .arguments = {row}});
      row = std::move(wrapped);
    }
    values.rows.push_back(std::move(row));
  }
  return values;
}

ast::GroupItem Parser::ParseGroupItem() {
  using Kind = ast::GroupItem::Kind;
  const Nesting nesting(*this);
  const uint32_t begin = Here();
  ast::GroupItem item;
  if (const std::string_view start = AcceptAny({"ROLLUP (", "CUBE (", "GROUPING SETS ("}); !start.empty()) {
    item.kind = start == "ROLLUP (" ? Kind::kRollup : start == "CUBE (" ? Kind::kCube : Kind::kSets;
    do {
      item.items.push_back(ParseGroupItem());
      if (item.kind != Kind::kSets && item.items.back().kind != Kind::kTerms) {
        Fail(SqlError(item.items.back().span, "ROLLUP and CUBE take only expressions"));
      }
    } while (Accept(","));
    Expect(")");
  } else if (!Accept("( )")) {
    const bool parenthesized = Sees("(");
    const ast::TermPtr term = ParseTerm();
    item.terms = parenthesized && term->IsCall("ROW") ? term->arguments : Terms{term};
  }
  item.span = From(begin);
  return item;
}

std::vector<ast::OrderItem> Parser::ParseOrderItems() {
  Expect("BY");
  std::vector<ast::OrderItem> items;
  do {
    ast::OrderItem& item = items.emplace_back();
    item.term = ParseTerm();
    item.descending = AcceptAny({"ASC", "DESC"}) == "DESC";
    if (Accept("NULLS")) item.nulls_first = ExpectAny({"FIRST", "LAST"}) == "FIRST";
  } while (Accept(","));
  return items;
}

std::optional<ast::Name> Parser::ParseAlias() {
  if (Accept("AS") || SeesName()) return ParseName();
  return std::nullopt;
}

std::vector<ast::Hint> Parser::ParseHints() {
  std::vector<ast::Hint> hints;
  const auto parse_word = [&]() -> ast::Name {
    if (Peek().kind != Token::Kind::kString && Peek().kind != Token::Kind::kNumber) return ParseAnyName();
    const Token& token = Next();
    return {token.as_option.value_or(token.text), token.span};
  };
  while (Accept("/*+")) {
    do {
      ast::Hint& hint = hints.emplace_back();
      hint.name = ParseAnyName();
      hint.name.text = ToUpper(hint.name.text);
      if (!Accept("( )") && Accept("(")) {
        do {
          ast::Property& argument = hint.arguments.emplace_back();
          argument.key = parse_word();
          if (Accept("=")) argument.value = parse_word();
        } while (Accept(","));
        Expect(")");
      }
    } while (Accept(",") || SeesName());
    Expect("*/");
  }
  return hints;
}

ast::WindowSpec Parser::ParseWindowSpec() {
  const uint32_t begin = Here();
  ast::WindowSpec window;
  Expect("(");
  if (SeesName() && !SeesAny({"ROWS", "RANGE", "GROUPS"})) window.base = ParseName();
  if (Accept("PARTITION")) {
    Expect("BY");
    for (const ast::TermPtr& term : ParseTerms()) {
      const Terms keys = term->IsCall("ROW") ? term->arguments : Terms{term};
      window.partition_by.insert(window.partition_by.end(), keys.begin(), keys.end());
    }
  }
  if (Accept("ORDER")) window.order_by = ParseOrderItems();
  Refuse({"GROUPS"}, "use ROWS or RANGE");
  if (const std::string_view unit = AcceptAny({"ROWS", "RANGE"}); !unit.empty()) {
    ast::Frame frame{.rows = unit == "ROWS"};
    const bool between = Accept("BETWEEN");
    frame.lower = ParseFrameBound();
    if (between) {
      Expect("AND");
      frame.upper = ParseFrameBound();
    }
    window.frame = std::move(frame);
    Refuse({"EXCLUDE"});
  }
  Expect(")");
  window.span = From(begin);
  return window;
}

ast::FrameBound Parser::ParseFrameBound() {
  using Kind = ast::FrameBound::Kind;
  if (Accept("CURRENT ROW")) return {};
  const Nesting nesting(*this);
  ast::TermPtr distance = Accept("UNBOUNDED") ? nullptr : ParseSum();
  const bool preceding = ExpectAny({"PRECEDING", "FOLLOWING"}) == "PRECEDING";
  return {preceding ? Kind::kPreceding : Kind::kFollowing, std::move(distance)};
}

}  // namespace weir::sql
