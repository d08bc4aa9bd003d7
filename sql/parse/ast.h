// The syntax tree. Every part knows its place in the script, and none refers to the catalog.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/data/type.h"
#include "common/expr/expr.h"
#include "sql/error.h"

namespace weir::sql::ast {

struct Term;
struct Query;
struct Relation;
using TermPtr = std::shared_ptr<const Term>;
using QueryPtr = std::shared_ptr<const Query>;
using RelationPtr = std::shared_ptr<const Relation>;

struct Name {
  std::string text;
  Span span;
};

// Names between dots.
struct Path {
  std::vector<Name> parts;

  Span span() const { return parts.front().span.Through(parts.back().span); }
  std::string ToString() const;
};

struct Property {
  Name key;
  Name value;
};

struct Hint {
  // In upper case.
  Name name;
  // An argument without "=" has only a key.
  std::vector<Property> arguments;
};

// ---- Expressions

struct OrderItem {
  TermPtr term;
  bool descending = false;
  std::optional<bool> nulls_first;
};

struct FrameBound {
  enum class Kind : uint8_t { kPreceding, kCurrentRow, kFollowing };
  Kind kind = Kind::kCurrentRow;
  // Null for UNBOUNDED.
  TermPtr distance;
};

struct Frame {
  bool rows = false;
  FrameBound lower;
  FrameBound upper;
};

struct WindowSpec {
  Span span;
  // A window of the WINDOW clause that this one extends.
  std::optional<Name> base;
  std::vector<TermPtr> partition_by;
  std::vector<OrderItem> order_by;
  std::optional<Frame> frame;
};

// An expression as it was written.
struct Term {
  enum class Kind : uint8_t {
    kLiteral,     // `literal`
    kName,        // `path`
    kStar,        // `path`.*, where the path may be empty
    kField,       // arguments[0].`path`
    kCall,        // `function`(`arguments`), spelt as in common/expr/expr.h or as below
    kCast,        // `function` is CAST or TRY_CAST; to `type`
    kSubquery,    // (`query`)
    kExists,      // EXISTS (`query`)
    kQuantified,  // arguments[0] `function` ANY (`query`). IN is = ANY.
  };
  // Calls that the binder takes apart.
  static constexpr const char* kBetween = "BETWEEN";                     // (value, low, high)
  static constexpr const char* kBetweenSymmetric = "BETWEEN SYMMETRIC";  // (value, one end, other end)
  static constexpr const char* kSimpleCase = "SIMPLE CASE";  // (value, ROW of candidates, result, ..., otherwise)

  Kind kind = Kind::kLiteral;
  Span span;
  int depth = 1;
  ExprPtr literal;
  Path path;
  // In upper case.
  std::string function;
  std::vector<TermPtr> arguments;
  Type type;
  QueryPtr query;

  // For aggregates and window functions.
  bool distinct = false;
  TermPtr filter;
  std::shared_ptr<const WindowSpec> over;

  bool IsCall(std::string_view name) const { return kind == Kind::kCall && function == name; }
  bool IsSimpleName() const { return kind == Kind::kName && path.parts.size() == 1; }
};

// ---- FROM

struct TableName {
  Path path;
  std::vector<Hint> hints;
};

struct Subquery {
  QueryPtr query;
  bool lateral = false;
};

struct Unnest {
  TermPtr collection;
  bool with_ordinality = false;
  // `collection` is the call of a user's table function.
  bool is_function = false;
};

// TUMBLE, HOP, CUMULATE or SESSION.
struct WindowFunction {
  struct Argument {
    // In upper case. Empty if given by position.
    Name name;
    TermPtr value;
  };
  Name function;
  RelationPtr input;
  std::vector<TermPtr> partition_by;
  TermPtr time_column;
  std::vector<Argument> intervals;
};

struct Join {
  enum class Kind : uint8_t { kInner, kLeft, kRight, kFull };
  Kind kind = Kind::kInner;
  RelationPtr left;
  RelationPtr right;
  bool natural = false;
  TermPtr condition;
  std::vector<Name> using_columns;
};

struct NamedTerm {
  TermPtr term;
  std::optional<Name> name;
};

struct MatchRecognize {
  struct Element {
    Name variable;
    uint32_t min_count = 1;
    std::optional<uint32_t> max_count = 1;
    bool reluctant = false;
  };
  enum class Skip : uint8_t { kToNextRow, kPastLastRow, kToFirst, kToLast };

  RelationPtr input;
  std::vector<TermPtr> partition_by;
  std::vector<OrderItem> order_by;
  std::vector<NamedTerm> measures;
  Skip skip = Skip::kToNextRow;
  Name skip_variable;
  std::vector<Element> pattern;
  TermPtr within;
  std::vector<NamedTerm> definitions;
};

struct Relation {
  Span span;
  std::variant<TableName, Subquery, Unnest, WindowFunction, Join, MatchRecognize> node;
  // FOR SYSTEM_TIME AS OF.
  TermPtr as_of;
  std::optional<Name> alias;
  std::vector<Name> column_aliases;
};

// ---- Queries

struct GroupItem {
  enum class Kind : uint8_t {
    kTerms,  // One term, or any number in parentheses.
    kRollup,
    kCube,
    kSets,
  };
  Kind kind = Kind::kTerms;
  Span span;
  std::vector<TermPtr> terms;
  std::vector<GroupItem> items;
};

struct NamedWindow {
  Name name;
  WindowSpec spec;
};

struct Select {
  std::vector<Hint> hints;
  bool distinct = false;
  std::vector<NamedTerm> items;
  RelationPtr from;
  TermPtr where;
  std::vector<GroupItem> group_by;
  TermPtr having;
  std::vector<NamedWindow> windows;
  TermPtr qualify;
};

struct Values {
  // Each is a call of ROW.
  std::vector<TermPtr> rows;
};

struct SetOperation {
  // UNION, INTERSECT or EXCEPT.
  Name name;
  bool all = false;
  // Two or more, combined from the left.
  std::vector<QueryPtr> inputs;
};

struct CommonTable {
  Name name;
  std::vector<Name> columns;
  QueryPtr query;
};

struct Query {
  Span span;
  std::vector<CommonTable> with;
  // A QueryPtr is a query in parentheses.
  std::variant<Select, Values, SetOperation, QueryPtr> body;
  std::vector<OrderItem> order_by;
  std::optional<int64_t> limit;
  int64_t offset = 0;
};

// ---- Statements

struct ColumnDefinition {
  enum class Kind : uint8_t { kPhysical, kComputed, kMetadata };
  Kind kind = Kind::kPhysical;
  Name name;
  Type type;
  TermPtr computed;
  // The script's text of `computed`.
  std::string computed_text;
  std::optional<Name> metadata_key;
  bool is_virtual = false;
  std::string comment;
  // FIRST and AFTER, in ALTER TABLE.
  bool first = false;
  std::optional<Name> after;
};

struct Watermark {
  Name column;
  TermPtr term;
  std::string text;
};

struct Schema {
  std::vector<ColumnDefinition> columns;
  std::optional<Watermark> watermark;
  std::vector<Name> primary_key;
  std::string constraint_name;
};

struct LikeOption {
  // INCLUDING, EXCLUDING or OVERWRITING.
  std::string strategy;
  Name feature;
};

struct CreateTable {
  Path name;
  bool temporary = false;
  bool if_not_exists = false;
  // REPLACE TABLE needs the table to exist; CREATE OR REPLACE TABLE does not.
  bool replace = false;
  bool must_exist = false;
  Schema schema;
  // Bare names in place of a schema, which reorder the columns of `query`.
  std::vector<Name> column_order;
  std::string comment;
  std::vector<Name> partition_keys;
  std::vector<Property> options;
  std::optional<Path> like;
  std::vector<LikeOption> like_options;
  QueryPtr query;
};

struct CreateView {
  Path name;
  bool temporary = false;
  bool if_not_exists = false;
  // CREATE OR REPLACE VIEW, and ALTER VIEW ... AS, for which the view must exist.
  bool replace = false;
  bool must_exist = false;
  std::vector<Name> columns;
  QueryPtr query;
  std::string query_text;
};

struct CreateDatabase {
  Path name;
  bool if_not_exists = false;
};

struct CreateFunction {
  Name name;
  bool if_not_exists = false;
  bool replace = false;
  // Its name in the library.
  Name identifier;
  Name library;
};

enum class ObjectKind : uint8_t { kTable, kView, kDatabase, kCatalog, kFunction };

struct Drop {
  ObjectKind kind = ObjectKind::kTable;
  Path name;
  bool temporary = false;
  bool if_exists = false;
  bool cascade = false;
};

struct Alter {
  enum class Action : uint8_t {
    kRename,        // To `new_name`.
    kRenameColumn,  // From names[0] to names[1].
    kSetOptions,
    kResetOptions,  // `names`
    kAdd,           // `schema`
    kModify,        // `schema`
    kDropColumns,   // `names`
    kDropPrimaryKey,
    kDropWatermark,
  };
  ObjectKind kind = ObjectKind::kTable;
  Path name;
  bool if_exists = false;
  Action action = Action::kRename;
  Path new_name;
  std::vector<Name> names;
  std::vector<Property> options;
  Schema schema;
};

struct Use {
  ObjectKind kind = ObjectKind::kDatabase;
  Path name;
};

// SET or RESET. Without a key, SET lists the options and RESET resets them all.
struct SetOption {
  bool reset = false;
  std::optional<Name> key;
  Name value;
};

// Also DESCRIBE.
struct Show {
  enum class What : uint8_t {
    kCatalogs,
    kCurrentCatalog,
    kDatabases,
    kCurrentDatabase,
    kTables,
    kViews,
    kColumns,
    kCreateTable,
    kCreateView,
    kFunctions,
    kUserFunctions,
    kModules,
  };
  What what = What::kTables;
  std::optional<Path> of;
  std::optional<std::string> pattern;
  bool negated = false;
  bool ignore_case = false;
};

struct Insert {
  TableName table;
  std::vector<std::pair<Name, TermPtr>> static_partition;
  std::vector<Name> columns;
  QueryPtr query;
};

// One INSERT, or a statement set.
struct Inserts {
  std::vector<Insert> inserts;
};

struct Statement {
  Span span;
  bool explain = false;
  std::variant<QueryPtr, Inserts, CreateTable, CreateView, CreateDatabase, CreateFunction, Drop, Alter, Use, SetOption,
               Show>
      node;
};

}  // namespace weir::sql::ast
