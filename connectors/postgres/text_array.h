// Many rows as the parameters of one statement: a text[] for each column, which the statement casts.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time_zone.h"
#include "common/data/column.h"
#include "connectors/postgres/relation.h"

namespace weir::jdbc {

// Builds one in the binary format, where nothing needs escaping.
class TextArray {
 public:
  TextArray();

  void Add(std::string_view text);
  void AddNull();
  void AddOrNull(std::optional<std::string_view> text) { text ? Add(*text) : AddNull(); }
  // As `attribute` reads them. `zone` converts where one has instants and the other wall-clock times.
  void AddRows(const Column& column, Rows rows, const Attribute& attribute, const TimeZone& zone);
  std::string Finish() &&;

 private:
  size_t BeginElement();
  void EndElement(size_t start);

  std::string bytes_;
  int32_t size_ = 0;
};

std::vector<std::string> Finished(std::vector<TextArray> arrays);
// Of a finished array. Nothing stands for a NULL.
std::vector<std::optional<std::string_view>> ElementsOf(std::string_view array);

// For stored values of `attribute` that a session wrote under the server's own time zone and date style: an array that
// means the same to any session. REQUIRES: a transaction is open.
StatusOr<std::string> FromServerSpelling(Connection& connection, const Attribute& attribute, std::string array);

// A FROM item `u`, whose columns c0, c1 and so on are the first `count` parameters, and `n` counts from 1.
std::string ParameterRows(size_t count);

}  // namespace weir::jdbc
