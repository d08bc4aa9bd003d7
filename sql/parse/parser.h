// A recursive-descent parser of Flink SQL.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sql/parse/ast.h"
#include "sql/parse/token_cursor.h"

namespace weir::sql {

// The statements of a script, or its first syntax error.
StatusOr<std::vector<ast::Statement>> ParseScript(const SourceTextPtr& source, const Variables& variables);

// One method for each rule of the grammar. The comments name the files that define them.
class Parser : public TokenCursor {
 public:
  using TokenCursor::TokenCursor;

  std::vector<ast::Statement> ParseStatements();

 private:
  using Terms = std::vector<ast::TermPtr>;

  // parse_statement.cc
  void ParseStatement(ast::Statement& statement);
  void ParseJob(ast::Statement& statement);
  void ParseExplain(ast::Statement& statement);
  ast::Inserts ParseStatementSet();
  ast::Insert ParseInsert();
  ast::SetOption ParseSetOption(bool reset);
  ast::Show ParseShow();

  // parse_ddl.cc
  void ParseCreate(ast::Statement& statement);
  void ParseCreateTable(ast::CreateTable& table);
  void ParseLike(ast::CreateTable& table);
  void ParseFunctionBody(ast::CreateFunction& function);
  void ParseViewBody(ast::CreateView& view);
  void ParseSchemaElement(ast::Schema& schema);
  void ParseColumnDefinition(ast::Schema& schema);
  void ParsePrimaryKey(ast::Schema& schema, const ast::Name* column);
  std::vector<ast::Property> ParseProperties();
  ast::ObjectKind ParseObjectKind(std::string_view verb);
  ast::Drop ParseDrop();
  void ParseAlter(ast::Statement& statement);
  void ParseAlterTable(ast::Alter& alter);

  // parse_query.cc
  ast::QueryPtr ParseQuery();
  std::vector<ast::CommonTable> ParseWith();
  ast::Query ParseSetOperations(bool intersections);
  ast::Query ParseQueryPrimary();
  void ParseLimit(ast::Query& query);
  void ParseSelect(ast::Select& select);
  ast::Values ParseValues();
  ast::GroupItem ParseGroupItem();
  std::vector<ast::OrderItem> ParseOrderItems();
  std::optional<ast::Name> ParseAlias();
  std::vector<ast::Hint> ParseHints();
  ast::WindowSpec ParseWindowSpec();
  ast::FrameBound ParseFrameBound();

  // parse_from.cc
  ast::RelationPtr ParseJoins();
  bool ParseJoinOperator(ast::Join& join, bool& needs_condition);
  ast::RelationPtr ParseRelation();
  void ParseRelationPrimary(ast::Relation& relation);
  void ParseRelationAlias(ast::Relation& relation);
  void ParseTableFunction(ast::Relation& relation);
  void ParseWindowInput(ast::WindowFunction& window);
  void ParseMatchRecognize(ast::MatchRecognize& match);
  ast::MatchRecognize::Element ParsePatternElement();

  // parse_term.cc
  ast::TermPtr ParseTerm();
  Terms ParseTerms();
  ast::TermPtr ParseConnective(bool disjunction);
  ast::TermPtr ParseNegation();
  ast::TermPtr ParsePredicate();
  // These two give null if nothing of theirs follows `value`.
  ast::TermPtr ParseComparison(const ast::TermPtr& value);
  ast::TermPtr ParseMembership(const ast::TermPtr& value);
  ast::TermPtr ParseIs(const ast::TermPtr& value);
  ast::TermPtr ParseQuantified(const ast::TermPtr& value, std::string_view comparison);
  ast::TermPtr ParseSum();
  ast::TermPtr ParseProduct();
  ast::TermPtr ParseSigned();
  ast::TermPtr ParsePrimary();
  ast::TermPtr ParseParenthesized();
  ast::TermPtr ParseCase();
  // Gives `term` its span and depth.
  ast::TermPtr Finish(ast::Term term, uint32_t begin);
  ast::TermPtr Call(std::string_view function, Terms arguments, uint32_t begin);
  ast::TermPtr Literal(StatusOr<ExprPtr> value, uint32_t begin);
  ast::TermPtr Keyword(std::string_view word);

  // parse_call.cc
  ast::TermPtr ParseCall();
  // False if the function takes an ordinary list.
  bool ParseSpecialArguments(ast::Term& call);
  void ParseTrimArguments(Terms& arguments);
  bool ParseJsonArguments(ast::Term& call);
  void ParseJsonValueClauses(Terms& arguments);
  void ParseJsonQueryClauses(Terms& arguments);
  void ParseJsonMember(Terms& arguments);
  void ParseCallSuffixes(ast::Term& call);
  ast::TermPtr ParseTimeUnit();

  // parse_literal.cc. Null if no literal follows.
  ast::TermPtr ParseLiteral();
  ast::TermPtr ParseInterval();
  // What follows (later - earlier) to make it an interval.
  bool SeesUnitOfDifference() const;
  ast::TermPtr ParseTimeDifference(const ast::Term& difference);
  // The first and last unit, as indexes from YEAR to SECOND and beyond.
  std::pair<size_t, size_t> ParseIntervalUnits();
  Type ParseIntervalType();

  // parse_type.cc
  Type ParseType();
  Type ParseBaseType();
  Type ParseTimeType();
  Type ParseRowType();
  int ParsePrecision(int min, int max, int otherwise);

  // The nesting at which the item of a SELECT that is being read can end.
  int item_nesting_ = -1;
};

}  // namespace weir::sql
