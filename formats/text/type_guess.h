// The type of a column, from its values as text.
#pragma once

#include <string_view>

#include "common/data/type.h"
#include "formats/text/text_value.h"

namespace weir {

// What does not fit one type without loss or doubt, such as 007 or 03/04/2024, is a STRING.
class TypeGuess {
 public:
  // A field of CSV.
  void Add(std::string_view text, const TextStyle& style = {});
  // A JSON value without quotes.
  void AddBare(std::string_view text);
  // A JSON string, which is no number whatever it holds.
  void AddQuoted(std::string_view text);

  [[nodiscard]] Type type() const;
  // Whether it is a STRING that has a value such as 1,5.
  [[nodiscard]] bool has_decimal_commas() const { return has_decimal_commas_; }

 private:
  // Of two neighbours that Meet joins, the later holds the earlier.
  enum class Kind : uint8_t { kUnknown, kBoolean, kInteger, kNumber, kDate, kTimestamp, kInstant, kTime, kText };

  static Kind NumberKind(std::string_view text, char decimal_separator);
  Kind TimeKind(std::string_view text, const TextStyle& style);
  void Meet(Kind kind);

  Kind kind_ = Kind::kUnknown;
  int precision_ = 3;
  bool has_decimal_commas_ = false;
  bool has_non_finite_ = false;
  bool outgrows_double_ = false;
};

}  // namespace weir
