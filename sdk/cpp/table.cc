#include "weir/table.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>

namespace weir::inline sdk {
namespace {

using detail::Fail;
using detail::SqlName;
using detail::SqlText;

std::string DateText(Date date) {
  const std::chrono::year_month_day day(date);
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%04d-%02u-%02u", static_cast<int>(day.year()),
                static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()));
  return text.data();
}

std::string TimeText(Value::Time time) {
  const Date day = std::chrono::floor<std::chrono::days>(time);
  const long long micros = (time - day).count();
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), " %02lld:%02lld:%02lld.%06lld", micros / 3'600'000'000,
                micros / 60'000'000 % 60, micros / 1'000'000 % 60, micros % 1'000'000);
  return DateText(day) + std::string(text.data(), micros % 1000 == 0 ? 13 : 16);
}

std::string DoubleLiteral(double number) {
  if (!std::isfinite(number))
    return std::string("CAST('") +
           (std::isnan(number) ? "NaN"
            : number < 0       ? "-Infinity"
                               : "Infinity") +
           "' AS DOUBLE)";
  std::array<char, 32> text{};
  return "(" +
         std::string(text.data(), std::to_chars(text.begin(), text.end(), number, std::chars_format::scientific).ptr) +
         ")";
}

std::string DecimalLiteral(Value::Number number) {
  std::string digits;
  for (__int128_t rest = number.unscaled; rest != 0 || std::ssize(digits) <= number.scale; rest /= 10)
    digits.insert(0, 1, static_cast<char>('0' + std::abs(static_cast<int>(rest % 10))));
  if (number.scale > 0) digits.insert(digits.size() - number.scale, ".");
  return (number.unscaled < 0 ? "(-" : "(") + digits + ")";
}

std::string LiteralOf(const Value& value) {
  return std::visit(
      []<typename T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, bool>) return held ? "TRUE" : "FALSE";
        if constexpr (std::is_same_v<T, int64_t>) return "(" + std::to_string(held) + ")";
        if constexpr (std::is_same_v<T, double>) return DoubleLiteral(held);
        if constexpr (std::is_same_v<T, Value::Number>) return DecimalLiteral(held);
        if constexpr (std::is_same_v<T, std::string>) return "CAST(" + SqlText(held) + " AS STRING)";
        if constexpr (std::is_same_v<T, Date>) return "DATE " + SqlText(DateText(held));
        if constexpr (std::is_same_v<T, Value::Time>) return "TIMESTAMP " + SqlText(TimeText(held));
        if constexpr (std::is_same_v<T, Value::List>) {
          std::string elements;
          for (const Value& element : held) elements += (elements.empty() ? "" : ", ") + LiteralOf(element);
          return "ARRAY[" + elements + "]";
        }
        return "NULL";
      },
      value.data);
}

std::string ListOf(const std::vector<Expr>& exprs) {
  std::string list;
  for (const Expr& expr : exprs) list += (list.empty() ? "" : ", ") + expr.sql();
  return list;
}

std::string WindowCall(const Windows& windows, const std::string& input, const std::string& time_column,
                       const std::string& keys) {
  if (windows.kind == Windows::Kind::kCount) Fail("a table has no count windows; use those of a keyed stream");
  const bool sessions = windows.kind == Windows::Kind::kSession;
  const bool hops = !sessions && windows.slide != windows.size;
  std::string call = std::string(sessions ? "SESSION" : hops ? "HOP" : "TUMBLE") + "(TABLE " + SqlName(input);
  if (sessions && !keys.empty()) call += " PARTITION BY (" + keys + ")";
  call += ", DESCRIPTOR(" + SqlName(time_column) + ")";
  if (hops) call += ", " + detail::SqlInterval(Duration(windows.slide));
  call += ", " + detail::SqlInterval(Duration(windows.size));
  if (windows.offset != 0) call += ", " + detail::SqlInterval(Duration(windows.offset));
  return "TABLE(" + call + "))";
}

}  // namespace

Expr::Expr(const Value& literal) : sql_(LiteralOf(literal)) {}

Expr Expr::Atom(std::string sql) {
  Expr expr;
  expr.sql_ = std::move(sql);
  return expr;
}

Expr Expr::Sql(const std::string& sql) { return Atom("(" + sql + ")"); }
Expr Expr::Infix(const Expr& a, const char* symbol, const Expr& b) { return Sql(a.sql_ + " " + symbol + " " + b.sql_); }

Expr Expr::As(const std::string& name) const {
  Expr named = *this;
  named.name_ = name;
  return named;
}

Expr Expr::Field(const std::string& name) const { return Atom(sql_ + "." + SqlName(name)); }
Expr Expr::Cast(const std::string& type) const { return Atom("CAST(" + sql_ + " AS " + type + ")"); }
Expr Expr::IsNull() const { return Sql(sql_ + " IS NULL"); }
Expr Expr::Like(const Expr& pattern) const { return Infix(*this, "LIKE", pattern); }
Expr Expr::Sum() const { return Call("SUM", {*this}); }
Expr Expr::Avg() const { return Call("AVG", {*this}); }
Expr Expr::Min() const { return Call("MIN", {*this}); }
Expr Expr::Max() const { return Call("MAX", {*this}); }
Expr Expr::Count() const { return Call("COUNT", {*this}); }
Expr Expr::CountDistinct() const { return Atom("COUNT(DISTINCT " + sql_ + ")"); }

Expr Col(const std::string& name) { return Expr::Atom(SqlName(name)); }
Expr Col(const std::string& table, const std::string& name) { return Expr::Atom(SqlName(table) + "." + SqlName(name)); }
Expr AllColumns() { return Expr::Atom("*"); }
Expr CountRows() { return Call("COUNT", {AllColumns()}); }
Expr Call(const std::string& function, const std::vector<Expr>& arguments) {
  return Expr::Atom(SqlName(function) + "(" + ListOf(arguments) + ")");
}

Table::Table(detail::Graph& graph, const std::string& name) : graph_(&graph), name_(name), from_(SqlName(name)) {}

std::string Table::Query(const std::string& columns) const {
  if (group_by_ && columns == "*") Fail("a Select must follow GroupBy");
  return "SELECT " + columns + " FROM " + from_ + (where_.empty() ? "" : " WHERE " + where_) +
         (group_by_.value_or("").empty() ? "" : " GROUP BY " + *group_by_);
}

Table Table::ViewOf(const std::string& query, Place place) const {
  Table view(*graph_, graph_->UniqueName("$table"));
  graph_->Add(abi::Node::Role::kSql, "CREATE TEMPORARY VIEW " + view.from_ + " AS " + query, place);
  return view;
}

Table Table::Settled(Place place) const {
  return name_.empty() || !where_.empty() || group_by_ ? ViewOf(Query(), place) : *this;
}

Table Table::As(const std::string& alias, Place place) const {
  Table named = Settled(place);
  named.from_ = SqlName(named.name_) + " AS " + SqlName(alias);
  return named;
}

Table Table::Select(const std::vector<Expr>& columns, Place place) const {
  std::string list;
  for (const Expr& column : columns)
    list += (list.empty() ? "" : ", ") + column.sql_ + (column.name_.empty() ? "" : " AS " + SqlName(column.name_));
  return ViewOf(Query(list), place);
}

Table Table::Where(const Expr& condition, Place place) const {
  Table filtered = group_by_ ? Settled(place) : *this;
  filtered.where_ += (filtered.where_.empty() ? "" : " AND ") + condition.sql_;
  return filtered;
}

Table Table::Distinct(Place place) const { return ViewOf(Settled(place).Query("DISTINCT *"), place); }

Table Table::UnionAll(const Table& other, Place place) const {
  return ViewOf(Query() + " UNION ALL " + other.Query(), place);
}

Table Table::Window(const Windows& windows, const std::string& time_column, Place place) const {
  Table windowed = Settled(place);
  windowed.windows_ = windows;
  windowed.window_input_ = std::exchange(windowed.name_, "");
  windowed.time_column_ = time_column;
  windowed.from_ = WindowCall(windows, windowed.window_input_, time_column, "");
  return windowed;
}

Table Table::GroupBy(const std::vector<Expr>& keys, Place place) const {
  Table grouped = group_by_ ? Settled(place) : *this;
  grouped.group_by_ = ListOf(keys);
  if (!windows_) return grouped;
  grouped.from_ = WindowCall(*windows_, window_input_, time_column_, *grouped.group_by_);
  *grouped.group_by_ += std::string(keys.empty() ? "" : ", ") + "window_start, window_end, window_time";
  return grouped;
}

Table Table::Joined(JoinKind kind, const std::string& right, const Expr& condition, Place place) const {
  constexpr std::array kWords = {" JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN "};
  // A filter of the left side means the same after the join, unless that pads it.
  const bool pads_left = kind == JoinKind::kRight || kind == JoinKind::kFull;
  Table joined = group_by_ || windows_ || (!where_.empty() && (pads_left || !name_.empty())) ? Aliased(place) : *this;
  joined.name_.clear();
  joined.from_ += kWords.at(static_cast<size_t>(kind)) + right + " ON " + condition.sql_;
  return joined;
}

Table Table::Aliased(Place place) const {
  Table settled = Settled(place);
  if (!name_.empty()) settled.from_ = SqlName(settled.name_) + from_.substr(SqlName(name_).size());
  return settled;
}

Table Table::Join(const Table& right, const Expr& condition, JoinKind kind, Place place) const {
  return Joined(kind, right.Aliased(place).from_, condition, place);
}

Table Table::JoinLateral(const Expr& call, const Expr& condition, JoinKind kind, Place place) const {
  return Joined(kind, "LATERAL TABLE(" + call.sql_ + ")" + (call.name_.empty() ? "" : " AS " + SqlName(call.name_)),
                condition, place);
}

TemporalFunction Table::AsTemporalFunction(const std::string& name, const std::vector<std::string>& key,
                                           const std::string& time_column, Place place) const {
  if (key.empty()) Fail("the temporal table function '" + name + "' needs a key");
  const std::string table = Settled(place).name_;
  abi::Node& node = graph_->step(graph_->Add(abi::Node::Role::kTemporalFunction, table, place)).node;
  node.name = name;
  node.primary_key = key;
  node.time_column = time_column;
  return TemporalFunction(name);
}

void Table::Register(const std::string& name, Place place) const {
  graph_->Add(abi::Node::Role::kSql, "CREATE TEMPORARY VIEW " + SqlName(name) + " AS " + Query(), place);
}

void Table::Print(Place place) const { graph_->Add(abi::Node::Role::kSql, Query(), place); }

void Table::InsertInto(const std::string& table, Place place) const {
  graph_->Add(abi::Node::Role::kSql, "INSERT INTO " + SqlName(table) + " " + Query(), place);
}

void Table::WriteTo(const Options& options, const std::vector<std::string>& primary_key, Place place) const {
  graph_->AddSink(Settled(place).name_, options, primary_key, place);
}

}  // namespace weir::inline sdk
