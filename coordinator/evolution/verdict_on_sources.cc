#include <algorithm>

#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/connector/source.h"
#include "coordinator/evolution/verdict.h"

namespace weir {
namespace {

std::string OptionOf(const v1::Table& table, const std::string& key) {
  const auto found = table.options().find(key);
  return found == table.options().end() ? "" : found->second;
}

bool SharesTopic(const v1::Table& before, const v1::Table& after) {
  const std::string old_list = OptionOf(before, "topic");
  const std::string new_list = OptionOf(after, "topic");
  const std::vector<std::string_view> topics = SplitText(old_list, ';');
  return old_list.empty() || new_list.empty() || std::ranges::any_of(SplitText(new_list, ';'), [&](auto topic) {
           return std::ranges::count(topics, TrimSpace(topic), TrimSpace) > 0;
         });
}

// Null for a user's connector, which the coordinator does not know.
std::unique_ptr<Source> SourceOf(const v1::SourceSpec& spec) {
  const StatusOr<TableSpec> table = TableFromProto(spec.table());
  return table.ok() ? MakeSource(*table, nullptr).value_or(nullptr) : nullptr;
}

Versioning VersioningOf(const v1::SourceSpec& spec) {
  const std::unique_ptr<Source> source = SourceOf(spec);
  return source ? source->versioning() : Versioning::kNone;
}

}  // namespace

bool IsBounded(const v1::SourceSpec& source) {
  const std::unique_ptr<Source> made = SourceOf(source);
  return made && made->bounded();
}

void JudgeSource(const v1::SourceSpec& before, const v1::SourceSpec& after, InputChange& change, TermPool& pool,
                 Verdict& verdict) {
  const auto differs = [&](const std::string& key) {
    return OptionOf(before.table(), key) != OptionOf(after.table(), key);
  };
  const bool reads_files = OptionOf(after.table(), "connector") == "filesystem";
  const auto is_watched = [](const v1::Table& table) { return !OptionOf(table, "source.monitor-interval").empty(); };
  // Positions are meaningless under other values of these.
  for (const auto& [key, changed] :
       {std::pair("connector", differs("connector")),
        {"path", differs("path")},
        {"table-name", differs("table-name")},
        {"topic", !SharesTopic(before.table(), after.table())},
        {"format", reads_files && differs("format")},
        {"source.on-change", differs("source.on-change")},
        {"source.monitor-interval", is_watched(before.table()) != is_watched(after.table())}}) {
    if (changed && verdict.fits()) verdict.obstacle = fmt::format("its option '{}' changed", key);
  }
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
