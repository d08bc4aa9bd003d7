// Operators, from the loosest binding to the tightest.
#include <algorithm>

#include "sql/parse/parser.h"
#include "sql/script_limits.h"

namespace weir::sql {

using ast::Term;
using ast::TermPtr;

TermPtr Parser::Finish(Term term, uint32_t begin) {
  term.span = From(begin);
  for (const TermPtr& argument : term.arguments) term.depth = std::max(term.depth, argument->depth + 1);
  if (term.depth > kMaxExpressionDepth) {
    Fail(SqlError(term.span, fmt::format("this expression is more than {} levels deep", kMaxExpressionDepth),
                  "compute parts of it in a view"));
  }
  return std::make_shared<const Term>(std::move(term));
}

TermPtr Parser::Call(std::string_view function, Terms arguments, uint32_t begin) {
  return Finish({.kind = Term::Kind::kCall, .function = std::string(function), .arguments = std::move(arguments)},
                begin);
}

TermPtr Parser::Literal(StatusOr<ExprPtr> value, uint32_t begin) {
  if (!value.ok()) Fail(At(From(begin), value.status()));
  return Finish({.literal = std::move(value).value_or(nullptr)}, begin);
}

TermPtr Parser::Keyword(std::string_view word) { return Literal(MakeText(word), Here()); }

TermPtr Parser::ParseTerm() {
  const Nesting nesting(*this);
  return ParseConnective(/*disjunction=*/true);
}

Parser::Terms Parser::ParseTerms() {
  Terms terms;
  do {
    terms.push_back(ParseTerm());
  } while (Accept(","));
  return terms;
}

TermPtr Parser::ParseConnective(bool disjunction) {
  const uint32_t begin = Here();
  const std::string_view connective = disjunction ? "OR" : "AND";
  Terms operands;
  do {
    operands.push_back(disjunction ? ParseConnective(false) : ParseNegation());
  } while (Accept(connective));
  return operands.size() == 1 ? operands[0] : Call(connective, std::move(operands), begin);
}

TermPtr Parser::ParseNegation() {
  const uint32_t begin = Here();
  if (!Accept("NOT")) return ParsePredicate();
  const Nesting nesting(*this);
  return Call("NOT", {ParseNegation()}, begin);
}

TermPtr Parser::ParsePredicate() {
  TermPtr value = ParseSum();
  while (true) {
    TermPtr next = Accept("IS") ? ParseIs(value) : ParseComparison(value);
    if (!next) next = ParseMembership(value);
    if (!next) return value;
    value = std::move(next);
  }
}

TermPtr Parser::ParseComparison(const TermPtr& value) {
  const uint32_t begin = value->span.begin;
  if (Accept("OVERLAPS")) {
    const TermPtr other = ParseSum();
    Terms ends;
    for (const TermPtr& period : {value, other}) {
      if ((!period->IsCall("ROW") && !period->IsCall("PERIOD")) || period->arguments.size() != 2) {
        Fail(SqlError(period->span, "OVERLAPS takes a (start, end) pair on each side"));
      }
      ends.insert(ends.end(), period->arguments.begin(), period->arguments.end());
    }
    return Call("OVERLAPS", std::move(ends), begin);
  }

  const std::string_view comparison = AcceptAny({"=", "<>", "<", "<=", ">", ">="});
  if (comparison.empty()) return nullptr;
  if (!AcceptAny({"ANY (", "SOME ("}).empty()) return ParseQuantified(value, comparison);
  if (!Accept("ALL (")) return Call(comparison, {value, ParseSum()}, begin);
  // It holds for all rows if its opposite holds for none.
  constexpr std::string_view kOpposites[] = {"=", "<>", "<", ">=", ">", "<="};
  const size_t index = std::ranges::find(kOpposites, comparison) - std::begin(kOpposites);
  return Call("NOT", {ParseQuantified(value, kOpposites[index ^ 1])}, begin);
}

TermPtr Parser::ParseQuantified(const TermPtr& value, std::string_view comparison) {
  if (!SeesQuery()) {
    Terms tests = ParseTerms();
    Expect(")");
    for (TermPtr& test : tests) test = Call(comparison, {value, test}, value->span.begin);
    return tests.size() == 1 ? tests[0] : Call("OR", std::move(tests), value->span.begin);
  }
  Term term{.kind = Term::Kind::kQuantified, .function = std::string(comparison), .arguments = {value}};
  term.query = ParseQuery();
  Expect(")");
  return Finish(std::move(term), value->span.begin);
}

TermPtr Parser::ParseMembership(const TermPtr& value) {
  const uint32_t begin = value->span.begin;
  const bool negated = Sees("NOT");
  if (!SeesAny({"IN", "BETWEEN", "LIKE", "SIMILAR TO"}, negated ? 1 : 0)) return nullptr;
  Accept("NOT");

  TermPtr test;
  if (Accept("IN")) {
    Expect("(");
    if (SeesQuery()) {
      test = ParseQuantified(value, "=");
    } else {
      Terms arguments = ParseTerms();
      arguments.insert(arguments.begin(), value);
      Expect(")");
      test = Call("IN", std::move(arguments), begin);
    }
  } else if (Accept("BETWEEN")) {
    const bool symmetric = AcceptAny({"SYMMETRIC", "ASYMMETRIC"}) == "SYMMETRIC";
    const TermPtr low = ParseSum();
    Expect("AND");
    test = Call(symmetric ? Term::kBetweenSymmetric : Term::kBetween, {value, low, ParseSum()}, begin);
  } else {
    const std::string_view function = ExpectAny({"LIKE", "SIMILAR TO"});
    Terms arguments = {value, ParseSum()};
    if (Accept("ESCAPE")) arguments.push_back(ParseSum());
    test = Call(function, std::move(arguments), begin);
  }
  return negated ? Call("NOT", {test}, begin) : test;
}

TermPtr Parser::ParseIs(const TermPtr& value) {
  const uint32_t begin = value->span.begin;
  const bool negated = Accept("NOT");
  const std::string_view test = ExpectAny({"NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM", "JSON"});
  if (test == "JSON") {
    const std::string_view shape = AcceptAny({"VALUE", "OBJECT", "ARRAY", "SCALAR"});
    const TermPtr is_json = Call("IS JSON", {value, Keyword(shape.empty() ? "VALUE" : shape)}, begin);
    return negated ? Call("NOT", {is_json}, begin) : is_json;
  }
  Terms arguments = {value};
  if (test == "DISTINCT FROM") arguments.push_back(ParseSum());
  return Call(fmt::format("IS {}{}", negated ? "NOT " : "", test == "UNKNOWN" ? "NULL" : test), std::move(arguments),
              begin);
}

TermPtr Parser::ParseSum() {
  const uint32_t begin = Here();
  TermPtr sum = ParseProduct();
  for (std::string_view op; !(op = AcceptAny({"+", "-"})).empty();) sum = Call(op, {sum, ParseProduct()}, begin);
  return sum;
}

// As in Flink, || binds as tightly as *.
TermPtr Parser::ParseProduct() {
  const uint32_t begin = Here();
  TermPtr product = ParseSigned();
  for (std::string_view op; !(op = AcceptAny({"*", "/", "%", "||"})).empty();) {
    product = Call(op, {product, ParseSigned()}, begin);
  }
  return product;
}

TermPtr Parser::ParseSigned() {
  const uint32_t begin = Here();
  if (TermPtr literal = ParseLiteral()) return literal;
  if (const std::string_view sign = AcceptAny({"-", "+"}); !sign.empty()) {
    const Nesting nesting(*this);
    return Call(sign, {ParseSigned()}, begin);
  }
  TermPtr term = ParsePrimary();
  if (term->IsCall("-") && term->arguments.size() == 2 && SeesUnitOfDifference()) return ParseTimeDifference(*term);
  while (true) {
    if (Accept("[")) {
      const TermPtr index = ParseTerm();
      Expect("]");
      term = Call("ITEM", {term, index}, begin);
    } else if (Accept(".")) {
      term = Finish({.kind = Term::Kind::kField, .path = {{ParseAnyName()}}, .arguments = {term}}, begin);
    } else {
      return term;
    }
  }
}

TermPtr Parser::ParsePrimary() {
  const uint32_t begin = Here();
  if (Sees("(")) return ParseParenthesized();
  if (Sees("CASE")) return ParseCase();
  if (Accept("EXISTS")) {
    Expect("(");
    Term exists{.kind = Term::Kind::kExists, .query = ParseQuery()};
    Expect(")");
    return Finish(std::move(exists), begin);
  }
  if (SeesAny({"ARRAY [", "MAP ["})) {
    const std::string function = Next().text;
    Next();
    Terms elements = Sees("]") ? Terms() : ParseTerms();
    Expect("]");
    return Call(function, std::move(elements), begin);
  }
  if (Sees("MULTISET [")) Fail(NotSupported(Peek().span, "the MULTISET constructor", "COLLECT makes a multiset"));
  if ((SeesName() || SeesAny({"LEFT", "RIGHT"})) && Sees("(", 1)) return ParseCall();
  const std::string_view constant =
      AcceptAny({"CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME", "LOCALTIMESTAMP", "LOCALTIME"});
  if (!constant.empty()) return Call(constant, {}, begin);

  Term name{.kind = Term::Kind::kName, .path = ParsePath("an expression")};
  if (Accept(". *")) name.kind = Term::Kind::kStar;
  if (Sees("(")) Fail(NotSupported(From(begin), fmt::format("the catalog function '{}'", name.path.ToString())));
  return Finish(std::move(name), begin);
}

TermPtr Parser::ParseParenthesized() {
  const uint32_t begin = Here();
  Expect("(");
  if (SeesQuery()) {
    Term subquery{.kind = Term::Kind::kSubquery, .query = ParseQuery()};
    Expect(")");
    return Finish(std::move(subquery), begin);
  }
  Terms terms = ParseTerms();
  Expect(")");
  if (terms.size() > 1) return Call("ROW", std::move(terms), begin);
  auto widened = std::make_shared<Term>(*terms[0]);
  widened->span = From(begin);
  return widened;
}

TermPtr Parser::ParseCase() {
  const uint32_t begin = Here();
  Expect("CASE");
  const bool simple = !Sees("WHEN");
  Terms arguments;
  if (simple) arguments.push_back(ParseTerm());
  Expect("WHEN");
  do {
    const uint32_t when = Here();
    arguments.push_back(simple ? Call("ROW", ParseTerms(), when) : ParseTerm());
    Expect("THEN");
    arguments.push_back(ParseTerm());
  } while (Accept("WHEN"));
  arguments.push_back(Accept("ELSE") ? ParseTerm() : Literal(MakeNull(Type()), begin));
  Expect("END");
  return Call(simple ? Term::kSimpleCase : "CASE", std::move(arguments), begin);
}

}  // namespace weir::sql
