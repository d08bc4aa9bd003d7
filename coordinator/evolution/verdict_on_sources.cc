#include <algorithm>

#include "common/connector/connector.h"
#include "common/connector/source.h"
#include "coordinator/evolution/verdict.h"

namespace weir {
namespace {

// Null for a user's connector, which the coordinator does not know.
std::unique_ptr<Source> SourceOf(const v1::SourceSpec& spec) {
  const StatusOr<TableSpec> table = TableFromProto(spec.table());
  return table.ok() ? MakeSource(*table, nullptr).value_or(nullptr) : nullptr;
}

Versioning VersioningOf(const v1::SourceSpec& spec) {
  const std::unique_ptr<Source> source = SourceOf(spec);
  return source ? source->traits().versioning : Versioning::kNone;
}

}  // namespace

bool IsBounded(const v1::SourceSpec& source) {
  const std::unique_ptr<Source> made = SourceOf(source);
  return made && made->traits().bounded;
}

void JudgeSource(const v1::SourceSpec& before, const v1::SourceSpec& after, InputChange& change, TermPool& pool,
                 Verdict& verdict) {
  if (const std::optional<std::string> key = OptionThatVoidsPositions(before.table(), after.table());
      key && verdict.fits())
    verdict.obstacle = fmt::format("its option '{}' changed", *key);
  if (!verdict.fits() || after.lookup() != v1::SourceSpec::NONE) return;
  const Versioning versioning = VersioningOf(after);
  const bool keeps_copy = versioning == Versioning::kDiff;
  if (versioning != VersioningOf(before) ||
      (keeps_copy && !std::ranges::equal(before.table().primary_key(), after.table().primary_key()))) {
    verdict.obstacle = "its primary key changed";
  } else if (keeps_copy) {
    JudgeStoredRows(0, RowUse::kRetractions, change, pool, verdict);
    if (verdict.migrates() && after.table().primary_key().empty())
      verdict.obstacle = "its columns changed, and without a primary key they are what tells its rows apart";
  } else if (versioning != Versioning::kNone) {
    // It holds only a version that it was in the middle of, and retracts nothing.
    JudgeStoredRows(0, RowUse::kWaiting, change, pool, verdict);
  }
}

}  // namespace weir
