// The Table API. Each call adds a step to the plan that SQL would have made.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "weir/detail/graph.h"
#include "weir/detail/shape.h"
#include "weir/windows.h"

namespace weir::inline sdk {

template <typename T>
class Stream;

// An SQL expression. A number, a string or a time converts to a literal, so text always stays text.
class Expr {
 public:
  Expr(const char* text) : Expr(Value(text)) {}
  Expr(const std::string& text) : Expr(Value(text)) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Expr(T number) : Expr(Value(number)) {}
  Expr(Date date) : Expr(Value(date)) {}
  Expr(Timestamp time) : Expr(Value(time)) {}
  template <typename Count, typename Period>
  Expr(std::chrono::duration<Count, Period> interval) : sql_(detail::SqlInterval(interval)) {}
  explicit Expr(const Value& literal);

  // From SQL as it is written. Not for text that comes from elsewhere.
  static Expr Sql(const std::string& sql);

  // Its name in a Select.
  [[nodiscard]] Expr As(const std::string& name) const;
  [[nodiscard]] Expr Field(const std::string& name) const;
  // `type` is as in SQL.
  [[nodiscard]] Expr Cast(const std::string& type) const;
  [[nodiscard]] Expr IsNull() const;
  [[nodiscard]] Expr Like(const Expr& pattern) const;
  [[nodiscard]] Expr Sum() const;
  [[nodiscard]] Expr Avg() const;
  [[nodiscard]] Expr Min() const;
  [[nodiscard]] Expr Max() const;
  [[nodiscard]] Expr Count() const;
  [[nodiscard]] Expr CountDistinct() const;

  friend Expr operator+(const Expr& a, const Expr& b) { return Infix(a, "+", b); }
  friend Expr operator-(const Expr& a, const Expr& b) { return Infix(a, "-", b); }
  friend Expr operator*(const Expr& a, const Expr& b) { return Infix(a, "*", b); }
  friend Expr operator/(const Expr& a, const Expr& b) { return Infix(a, "/", b); }
  friend Expr operator%(const Expr& a, const Expr& b) { return Infix(a, "%", b); }
  friend Expr operator==(const Expr& a, const Expr& b) { return Infix(a, "=", b); }
  friend Expr operator!=(const Expr& a, const Expr& b) { return Infix(a, "<>", b); }
  friend Expr operator<(const Expr& a, const Expr& b) { return Infix(a, "<", b); }
  friend Expr operator<=(const Expr& a, const Expr& b) { return Infix(a, "<=", b); }
  friend Expr operator>(const Expr& a, const Expr& b) { return Infix(a, ">", b); }
  friend Expr operator>=(const Expr& a, const Expr& b) { return Infix(a, ">=", b); }
  friend Expr operator&&(const Expr& a, const Expr& b) { return Infix(a, "AND", b); }
  friend Expr operator||(const Expr& a, const Expr& b) { return Infix(a, "OR", b); }
  friend Expr operator!(const Expr& a) { return Sql("NOT " + a.sql_); }

  [[nodiscard]] const std::string& sql() const { return sql_; }

 private:
  friend class Table;
  friend Expr Col(const std::string& name);
  friend Expr Col(const std::string& table, const std::string& name);
  friend Expr Call(const std::string& function, const std::vector<Expr>& arguments);
  friend Expr AllColumns();

  Expr() = default;
  // `sql` binds more tightly than any operator.
  static Expr Atom(std::string sql);
  static Expr Infix(const Expr& a, const char* symbol, const Expr& b);

  std::string sql_;
  std::string name_;
};

Expr Col(const std::string& name);
// `table` is the name given with Table::As.
Expr Col(const std::string& table, const std::string& name);
Expr AllColumns();
// Any function of SQL's, or of the job's.
Expr Call(const std::string& function, const std::vector<Expr>& arguments);
Expr CountRows();

enum class JoinKind : uint8_t { kInner, kLeft, kRight, kFull };

// Keeps the versions of a table's rows by their key. See Table::AsTemporalFunction.
class TemporalFunction {
 public:
  explicit TemporalFunction(std::string name) : name_(std::move(name)) {}
  // For Table::JoinLateral. `time` is a time attribute of the left side.
  Expr operator()(const Expr& time) const { return Call(name_, {time}); }

 private:
  std::string name_;
};

class Table {
 public:
  using Place = detail::Place;

  // `name` is that of a table or a view.
  Table(detail::Graph& graph, const std::string& name);

  // For Col(table, name) after a join.
  [[nodiscard]] Table As(const std::string& alias, Place place = Place::current()) const;
  [[nodiscard]] Table Select(const std::vector<Expr>& columns, Place place = Place::current()) const;
  [[nodiscard]] Table Where(const Expr& condition, Place place = Place::current()) const;
  [[nodiscard]] Table Distinct(Place place = Place::current()) const;
  [[nodiscard]] Table UnionAll(const Table& other, Place place = Place::current()) const;
  // Adds the columns window_start, window_end and window_time. A GroupBy after it also groups by them. Whether it
  // goes by event time or by processing time depends on `time_column`.
  [[nodiscard]] Table Window(const Windows& windows, const std::string& time_column,
                             Place place = Place::current()) const;
  // A Select must follow.
  [[nodiscard]] Table GroupBy(const std::vector<Expr>& keys, Place place = Place::current()) const;
  [[nodiscard]] Table Join(const Table& right, const Expr& condition, JoinKind kind = JoinKind::kInner,
                           Place place = Place::current()) const;
  // `call` is of a table function or a temporal table function, and its As is the name for Col(table, name).
  [[nodiscard]] Table JoinLateral(const Expr& call, const Expr& condition = true, JoinKind kind = JoinKind::kInner,
                                  Place place = Place::current()) const;

  // A function that gives, for each key, the row that was in force at a time. SQL can call it too:
  // LATERAL TABLE(name(time)). With no `time_column`, it gives the latest row, and is called with processing time.
  TemporalFunction AsTemporalFunction(const std::string& name, const std::vector<std::string>& key,
                                      const std::string& time_column = "", Place place = Place::current()) const;
  // Gives it a name for SQL.
  void Register(const std::string& name, Place place = Place::current()) const;

  // Fields take the columns of their names, and tuples those at their positions. A table that updates its rows needs a
  // Change<T>. If the table has an event time, so has the stream.
  template <typename T>
  [[nodiscard]] Stream<T> ToStream(Place place = Place::current()) const;

  // As for streams.
  void Print(Place place = Place::current()) const;
  void InsertInto(const std::string& table, Place place = Place::current()) const;
  void WriteTo(const Options& options, const std::vector<std::string>& primary_key = {},
               Place place = Place::current()) const;

 private:
  [[nodiscard]] std::string Query(const std::string& columns = "*") const;
  [[nodiscard]] Table ViewOf(const std::string& query, Place place) const;
  // The same rows, as a view with no clauses pending.
  [[nodiscard]] Table Settled(Place place) const;
  // The same, under the alias that it had.
  [[nodiscard]] Table Aliased(Place place) const;
  [[nodiscard]] Table Joined(JoinKind kind, const std::string& right, const Expr& condition, Place place) const;

  detail::Graph* graph_;
  // Empty unless `from_` is only this, perhaps with an alias.
  std::string name_;
  std::string from_;
  std::string where_;
  std::optional<std::string> group_by_;
  // For a Window that a GroupBy may follow: sessions need its keys.
  std::optional<Windows> windows_;
  std::string window_input_;
  std::string time_column_;
};

}  // namespace weir::inline sdk
