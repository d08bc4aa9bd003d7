#include "common/expr/expr.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <utility>

#include "common/base/bytes.h"
#include "common/base/utf8.h"
#include "common/data/encoding.h"
#include "common/data/scalar_text.h"
#include "common/expr/registry.h"
#include "common/plugin/user_function.h"

namespace weir {
namespace {

using ExprPairs = absl::flat_hash_set<std::pair<const Expr*, const Expr*>>;

std::string LiteralBytes(const Expr& literal) {
  ByteRows rows;
  EncodeRows({&literal.literal, 1}, 1, rows);
  return std::string(rows[0]);
}

bool SameGiven(const Expr& a, const Expr& b, ExprPairs& known_same) {
  if (&a == &b) return true;
  if (a.hash != b.hash || a.kind != b.kind || a.type != b.type) return false;
  if (a.kind == Expr::Kind::kColumn) return a.column == b.column;
  if (a.kind == Expr::Kind::kLiteral) return LiteralBytes(a) == LiteralBytes(b);
  if (a.function != b.function || a.arguments.size() != b.arguments.size()) return false;
  if (!SameFunction(a.user.get(), b.user.get())) return false;
  // Any difference ends the whole comparison, so a pair that was seen before is the same.
  if (!known_same.emplace(&a, &b).second) return true;
  for (size_t i = 0; i < a.arguments.size(); ++i) {
    if (!SameGiven(*a.arguments[i], *b.arguments[i], known_same)) return false;
  }
  return true;
}

class SqlWriter {
 public:
  explicit SqlWriter(std::span<const Field> input) : input_(input) {}

  std::string ToString(const Expr& expr) {
    Write(expr);
    if (out_.size() > kMostBytes) out_ = std::string(FirstCharacters(out_, kMostBytes / 4)) + "...";
    return std::move(out_);
  }

 private:
  // Shared parts are written out each time, so the text could be far larger than the expression.
  static constexpr size_t kMostBytes = 16'000;

  static bool IsInfix(const Expr& call) {
    if (call.kind != Expr::Kind::kCall || call.arguments.size() < 2) return false;
    const std::string& name = call.function;
    if (name == "LIKE" || name == "SIMILAR TO") return call.arguments.size() == 2;
    return name == "AND" || name == "OR" || name.ends_with(" FROM") || (name[0] != '$' && std::isalpha(name[0]) == 0);
  }
  static bool IsPostfix(const Expr& call) { return call.function.starts_with("IS ") && call.arguments.size() == 1; }

  void Write(const Expr& expr) {
    if (out_.size() > kMostBytes) return;
    if (expr.kind == Expr::Kind::kCall) return WriteCall(expr);
    if (expr.kind == Expr::Kind::kLiteral) return WriteLiteral(expr);
    out_ += expr.column < input_.size() ? input_[expr.column].name : fmt::format("${}", expr.column);
  }

  void WriteOperand(const Expr& expr) {
    const bool enclose = IsInfix(expr) || IsPostfix(expr) || expr.IsCall("IN");
    if (enclose) out_ += '(';
    Write(expr);
    if (enclose) out_ += ')';
  }

  void WriteList(std::span<const ExprPtr> items) {
    out_ += '(';
    for (const ExprPtr& item : items) {
      if (&item != items.data()) out_ += ", ";
      Write(*item);
    }
    out_ += ')';
  }

  void WriteLiteral(const Expr& literal) {
    const Type& type = literal.type;
    std::string text;
    WriteValue(*literal.literal, 0, TimeZone(), text);
    if (literal.literal->IsNull(0) || type.id() <= TypeId::kDecimal || type.is_nested()) {
      out_ += text;
      return;
    }
    if (!type.is_text()) {
      const std::string name = type.ToString();
      out_ += type.is_binary() ? "x" : name.substr(0, name.find_first_of(" (")) + " ";
    }
    out_ += '\'';
    for (const char c : text) {
      out_ += type.is_binary() ? fmt::format("{:02X}", static_cast<uint8_t>(c)) : std::string(c == '\'' ? 2 : 1, c);
    }
    out_ += '\'';
  }

  void WriteCase(std::span<const ExprPtr> arguments) {
    out_ += "CASE";
    for (size_t i = 0; i < arguments.size(); ++i) {
      out_ += i + 1 == arguments.size() ? " ELSE " : (i % 2 == 0 ? " WHEN " : " THEN ");
      Write(*arguments[i]);
    }
    out_ += " END";
  }

  void WriteCall(const Expr& call) {
    const std::span<const ExprPtr> arguments = call.arguments;
    if (IsInfix(call)) {
      for (const ExprPtr& argument : arguments) {
        if (&argument != arguments.data()) out_ += " " + call.function + " ";
        WriteOperand(*argument);
      }
    } else if (IsPostfix(call) || call.IsCall("IN")) {
      WriteOperand(*arguments[0]);
      out_ += " " + call.function + (arguments.size() > 1 ? " " : "");
      if (arguments.size() > 1) WriteList(arguments.subspan(1));
    } else if (call.IsCall("CAST") || call.IsCall("TRY_CAST")) {
      out_ += call.function + "(";
      Write(*arguments[0]);
      out_ += " AS " + call.type.WithNullable(true).ToString() + ")";
    } else if (call.IsCall("FIELD")) {
      WriteOperand(*arguments[0]);
      out_ += "." + arguments[0]->type.fields()[*ConstantOf<int64_t>(arguments[1])].name;
    } else if (call.IsCall("ITEM")) {
      WriteOperand(*arguments[0]);
      out_ += '[';
      Write(*arguments[1]);
      out_ += ']';
    } else if (call.IsCall("$FITS") || call.IsCall("$TEXT_AS_NUMBER") || call.IsCall("$GUARDED")) {
      Write(*arguments[call.IsCall("$GUARDED") ? 1 : 0]);
    } else if (call.IsCall("CASE")) {
      WriteCase(arguments);
    } else {
      out_ += call.user != nullptr ? call.user->name() : call.function;
      WriteList(arguments);
    }
  }

  std::span<const Field> input_;
  std::string out_;
};

template <typename T>
ExprPtr MakeScalar(T value, const Type& type) {
  MutableColumnPtr column = Column::Make(type);
  column->Append(value);
  return MakeLiteral(std::move(column));
}

}  // namespace

ExprPtr Seal(Expr expr) {
  const auto mix = [&](uint64_t value) { expr.hash = (std::rotl(expr.hash, 23) ^ value) * 0x9E3779B97F4A7C15; };
  expr.hash = HashBytes(expr.kind == Expr::Kind::kLiteral ? LiteralBytes(expr) : expr.function);
  if (expr.user != nullptr) mix(HashBytes(expr.user->name()));
  mix((uint64_t{expr.column} << 8) | static_cast<uint8_t>(expr.type.id()));
  expr.depth = 1;
  const Function* overload = expr.overload;
  expr.deterministic = overload == nullptr || overload->deterministic;
  expr.can_fail = overload != nullptr && overload->can_fail != nullptr && overload->can_fail(expr);
  expr.can_overflow = overload != nullptr && overload->can_overflow != nullptr && overload->can_overflow(expr);
  for (const ExprPtr& argument : expr.arguments) {
    mix(argument->hash);
    expr.depth = std::max(expr.depth, argument->depth + 1);
    expr.deterministic &= argument->deterministic;
    expr.can_fail |= argument->can_fail;
    expr.can_overflow |= argument->can_overflow;
  }
  return std::make_shared<const Expr>(std::move(expr));
}

ExprPtr MakeColumnRef(uint32_t column, Type type) {
  return Seal({.kind = Expr::Kind::kColumn, .type = std::move(type), .column = column});
}

ExprPtr MakeLiteral(ColumnPtr value) {
  Type type = value->type().WithNullable(value->IsNull(0));
  return Seal({.kind = Expr::Kind::kLiteral, .type = std::move(type), .literal = std::move(value)});
}

ExprPtr MakeNull(const Type& type) { return MakeLiteral(Column::MakeNulls(type.WithNullable(true), 1)); }
ExprPtr MakeBoolean(bool value) { return MakeScalar(value, Type::Boolean()); }
ExprPtr MakeInteger(int64_t value, const Type& type) { return MakeScalar(value, type); }

ExprPtr MakeText(std::string_view text) {
  MutableColumnPtr column = Column::Make(Type(TypeId::kChar, static_cast<int>(CountCharacters(text))));
  column->AppendCopy(text);
  return MakeLiteral(std::move(column));
}

ExprPtr WithArguments(const Expr& call, std::vector<ExprPtr> arguments) {
  Expr result = call;
  result.arguments = std::move(arguments);
  if (call.IsCall("FIELD")) WEIR_CHECK(call.overload->bind(result).ok());
  return Seal(std::move(result));
}

bool SameExpr(const Expr& a, const Expr& b) {
  ExprPairs known_same;
  return SameGiven(a, b, known_same);
}

bool IsDeterministic(const Expr& expr) { return expr.deterministic; }
bool CanFail(const Expr& expr) { return expr.can_fail; }
bool CanOverflow(const Expr& expr) { return expr.can_overflow; }

std::string ExprToString(const Expr& expr, std::span<const Field> input) { return SqlWriter(input).ToString(expr); }

}  // namespace weir
