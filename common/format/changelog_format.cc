#include "common/format/changelog_format.h"

#include <functional>
#include <initializer_list>

#include "common/base/strings.h"
#include "common/format/json_decoder.h"
#include "common/format/json_format.h"
#include "common/format/name_filter.h"
#include "common/format/row_encoders.h"

namespace weir {
namespace {

// The methods that add rows return false, with a fault in the scanner, if the record is bad.
class ChangeEnvelope : public JsonEnvelope {
 public:
  const char* Parse(const char* p, JsonScanner& scanner, JsonRowParser& rows, BatchFiller& out) final {
    scanner_ = &scanner;
    rows_ = &rows;
    out_ = &out;
    record_ = p;
    const char* after = scanner.SkipValue(p);
    return after != nullptr && AddChanges(p) ? after : nullptr;
  }

 protected:
  struct Wanted {
    std::string_view name;
    const char** value;
  };

  // REQUIRES: the record is valid JSON.
  virtual bool AddChanges(const char* record) = 0;

  // Finds where the values of an object's members start. One that is null counts as missing.
  void Find(const char* object, std::initializer_list<Wanted> wanted) {
    if (object == nullptr || *object != '{') return;
    scanner_->ForEach(object, [&](const char* p) {
      std::string_view name;
      p = scanner_->Key(p, name);
      for (const Wanted& member : wanted) {
        if (member.name == name) *member.value = JsonScanner::IsNull(p) ? nullptr : p;
      }
      return scanner_->SkipValue(p);
    });
  }

  void Elements(const char* array, std::vector<const char*>& starts) {
    starts.clear();
    if (array == nullptr || *array != '[') return;
    scanner_->ForEach(array, [&](const char* p) {
      starts.push_back(p);
      return scanner_->SkipValue(p);
    });
  }

  // Lasts until the next call of any method.
  std::string_view Text(const char* value) {
    std::string_view text = "";
    if (value != nullptr && *value == '"') scanner_->String(value, text);
    return text;
  }

  bool Add(Change change, const char* row, std::string_view member) {
    if (row == nullptr) return Refuse(fmt::format("the change has no '{}'", member));
    return rows_->Parse(row, out_->AddRow(change)) != nullptr;
  }

  // `old` has only the fields that changed.
  bool AddUpdate(const char* data, const char* old) {
    if (old == nullptr) return Refuse("the update has no 'old'");
    return Add(Change::kUpdateBefore, data, "data") && rows_->Parse(old, out_->size() - 1) != nullptr &&
           Add(Change::kUpdateAfter, data, "data");
  }

  bool Refuse(std::string problem) {
    scanner_->Fail(record_, record_, std::move(problem));
    return false;
  }

 private:
  JsonScanner* scanner_ = nullptr;
  JsonRowParser* rows_ = nullptr;
  BatchFiller* out_ = nullptr;
  const char* record_ = nullptr;
};

class DebeziumEnvelope final : public ChangeEnvelope {
 public:
  DebeziumEnvelope(std::string schema_key, bool has_schema)
      : schema_key_(std::move(schema_key)), has_schema_(has_schema) {}

 private:
  bool AddChanges(const char* record) override {
    const char* payload = nullptr;
    const char* op = nullptr;
    const char* before = nullptr;
    const char* after = nullptr;
    Find(record, {{"payload", &payload}, {"op", &op}, {"before", &before}, {"after", &after}});
    if (has_schema_ && payload == nullptr) {
      return Refuse(fmt::format("the change has no 'payload', though '{}' is set", schema_key_));
    }
    if (has_schema_) {
      Find(payload, {{"op", &op}, {"before", &before}, {"after", &after}});
    } else if (op == nullptr && payload != nullptr) {
      return Refuse(fmt::format("the change is inside a 'payload', which needs '{}' = 'true'", schema_key_));
    }
    const std::string_view kind = Text(op);
    if (kind == "c" || kind == "r") return Add(Change::kInsert, after, "after");
    if (kind != "u" && kind != "d") return Refuse(fmt::format("the 'op' is {}, not c, r, u or d", Quoted(kind)));
    if (before == nullptr) {
      return Refuse("the change has no 'before'; PostgreSQL sends it if the table has REPLICA IDENTITY FULL");
    }
    if (kind == "d") return Add(Change::kDelete, before, "before");
    return Add(Change::kUpdateBefore, before, "before") && Add(Change::kUpdateAfter, after, "after");
  }

  std::string schema_key_;
  bool has_schema_;
};

class MaxwellEnvelope final : public ChangeEnvelope {
 private:
  bool AddChanges(const char* record) override {
    const char* type = nullptr;
    const char* data = nullptr;
    const char* old = nullptr;
    Find(record, {{"type", &type}, {"data", &data}, {"old", &old}});
    const std::string_view kind = Text(type);
    if (kind == "insert") return Add(Change::kInsert, data, "data");
    if (kind == "delete") return Add(Change::kDelete, data, "data");
    if (kind == "update") return AddUpdate(data, old);
    return Refuse(fmt::format("the 'type' is {}, not insert, update or delete", Quoted(kind)));
  }
};

class CanalEnvelope final : public ChangeEnvelope {
 public:
  CanalEnvelope(NameFilter databases, NameFilter tables)
      : databases_(std::move(databases)), tables_(std::move(tables)) {}

 private:
  bool AddChanges(const char* record) override {
    const char* type = nullptr;
    const char* data = nullptr;
    const char* old = nullptr;
    const char* database = nullptr;
    const char* table = nullptr;
    Find(record, {{"type", &type}, {"data", &data}, {"old", &old}, {"database", &database}, {"table", &table}});
    if (!databases_.Accepts(Text(database)) || !tables_.Accepts(Text(table))) return true;
    const std::string kind(Text(type));
    if (kind == "CREATE") return true;
    if (kind != "INSERT" && kind != "UPDATE" && kind != "DELETE") {
      return Refuse(fmt::format("the 'type' is {}, not INSERT, UPDATE, DELETE or CREATE", Quoted(kind)));
    }
    if (data == nullptr || *data != '[') return Refuse("the change has no array 'data'");
    Elements(data, new_rows_);
    Elements(old, old_rows_);
    old_rows_.resize(new_rows_.size());
    for (size_t i = 0; i < new_rows_.size(); ++i) {
      const bool added = kind == "UPDATE"
                             ? AddUpdate(new_rows_[i], old_rows_[i])
                             : Add(kind == "INSERT" ? Change::kInsert : Change::kDelete, new_rows_[i], "data");
      if (!added) return false;
    }
    return true;
  }

  NameFilter databases_;
  NameFilter tables_;
  std::vector<const char*> new_rows_;
  std::vector<const char*> old_rows_;
};

// As in Flink, an update is written as a delete and an insert.
struct ChangelogSpec {
  Type row_type;
  JsonOptions options;
  std::function<std::unique_ptr<JsonEnvelope>()> make_envelope;
  JsonWrapping insertion;
  JsonWrapping deletion;
  // Why it cannot be written, if so.
  Status writable;
};

class ChangelogFormat final : public Format {
 public:
  explicit ChangelogFormat(ChangelogSpec spec) : spec_(std::move(spec)) {}

  bool is_changelog() const override { return true; }
  StatusOr<std::unique_ptr<Decoder>> MakeDecoder(BatchFiller& out, const TimeZone& zone,
                                                 std::string_view state) const override {
    return MakeJsonDecoder(out, spec_.options.read, zone, state, spec_.make_envelope());
  }
  StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const override {
    WEIR_RETURN_IF_ERROR(spec_.writable);
    return std::make_unique<LineEncoder<JsonRecordWriter>>(MakeWriter());
  }
  StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& out, const TimeZone& zone) const override {
    return MakeJsonMessageDecoder(out, spec_.options.read, zone, spec_.make_envelope());
  }
  StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const override {
    WEIR_RETURN_IF_ERROR(spec_.writable);
    return std::make_unique<RowMessageEncoder<JsonRecordWriter>>(MakeWriter());
  }

 private:
  JsonRecordWriter MakeWriter() const { return {spec_.row_type, spec_.options.write, spec_.insertion, spec_.deletion}; }

  ChangelogSpec spec_;
};

}  // namespace

std::shared_ptr<const Format> MakeDebeziumFormat(const FormatSpec& spec, TableOptions& options) {
  const std::string schema_key = spec.name + ".schema-include";
  const bool has_schema = options.Switch(schema_key, false);
  return std::make_shared<ChangelogFormat>(ChangelogSpec{
      .row_type = spec.row_type,
      .options = ReadJsonOptions(spec.name, spec.row_type, options),
      .make_envelope = [=] { return std::make_unique<DebeziumEnvelope>(schema_key, has_schema); },
      .insertion = {R"({"before":null,"after":)", R"(,"op":"c"})"},
      .deletion = {R"({"before":)", R"(,"after":null,"op":"d"})"},
      .writable = has_schema ? Unsupported("the option '{}' is not supported for writing", schema_key) : OkStatus()});
}

std::shared_ptr<const Format> MakeCanalFormat(const FormatSpec& spec, TableOptions& options) {
  const NameFilter databases(spec.name + ".database.include", options);
  const NameFilter tables(spec.name + ".table.include", options);
  return std::make_shared<ChangelogFormat>(
      ChangelogSpec{.row_type = spec.row_type,
                    .options = ReadJsonOptions(spec.name, spec.row_type, options),
                    .make_envelope = [databases, tables] { return std::make_unique<CanalEnvelope>(databases, tables); },
                    .insertion = {R"({"data":[)", R"(],"type":"INSERT"})"},
                    .deletion = {R"({"data":[)", R"(],"type":"DELETE"})"}});
}

std::shared_ptr<const Format> MakeMaxwellFormat(const FormatSpec& spec, TableOptions& options) {
  return std::make_shared<ChangelogFormat>(
      ChangelogSpec{.row_type = spec.row_type,
                    .options = ReadJsonOptions(spec.name, spec.row_type, options),
                    .make_envelope = [] { return std::make_unique<MaxwellEnvelope>(); },
                    .insertion = {R"({"data":)", R"(,"type":"insert"})"},
                    .deletion = {R"({"data":)", R"(,"type":"delete"})"}});
}

}  // namespace weir
