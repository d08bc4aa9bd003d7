#include "common/net/reports/row_fates.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/quantities.h"

namespace weir {
namespace {

std::string Counted(const RowFate& fate) {
  return fmt::format("{} {}{}", CountText(fate.count), fate.noun, fate.count == 1 ? "" : "s");
}

uint64_t Without(uint64_t whole, uint64_t part) { return whole - std::min(whole, part); }

}  // namespace

std::string RowFate::AsDeed() const { return fmt::format("{} {}{}", verb, Counted(*this), rest); }

std::string RowFate::AsCount() const { return fmt::format("{} {}{}", Counted(*this), verb, rest); }

std::vector<RowFate> FatesOf(const v1::OperatorStatus& op) {
  using enum RowTrouble;
  const uint64_t late = Without(op.late_rows(), op.late_rows_set_aside() + op.unmatched_late_rows());
  const std::string& letters = op.dead_letter_path().empty() ? op.set_aside_path() : op.dead_letter_path();
  return {{kLate, op.late_by_window() ? 0 : late, "dropped", "late row"},
          {kLate, op.late_by_window() ? late : 0, "left", "late row", " out of a closed window"},
          {kLate, op.unmatched_late_rows(), "emitted", "late row", " with no match"},
          {kLate, op.late_rows_set_aside(), "set aside", "late row", "", op.set_aside_path()},
          {kBad, Without(op.bad_rows(), op.bad_rows_set_aside() + op.bad_fields()), "dropped", "bad row"},
          {kBad, op.bad_fields(), "read", "bad field", " as NULL"},
          {kBad, op.bad_rows_set_aside(), "set aside", "bad row", "", letters},
          {kShed, op.shed_rows(), "shed", "old row"}};
}

}  // namespace weir
