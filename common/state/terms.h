// What a column means: how it is computed from the columns of tables, whatever its name and its place in a plan.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/data/column.h"
#include "weir/v1/data.pb.h"

namespace weir {

// A hash of words and numbers. Things with equal digests are taken to be the same. Not a stored format.
class Digest {
 public:
  template <typename... Parts>
  static uint64_t Of(const Parts&... parts) {
    Digest digest;
    (digest.Add(parts), ...);
    return digest.value();
  }

  void Add(std::string_view text) { PutSized(bytes_, text); }
  void Add(uint64_t number) { PutFixed(bytes_, number); }
  uint64_t value() const { return HashBytes(bytes_); }

 private:
  std::string bytes_;
};

struct Term {
  enum class Kind : uint8_t { kOpaque, kLiteral, kCall };

  // Leaves out the types of columns, so that it lasts when one is widened or a ROW gains a field.
  uint64_t meaning = 0;
  Type type;
  Kind kind = Kind::kOpaque;
  // A function's name, or a literal as in v1::Expression.
  std::string text;
  std::vector<const Term*> arguments;
  // A literal NULL.
  bool is_null = false;
};

using Terms = std::vector<const Term*>;

// Owns terms. A job graph can come from any client, so what is malformed gives a term that equals no other.
class TermPool {
 public:
  // A value that cannot be computed from others, such as a table's column or an aggregate's result.
  const Term* Opaque(uint64_t meaning, const Type& type);
  const Term* Literal(const ColumnPtr& value);
  const Term* Null(const Type& type) { return Literal(Column::MakeNulls(type, 1)); }
  const Term* At(const Terms& row, uint32_t column);
  const Term* Of(const v1::Expression& expression, const Terms& row);

 private:
  const Term* Of(const v1::Expression::Node& node, const Terms& earlier, const Terms& row);
  const Term* Literal(std::string bytes, const Type& type);
  const Term* Call(const std::string& function, Terms arguments, const Type& type);
  const Term* Unknown() { return Opaque(Digest::Of("unknown", terms_.size()), Type()); }

  std::deque<Term> terms_;
};

uint64_t MeaningOf(const Terms& terms);

// A user's function is called by its name and then its place in a library, which changes with each build.
inline std::string_view PlainName(std::string_view function) { return function.substr(0, function.rfind(" CPP ")); }

// An expression for `term` over a row whose columns are `row`, if they suffice, and it always gives the same and never
// fails.
std::optional<v1::Expression> Express(const Term& term, const Terms& row);

// The type, or that of NULL if the message is malformed.
Type TypeOrNull(const v1::Type& proto);

}  // namespace weir
