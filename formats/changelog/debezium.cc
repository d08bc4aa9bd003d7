// Debezium's events, bare or as the payload beside a schema of Kafka Connect.
#include "common/base/strings.h"
#include "formats/changelog/changelog_format.h"
#include "formats/changelog/connect_values.h"
#include "formats/changelog/unavailable_value.h"

namespace weir::changelog {
namespace {

constexpr std::string_view kFullRowsCure = "have PostgreSQL log whole rows, with REPLICA IDENTITY FULL";

std::span<const EventMetadata> DebeziumMetadata() {
  static const auto* const metadata =
      new std::vector<EventMetadata>{{{"schema", Type::String()}, "schema"},
                                     {{"ingestion-timestamp", Type::TimestampLtz(3)}, "ts_ms", 1},
                                     {{"source.timestamp", Type::TimestampLtz(3)}, "source.ts_ms", 1},
                                     {{"source.database", Type::String()}, "source.db"},
                                     {{"source.schema", Type::String()}, "source.schema"},
                                     {{"source.table", Type::String()}, "source.table"},
                                     {{"source.properties", Type::Map(Type::String(), Type::String())}, "source"}};
  return *metadata;
}

// A heartbeat, a change of schema, or the bounds of a transaction. A flattened row must not pass for one.
bool IsNotice(const JsonObject& event) {
  const auto has = [&](std::string_view name) { return !event.Raw(name).empty(); };
  if (event.size() == 1) return has("ts_ms");
  if (has("source")) return has("ddl") || has("tableChanges");
  return has("event_count") && (event.Text("status") == "BEGIN" || event.Text("status") == "END");
}

class DebeziumEnvelope final : public ChangeEnvelope {
 public:
  DebeziumEnvelope(const JsonParts& parts, const ConnectOptions& options, bool needs_payload)
      : ChangeEnvelope(parts, DebeziumMetadata()),
        scanner_(parts.scanner),
        format_(options.format),
        needs_payload_(needs_payload),
        values_(parts.out.root(), scanner_, options),
        payload_(scanner_),
        source_(scanner_) {
    parts.rows.UseDialect(values_);
  }

 private:
  bool AddChanges() override {
    if (record().Raw("payload") == "null" && record().Find("op") == nullptr) return true;
    const char* payload = record().Find("op") == nullptr ? record().Find("payload") : nullptr;
    if (needs_payload_ && payload == nullptr)
      return rows().Refuse(fmt::format("the event has no 'payload', though '{}.schema-include' is set", format_));
    payload_.Read(payload);
    event_ = payload != nullptr ? &payload_ : &record();
    source_.Read(event_->Find("source"));
    values_.UseSchema(record().Raw("schema"));

    const std::string_view op = event_->Text("op");
    if (op == "c" || op == "r") return AddInsert();
    if (op == "u") return AddUpdate();
    if (op == "d") return ReadBefore() && rows().Delete(before_);
    if (op == "t") return EndRows(Ending::kTruncate);
    if (op == "m") return true;
    if (!op.empty()) return rows().Refuse(fmt::format("the 'op' is {}, not c, r, u, d, t or m", Quoted(op)));
    return IsNotice(*event_) ||
           rows().Refuse("the event has no 'op'", "if its rows are flattened, read them with the format 'json'");
  }

  bool AddInsert() {
    before_.clear();
    if (!ReadAfter() || !rows().Insert(after_)) return false;
    rows().MarkUnchanged(unchanged_);
    return true;
  }

  bool AddUpdate() {
    before_.clear();
    const bool has_before = event_->Find("before") != nullptr;
    if ((has_before || !rows().by_key()) && !ReadBefore()) return false;
    if (!ReadAfter() || !rows().Update(has_before ? &before_ : nullptr, after_)) return false;
    rows().MarkUnchanged(unchanged_);
    return true;
  }

  bool ReadBefore() {
    const char* before = event_->Find("before");
    if (before == nullptr) {
      constexpr const char* kProblem = "the event has no 'before'";
      return rows().by_key() ? rows().Refuse(kProblem, std::string(kFullRowsCure))
                             : rows().RefuseWithoutKey(kProblem, kFullRowsCure);
    }
    if (!rows().Read(before, "before", before_)) return false;
    for (size_t column = 0; column < before_.size(); ++column) {
      if (const Field& field = rows().FieldOf(column);
          !rows().by_key() && !field.type.nullable() && !HasValue(before_[column])) {
        return rows().RefuseWithoutKey(
            fmt::format("column '{}' is NOT NULL, but 'before' has no value for it", field.name), kFullRowsCure);
      }
      if (!IsUnavailableValue(before_[column], scanner_)) continue;
      if (!rows().by_key()) return RefuseUnavailable(column);
      before_[column] = {};
    }
    return true;
  }

  bool ReadAfter() {
    unchanged_.clear();
    if (!rows().Read(event_->Find("after"), "after", after_)) return false;
    for (uint32_t column = 0; column < after_.size(); ++column) {
      if (!IsUnavailableValue(after_[column], scanner_)) continue;
      after_[column] = before_.empty() || IsStandIn(before_[column]) ? std::string_view() : before_[column];
      if (!after_[column].empty()) continue;
      if (!rows().by_key()) return RefuseUnavailable(column);
      unchanged_.push_back(column);
    }
    return true;
  }

  // What a `before` of only the key has for other columns. No value that is stored out of line is so short.
  static bool IsStandIn(std::string_view value) { return value.size() <= 2 || value == "null"; }

  bool RefuseUnavailable(size_t column) {
    return rows().RefuseWithoutKey(
        fmt::format("column '{}': the event has a placeholder for a large value that did not change",
                    rows().FieldOf(column).name),
        kFullRowsCure);
  }

  [[nodiscard]] LogPosition Position() const override {
    const std::optional<int64_t> lsn = source_.Integer("lsn");
    const std::optional<int64_t> binlog_position = source_.Integer("pos");
    const uint64_t offset = lsn ? *lsn : BinlogOffset(source_.Text("file"), binlog_position);
    return {source_.Integer("ts_ms"), offset};
  }

  void WriteTable(std::string& name) const override {
    if (source_.Find("table") == nullptr) return;
    for (const std::string_view part : {"db", "schema"}) {
      if (source_.Find(part) != nullptr) name.append(source_.Text(part)) += '.';
    }
    name += source_.Text("table");
  }

  [[nodiscard]] std::string_view MetadataText(std::string_view member) const override {
    constexpr std::string_view kInSource = "source.";
    if (member.starts_with(kInSource)) return source_.Raw(member.substr(kInSource.size()));
    return (member == "schema" ? record() : *event_).Raw(member);
  }

  [[nodiscard]] std::string_view RepeatedText() const override { return values_.schema(); }

  JsonScanner& scanner_;
  std::string format_;
  bool needs_payload_;
  ConnectValues values_;
  JsonObject payload_;
  // The payload, or else the record.
  const JsonObject* event_ = nullptr;
  JsonObject source_;
  // Empty if the event has none.
  RowImage before_;
  RowImage after_;
  std::vector<uint32_t> unchanged_;
};

std::shared_ptr<const Format> MakeDebeziumFormat(const FormatSpec& spec, TableOptions& options) {
  const std::string schema_key = spec.name + ".schema-include";
  const bool has_schema = options.Switch(schema_key);
  const ConnectOptions connect(spec.name, options);
  return MakeChangelogFormat(
      spec, options,
      {.make_envelope =
           [=](const JsonParts& parts) { return std::make_unique<DebeziumEnvelope>(parts, connect, has_schema); },
       .metadata = DebeziumMetadata(),
       .insertion = {R"({"before":null,"after":)", R"(,"op":"c"})"},
       .deletion = {R"({"before":)", R"(,"after":null,"op":"d"})"},
       .writable = has_schema ? Unsupported("the option '{}' is not supported for writing", schema_key) : OkStatus()});
}

}  // namespace
}  // namespace weir::changelog

namespace weir {

FormatFactory DebeziumFactory() {
  using namespace declare;
  constexpr std::string_view kUnits = "millis|micros|nanos|precision";
  return {"debezium-json", changelog::MakeDebeziumFormat,
          JsonOptionsAnd({
              Switch("schema-include", "Whether each event must be a `payload` beside a `schema`.").Default("false"),
              Choice("decimal-encoding", "text|base64",
                     "Beyond Flink's, for events without a schema: what a string for a `DECIMAL` holds. Base64 is at "
                     "the column's scale.")
                  .Default("text"),
              Choice("timestamp-unit", kUnits,
                     "Beyond Flink's, for events without a schema: what a number for a timestamp counts. With "
                     "`precision`, each column has the first unit that holds its precision."),
              Choice("time-unit", kUnits, "The same for a `TIME`."),
          })};
}

}  // namespace weir
