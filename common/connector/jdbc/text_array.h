// Many rows as the parameters of one statement: a text[] for each column, which the statement casts.
#pragma once

#include <string>
#include <string_view>

#include "common/base/time_zone.h"
#include "common/connector/jdbc/relation.h"
#include "common/data/column.h"

namespace weir::jdbc {

// Builds one in the binary format, where nothing needs escaping.
class TextArray {
 public:
  TextArray();

  void Add(std::string_view text);
  void AddNull();
  // As `attribute` reads them. `zone` converts where one has instants and the other wall-clock times.
  void AddRows(const Column& column, Rows rows, const Attribute& attribute, const TimeZone& zone);
  std::string Finish() &&;

 private:
  size_t BeginElement();
  void EndElement(size_t start);

  std::string bytes_;
  int32_t size_ = 0;
};

// A FROM item `u`, whose columns c0, c1 and so on are the first `count` parameters, and `n` counts from 1.
std::string ParameterRows(size_t count);

}  // namespace weir::jdbc
