// Canal's flat messages.
#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "formats/changelog/changelog_format.h"
#include "formats/text/name_filter.h"

namespace weir::changelog {
namespace {

constexpr auto kTypesWithoutRows =
    std::to_array<std::string_view>({"CREATE", "ALTER", "RENAME", "CINDEX", "DINDEX", "QUERY", "GTID", "XACOMMIT",
                                     "XAROLLBACK", "MHEARTBEAT", "TIDB_WATERMARK"});

std::span<const EventMetadata> CanalMetadata() {
  static const auto* const metadata =
      new std::vector<EventMetadata>{{{"database", Type::String()}, "database"},
                                     {{"table", Type::String()}, "table"},
                                     {{"sql-type", Type::Map(Type::String(), Type::Int())}, "sqlType"},
                                     {{"pk-names", Type::Array(Type::String())}, "pkNames"},
                                     {{"ingestion-timestamp", Type::TimestampLtz(3)}, "ts", 1},
                                     {{"event-timestamp", Type::TimestampLtz(3)}, "es", 1}};
  return *metadata;
}

class CanalEnvelope final : public ChangeEnvelope {
 public:
  CanalEnvelope(const JsonParts& parts, NameFilter databases, NameFilter tables)
      : ChangeEnvelope(parts, CanalMetadata()),
        scanner_(parts.scanner),
        databases_(std::move(databases)),
        tables_(std::move(tables)) {}

 private:
  bool AddChanges() override {
    if (!databases_.Accepts(record().Text("database")) || !tables_.Accepts(record().Text("table"))) return true;
    const std::string_view type = record().Text("type");
    if (type == "INSERT" || type == "INIT") return AddEach(Change::kInsert);
    if (type == "UPDATE") return AddEach(Change::kUpdateAfter);
    if (type == "DELETE") return AddEach(Change::kDelete);
    if (type == "TRUNCATE") return EndRows(Ending::kTruncate);
    if (type == "ERASE") return EndRows(Ending::kDrop);
    if (record().Raw("isDdl") == "true" || std::ranges::count(kTypesWithoutRows, type) > 0) return true;
    return rows().Refuse(fmt::format("the 'type' is {}, which is none of Canal's", Quoted(type)));
  }

  bool AddEach(Change change) {
    const char* data = record().Find("data");
    if (data == nullptr || *data != '[') return rows().Refuse("the event has no array 'data'");
    FindElements(data, scanner_, new_rows_);
    FindElements(record().Find("old"), scanner_, old_rows_);
    old_rows_.resize(new_rows_.size());
    for (size_t i = 0; i < new_rows_.size(); ++i) {
      if (!AddChange(change, new_rows_[i], old_rows_[i])) return false;
    }
    return true;
  }

  [[nodiscard]] LogPosition Position() const override { return {record().Integer("es")}; }

  JsonScanner& scanner_;
  NameFilter databases_;
  NameFilter tables_;
  std::vector<const char*> new_rows_;
  std::vector<const char*> old_rows_;
};

std::shared_ptr<const Format> MakeCanalFormat(const FormatSpec& spec, TableOptions& options) {
  const NameFilter databases(spec.name + ".database.include", options);
  const NameFilter tables(spec.name + ".table.include", options);
  return MakeChangelogFormat(
      spec, options,
      {.make_envelope =
           [=](const JsonParts& parts) { return std::make_unique<CanalEnvelope>(parts, databases, tables); },
       .metadata = CanalMetadata(),
       .insertion = {R"({"data":[)", R"(],"type":"INSERT"})"},
       .deletion = {R"({"data":[)", R"(],"type":"DELETE"})"}});
}

}  // namespace
}  // namespace weir::changelog

namespace weir {

FormatFactory CanalFactory() {
  using namespace declare;
  return {
      "canal-json", changelog::MakeCanalFormat,
      JsonOptionsAnd({
          Text("database.include", "A regular expression for the whole names of the databases whose events are read."),
          Text("table.include", "The same for tables."),
      })};
}

}  // namespace weir
