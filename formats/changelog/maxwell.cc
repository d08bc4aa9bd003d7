// Maxwell's events.
#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "formats/changelog/changelog_format.h"

namespace weir::changelog {
namespace {

constexpr auto kTypesWithoutRows =
    std::to_array<std::string_view>({"bootstrap-start", "bootstrap-complete", "table-create", "table-alter",
                                     "database-create", "database-alter", "database-drop", "heartbeat"});

std::span<const EventMetadata> MaxwellMetadata() {
  static const auto* const metadata =
      new std::vector<EventMetadata>{{{"database", Type::String()}, "database"},
                                     {{"table", Type::String()}, "table"},
                                     {{"primary-key-columns", Type::Array(Type::String())}, "primary_key_columns"},
                                     {{"ingestion-timestamp", Type::TimestampLtz(3)}, "ts", 1000}};
  return *metadata;
}

class MaxwellEnvelope final : public ChangeEnvelope {
 public:
  explicit MaxwellEnvelope(const JsonParts& parts) : ChangeEnvelope(parts, MaxwellMetadata()) {}

 private:
  bool AddChanges() override {
    const char* data = record().Find("data");
    const std::string_view type = record().Text("type");
    if (type == "insert" || type == "bootstrap-insert") return AddChange(Change::kInsert, data, nullptr);
    if (type == "update") return AddChange(Change::kUpdateAfter, data, record().Find("old"));
    if (type == "delete") return AddChange(Change::kDelete, data, nullptr);
    if (type == "table-truncate" || type == "truncate") return EndRows(Ending::kTruncate);
    if (type == "table-drop") return EndRows(Ending::kDrop);
    if (std::ranges::count(kTypesWithoutRows, type) > 0) return true;
    return rows().Refuse(fmt::format("the 'type' is {}, which is none of Maxwell's", Quoted(type)));
  }

  [[nodiscard]] LogPosition Position() const override {
    // Rows count seconds, and DDL milliseconds. In seconds, this is the year 5138.
    constexpr int64_t kLeastMillis = 100'000'000'000;
    std::optional<int64_t> time = record().Integer("ts");
    if (time && *time >= 0) time = (*time < kLeastMillis ? *time : *time / 1000) * 1000;
    // "binlog.000012:4711".
    const std::string_view place = record().Text("position");
    const size_t colon = place.rfind(':');
    return {time, BinlogOffset(place.substr(0, colon), ToInteger(place.substr(colon + 1)))};
  }
};

std::shared_ptr<const Format> MakeMaxwellFormat(const FormatSpec& spec, TableOptions& options) {
  return MakeChangelogFormat(
      spec, options,
      {.make_envelope = [](const JsonParts& parts) { return std::make_unique<MaxwellEnvelope>(parts); },
       .metadata = MaxwellMetadata(),
       .insertion = {R"({"data":)", R"(,"type":"insert"})"},
       .deletion = {R"({"data":)", R"(,"type":"delete"})"}});
}

}  // namespace
}  // namespace weir::changelog

namespace weir {

FormatFactory MaxwellFactory() { return {"maxwell-json", changelog::MakeMaxwellFormat, JsonOptionsAnd({})}; }

}  // namespace weir
