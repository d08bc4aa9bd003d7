// What has become of an operator's late, bad and shed rows, in the same words wherever that is said.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "weir/v1/coordinator.pb.h"

namespace weir {

enum class RowTrouble : uint8_t { kLate, kBad, kShed };

struct RowFate {
  RowTrouble trouble;
  uint64_t count;
  // Such as "emitted", "late row" and " with no match".
  std::string_view verb;
  std::string_view noun;
  std::string_view rest = {};
  // Where the rows are, if they were set aside.
  std::string_view path = {};

  // "dropped 3 late rows".
  std::string AsDeed() const;
  // "3 late rows dropped".
  std::string AsCount() const;
};

// All that there are, in a fixed order, whatever their counts. They point into `op`.
std::vector<RowFate> FatesOf(const v1::OperatorStatus& op);

}  // namespace weir
