// Makes the values of one datagen column.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "common/data/column.h"
#include "common/format/table_options.h"

namespace weir {

// A value depends only on the seed, the field's name and the row's number, so a replay gives it
// again. Dates and times, which tell the time as in Flink, are the exception. Immutable.
class FieldGenerator {
 public:
  struct Request {
    std::span<const uint64_t> numbers;
    uint64_t seed = 0;
    Millis now = 0;
  };

  // `prefix` starts the keys of its options: "fields.price".
  FieldGenerator(Type type, std::string prefix, TableOptions& options);

  // How many rows there are before a sequence, here or inside, runs out.
  std::optional<uint64_t> row_limit() const { return row_limit_; }
  // Roughly how large a value is.
  double value_bytes() const;

  // A value for each number. `type` is the field's, or that without some fields of a ROW.
  ColumnPtr Generate(const Type& type, const Request& request) const;

 private:
  void ReadSequence(TableOptions& options);
  void ReadRange(TableOptions& options);
  void ReadLength(TableOptions& options);
  void AddChild(const Type& type, std::string_view name, uint64_t values_per_row, TableOptions& options);

  uint64_t Random(const Request& request, size_t row, uint64_t purpose) const;
  void FillSequence(const Request& request, Column& out) const;
  void FillRandom(const Request& request, Column& out) const;
  void FillStrings(const Request& request, Column& out) const;
  MutableColumnPtr MakeRows(const Type& type, const Request& request) const;
  MutableColumnPtr MakeLists(const Type& type, const Request& request) const;

  Type type_;
  std::string prefix_;
  uint64_t salt_;
  bool is_sequence_ = false;
  std::optional<uint64_t> row_limit_;
  // Of integers, sequences, and the milliseconds by which a timestamp lags.
  int64_t min_ = 0;
  int64_t max_ = 0;
  double min_number_ = 0;
  double max_number_ = 0;
  uint32_t length_ = 0;
  bool varies_in_length_ = false;
  double null_rate_ = 0;
  std::vector<FieldGenerator> children_;
};

}  // namespace weir
