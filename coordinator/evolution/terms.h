// What a column means: how it is computed from the columns of tables, whatever its name and its place in a plan.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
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

  // For the field `name` of what the job before the edit declared as `row`.
  void SetEarlierType(const Type& row, std::string_view name);

  // Lasts when a column is widened or a ROW gains a field.
  uint64_t meaning = 0;
  Type type;
  Kind kind = Kind::kOpaque;
  // A function's name, or a literal as in v1::Expression.
  std::string text;
  // For a call of a user's function, in place of `text`.
  std::optional<v1::UserFunction> user;
  std::vector<const Term*> arguments;
  // A literal NULL.
  bool is_null = false;
  // A table's column, or a field of one, that the job before the edit did not declare. It is NULL in earlier rows.
  bool is_new = false;
  // For one that it did: the type that it gave.
  std::optional<Type> earlier_type;
  // What state holds for an earlier row, if that is not what the new job would have made of the row.
  bool is_outdated = false;
};

using Terms = std::vector<const Term*>;

class Hindsight;

// Owns the terms of one job. A job graph can come from any client, so what is malformed gives a term that equals no
// other.
class TermPool {
 public:
  // `zone` is the job's time zone.
  explicit TermPool(std::string zone) : zone_(std::move(zone)) {}

  const std::string& zone() const { return zone_; }

  // In the order in which they were made. Adding one moves no other.
  const std::deque<Term>& terms() const { return terms_; }
  // From now on, a call that mends one of the job before the edit has the meaning of that. `hindsight` must outlive it.
  void set_hindsight(const Hindsight* hindsight) { hindsight_ = hindsight; }
  // Of the rows that the next calls are for.
  void set_can_be_retracted(bool can_be_retracted) { can_be_retracted_ = can_be_retracted; }

  const Term* Add(Term term) { return &terms_.emplace_back(std::move(term)); }
  // A value that cannot be computed from others, such as a table's column or an aggregate's result.
  const Term* Opaque(uint64_t meaning, const Type& type);
  const Term* Literal(const ColumnPtr& value);
  const Term* Null(const Type& type) { return Literal(Column::MakeNulls(type, 1)); }
  const Term* Call(const std::string& function, Terms arguments, const Type& type);
  const Term* At(const Terms& row, uint32_t column);
  const Term* Of(const v1::Expression& expression, const Terms& row);
  const Term* Outdated(const Term* term);
  // What it is for a row from before the edit, in which new columns are NULL. A literal if that settles it.
  const Term* ForEarlierRows(const Term* term);

 private:
  using Replacements = std::map<const Term*, const Term*>;

  const Term* ForEarlierRows(const Term* term, int depth, Replacements& done);
  const Term* Of(const v1::Expression::Node& node, const Terms& earlier, const Terms& row);
  const Term* Literal(std::string bytes, const Type& type);
  const Term* UserCall(const v1::UserFunction& function, Terms arguments, const Type& type);
  const Term* Unknown() { return Opaque(Digest::Of("unknown", terms_.size(), this_pool()), Type()); }
  uint64_t this_pool() const { return reinterpret_cast<uintptr_t>(this); }

  std::string zone_;
  std::deque<Term> terms_;
  const Hindsight* hindsight_ = nullptr;
  bool can_be_retracted_ = true;
};

uint64_t MeaningOf(const Terms& terms);
// The meanings of the conditions that `condition` joins with AND.
std::set<uint64_t> ConjunctsOf(const Term& condition);

// An expression for `term` over a row whose columns are `row`, if they suffice, and it always gives the same and never
// fails.
std::optional<v1::Expression> Express(const Term& term, const Terms& row);

// Null if the bytes, as in Term::text, are not one value of the type.
ColumnPtr LiteralValue(std::string_view bytes, const Type& type);

// The type, or that of NULL if the message is malformed.
Type TypeOrNull(const v1::Type& proto);

}  // namespace weir
