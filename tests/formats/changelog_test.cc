#include "common/data/scalar_text.h"
#include "common/format/change_metadata.h"
#include "tests/formats/format_rig.h"

namespace weir {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

Type IdAnd(const Type& type) { return Type::Row({{"id", Type::Int()}, {"v", type}}); }

struct Log {
  std::string format = "debezium-json";
  Type type = IdAnd(Type::String());
  std::vector<std::string> metadata = {};
  OptionValues options = {};

  Decoded Read(const Messages& events) const {
    OptionValues all = options;
    all["format"] = format;
    const std::shared_ptr<const Format> made = Must(FormatOf(type, all));
    const std::vector<Field> offered = made->metadata();
    std::vector<Field> fields;
    fields.reserve(metadata.size());
    for (const std::string& key : metadata) fields.push_back(*std::ranges::find(offered, key, &Field::name));
    BatchFiller filler(type, fields, std::vector<std::string>{"id"});
    return DecodeAll(*made, filler, events);
  }
  std::vector<std::string> Rows(const Messages& events) const {
    const Decoded read = Read(events);
    EXPECT_THAT(read.errors, IsEmpty());
    return RowsOf(read.batch);
  }
  Log ByKey() const { return {format, type, {kTruncatesKey, kUnchangedKey}, options}; }
};

// The value that a column gets, or else the error.
std::string ReadValue(const Type& type, std::string_view schema, std::string_view value, OptionValues options = {}) {
  std::string event = fmt::format(R"({{"op":"c","after":{{"id":1,"v":{}}}}})", value);
  if (!schema.empty()) {
    event = fmt::format(R"({{"schema":{{"fields":[{{"field":"after","fields":[{{"field":"v",{}}}]}}]}},"payload":{}}})",
                        schema, event);
  }
  const Decoded read = Log{.type = IdAnd(type), .options = std::move(options)}.Read({event});
  if (!read.errors.empty()) return read.errors[0];
  std::string text;
  WriteValue(read.batch.column(1), 0, TimeZone(), text);
  return text;
}

std::string Named(std::string_view name) { return fmt::format(R"("type":"int64","name":"{}")", name); }

constexpr std::string_view kCents =
    R"("type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"})";

TEST(DebeziumTest, DecimalsAreReadByTheirSchema) {
  EXPECT_EQ(ReadValue(Type::Decimal(10, 3), kCents, R"("B88=")"), "19.990");
  EXPECT_EQ(ReadValue(Type::Decimal(10, 2), kCents, R"("\/w==")"), "-0.01");
  EXPECT_EQ(ReadValue(Type::Decimal(10, 2), kCents, R"("1234")"), "-26588.24");
  EXPECT_EQ(ReadValue(Type::Decimal(10, 2), kCents, "19.99"), "19.99");
  EXPECT_EQ(ReadValue(Type::Double(), kCents, R"("AMo=")"), "2.02");
  EXPECT_EQ(ReadValue(Type::Int(), kCents, R"("AMg=")"), "2");
  EXPECT_THAT(ReadValue(Type::Int(), kCents, R"("AMo=")"), HasSubstr("'2.02' is not a valid INT"));
  EXPECT_THAT(ReadValue(Type::Decimal(3, 2), kCents, R"("B88=")"), HasSubstr("'19.99' is out of the range"));
  EXPECT_EQ(ReadValue(Type::Array(Type::Decimal(5, 2)), fmt::format(R"("items":{{{}}})", kCents), R"(["ZQ==",null])"),
            "[1.01, NULL]");
  EXPECT_EQ(ReadValue(Type::Int(), R"("type":"bytes","name":"io.debezium.data.Bits")", R"("AYA=")"), "32769");
}

TEST(DebeziumTest, ADecimalOfVariableScaleNeedsNoSchema) {
  EXPECT_EQ(ReadValue(Type::Decimal(10, 4), "", R"({"scale":3,"value":"B88="})"), "1.9990");
  EXPECT_EQ(ReadValue(Type::BigInt(), "", R"({"scale":-2,"value":"B88="})"), "199900");
  // 2 to the 136th.
  EXPECT_EQ(ReadValue(Type::Decimal(10, 4), "", R"({"scale":40,"value":"AQAAAAAAAAAAAAAAAAAAAAAA"})"), "8.7112");
}

TEST(DebeziumTest, TimesAreReadByTheirSchema) {
  EXPECT_EQ(ReadValue(Type::Date(), Named("io.debezium.time.Date"), "-1"), "1969-12-31");
  EXPECT_EQ(ReadValue(Type::Timestamp(0), Named("io.debezium.time.Date"), "19787"), "2024-03-05 00:00:00");
  EXPECT_EQ(ReadValue(Type::Timestamp(6), Named("io.debezium.time.Timestamp"), "1001"), "1970-01-01 00:00:01.001000");
  EXPECT_EQ(ReadValue(Type::Timestamp(3), Named("io.debezium.time.MicroTimestamp"), "-1"), "1969-12-31 23:59:59.999");
  EXPECT_EQ(ReadValue(Type::TimestampLtz(9), Named("io.debezium.time.NanoTimestamp"), "1709632800123456789"),
            "2024-03-05 10:00:00.123456789");
  EXPECT_EQ(ReadValue(Type::Time(3), Named("org.apache.kafka.connect.data.Time"), "36000123"), "10:00:00.123");
  EXPECT_EQ(ReadValue(Type::Time(3), Named("io.debezium.time.MicroTime"), "36000123000"), "10:00:00.123");
  EXPECT_EQ(ReadValue(Type::Time(0), "", R"("10:00:00Z")"), "10:00:00");
  EXPECT_EQ(ReadValue(Type::BigInt(), Named("io.debezium.time.Date"), "19787"), "19787");
  EXPECT_THAT(ReadValue(Type::Time(3), Named("io.debezium.time.MicroTime"), "-5"), HasSubstr("out of the range"));
  EXPECT_THAT(ReadValue(Type::Date(), Named("io.debezium.time.Time"), "5"), HasSubstr("by its schema"));
  // PostgreSQL's infinity.
  EXPECT_THAT(ReadValue(Type::Timestamp(6), Named("io.debezium.time.MicroTimestamp"), "9223372036825200000"),
              HasSubstr("out of the range"));
}

TEST(DebeziumTest, WithoutASchemaTheMessageNamesTheOptionThatSettlesAValue) {
  const Type cents = Type::Decimal(10, 2);
  EXPECT_EQ(ReadValue(Type::Date(), "", "19787"), "2024-03-05");
  EXPECT_EQ(ReadValue(cents, "", R"("1234")"), "1234.00");
  EXPECT_THAT(ReadValue(cents, "", R"("B88=")"), HasSubstr("'debezium-json.decimal-encoding' = 'base64'"));
  EXPECT_EQ(ReadValue(cents, "", R"("B88=")", {{"debezium-json.decimal-encoding", "base64"}}), "19.99");
  EXPECT_THAT(ReadValue(Type::Timestamp(3), "", "1000"), HasSubstr("'debezium-json.timestamp-unit'"));
  EXPECT_EQ(ReadValue(Type::Timestamp(3), "", "1000", {{"debezium-json.timestamp-unit", "micros"}}),
            "1970-01-01 00:00:00.001");
  EXPECT_EQ(ReadValue(Type::Timestamp(4), "", "1000", {{"debezium-json.timestamp-unit", "precision"}}),
            "1970-01-01 00:00:00.0010");
  EXPECT_THAT(ReadValue(Type::Time(0), "", "1000"), HasSubstr("'debezium-json.time-unit'"));
  EXPECT_EQ(ReadValue(Type::Time(0), "", "1000", {{"debezium-json.time-unit", "millis"}}), "00:00:01");
}

TEST(DebeziumTest, EachEventIsReadByItsOwnSchema) {
  const auto event = [](int scale) {
    return fmt::format(R"({{"payload":{{"op":"c","after":{{"id":1,"v":"ZA=="}}}},"schema":{{"fields":[{{"field":"after",
      "fields":[{{"field":"v","name":"org.apache.kafka.connect.data.Decimal","parameters":{{"scale":"{}"}}}}]}}]}}}})",
                       scale);
  };
  const Decoded read = Log{.type = IdAnd(Type::Decimal(5, 2))}.Read(
      {event(2), event(2), event(1), R"({"op":"c","after":{"id":1,"v":"ZA=="}})"});
  EXPECT_THAT(RowsOf(read.batch), ElementsAre("+I[1, 1.00]", "+I[1, 1.00]", "+I[1, 10.00]"));
  EXPECT_THAT(read.errors, ElementsAre(HasSubstr("no schema")));
}

TEST(DebeziumTest, TombstonesAndNoticesGiveNoRows) {
  EXPECT_THAT(Log().Rows({"null", R"({"schema":null,"payload":null})", R"({"op":"m","message":{}})", R"({"ts_ms":1})",
                          R"({"source":{},"ddl":"ALTER TABLE t"})", R"({"status":"BEGIN","event_count":null})"}),
              IsEmpty());
  EXPECT_THAT(Log().Read({R"({"id":1,"status":"END"})", "{}", R"({"op":"x"})"}).errors, SizeIs(3));
}

TEST(DebeziumTest, AReaderByKeyNeedsNoOldValues) {
  EXPECT_THAT(
      Log{.type = IdAnd(Type::Date())}.ByKey().Rows({
          R"({"op":"u","before":null,"after":{"id":1,"v":1}})",
          R"({"op":"u","before":{"id":1},"after":{"id":1,"v":2}})",
          R"({"op":"u","before":{"id":1},"after":{"id":2,"v":2}})",
          R"({"op":"d","before":{"id":2,"v":""}})",
          R"({"op":"t"})",
      }),
      ElementsAre("+U[1, 1970-01-02, FALSE, NULL]", "+U[1, 1970-01-03, FALSE, NULL]", "-D[1, NULL, FALSE, NULL]",
                  "+U[2, 1970-01-03, FALSE, NULL]", "-D[2, NULL, FALSE, NULL]", "-D[NULL, NULL, TRUE, NULL]"));
}

TEST(DebeziumTest, APlaceholderIsNeverAValue) {
  const std::vector<std::pair<Type, std::string>> forms = {
      {Type::String(), R"("__debezium_unavailable_value")"},
      {Type::Bytes(), R"("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")"},
      {Type::Array(Type::String()), R"([ "__debezium_unavailable_value" ])"},
      {Type::Array(Type::String()), R"(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"])"},
      {Type::Array(Type::Int()),
       "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]"},
      {Type::Map(Type::String(), Type::String()), R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})"},
  };
  for (const auto& [type, placeholder] : forms) {
    const std::string event = fmt::format(R"({{"op":"u","before":{{"id":1}},"after":{{"id":1,"v":{}}}}})", placeholder);
    const Log log = {.type = IdAnd(type)};
    EXPECT_THAT(log.ByKey().Rows({event}), ElementsAre("+U[1, NULL, FALSE, [v]]")) << placeholder;
    EXPECT_THAT(log.Read({event}).errors, ElementsAre(HasSubstr("REPLICA IDENTITY FULL"))) << placeholder;
  }
  EXPECT_THAT(
      Log().Rows({R"({"op":"u","before":{"id":1,"v":"long"},"after":{"id":1,"v":"__debezium_unavailable_value"}})"}),
      ElementsAre("-U[1, long]", "+U[1, long]"));
}

TEST(ChangelogTest, WhatNeedsTheRowsAtHandNamesThePrimaryKey) {
  EXPECT_THAT(Log().Read({R"({"op":"t"})", R"({"op":"u","after":{"id":1}})"}).errors,
              AllOf(SizeIs(2), Each(HasSubstr("PRIMARY KEY"))));
  const Log not_null = {.type = IdAnd(Type::Int().WithNullable(false))};
  EXPECT_THAT(not_null.Read({R"({"op":"d","before":{"id":1,"v":null}})"}).errors,
              ElementsAre(HasSubstr("PRIMARY KEY")));
  EXPECT_THAT(Log{"canal-json"}.Read({R"({"type":"TRUNCATE","isDdl":true})"}).errors,
              ElementsAre(HasSubstr("PRIMARY KEY")));
}

TEST(ChangelogTest, NoErrorSuggestsToIgnoreChanges) {
  for (const char* format : {"debezium-json", "canal-json", "maxwell-json"}) {
    const Messages events = {"{", "1", R"({"op":"c","type":"insert","after":{"id":"x"},"data":{"id":"x"}})"};
    EXPECT_THAT(Log{format}.Read(events).errors, AllOf(SizeIs(3), Each(Not(HasSubstr("ignore-parse-errors")))));
  }
}

TEST(ChangelogTest, AZeroHasNoSignWhereRowsAreFoundByValue) {
  EXPECT_EQ(ReadValue(Type::Array(Type::Double()), "", "[-0.0]"), "[0.0]");
}

TEST(ChangelogTest, PositionsRiseWithTheLog) {
  const auto event = [](std::string_view source) {
    return fmt::format(R"({{"op":"c","after":{{"id":1}},"source":{{{}}}}})", source);
  };
  const Batch batch = Log{.metadata = {kTruncatesKey, kLogPositionKey}}
                          .Read({event(R"("ts_ms":1,"lsn":255)"), event(R"("ts_ms":1,"lsn":256)"),
                                 event(R"("ts_ms":256,"file":"bin.000009","pos":4000000000)"),
                                 event(R"("ts_ms":256,"file":"bin.000010","pos":4)"), event("")})
                          .batch;
  const Column& position = batch.column(3);
  for (size_t row = 1; row < 4; ++row)
    EXPECT_LT(position.at<std::string_view>(row - 1), position.at<std::string_view>(row));
  EXPECT_TRUE(position.IsNull(4));
}

TEST(CanalTest, DdlChangesNoRowsButThoseOfTheTableThatItEmpties) {
  const auto ddl = [](std::string_view type, std::string_view table) {
    return fmt::format(R"({{"data":null,"isDdl":true,"type":"{}","table":"{}"}})", type, table);
  };
  const auto insert = [](std::string_view table) {
    return fmt::format(R"({{"data":[{{"id":"1"}}],"type":"INSERT","table":"{}"}})", table);
  };
  const Log log = {"canal-json"};
  EXPECT_THAT(log.Rows({ddl("ERASE", "t"), ddl("CREATE", "t"), insert("t"), ddl("ALTER", "t"), ddl("ERASE", "other")}),
              ElementsAre("+I[1, NULL]"));
  EXPECT_THAT(log.ByKey().Rows({insert("t"), ddl("TRUNCATE", "other"), ddl("ERASE", "t")}),
              ElementsAre("+I[1, NULL, FALSE, NULL]", "-D[NULL, NULL, TRUE, NULL]"));
  EXPECT_THAT(log.ByKey().Read({insert("t1"), insert("t2"), ddl("TRUNCATE", "t1")}).errors,
              ElementsAre(HasSubstr("other tables")));
}

TEST(MaxwellTest, ABootstrapInsertsItsRows) {
  EXPECT_THAT(Log{"maxwell-json"}.Rows({R"({"type":"table-create"})", R"({"type":"bootstrap-start","data":{}})",
                                        R"({"type":"bootstrap-insert","data":{"id":1}})",
                                        R"({"type":"bootstrap-complete","data":{}})",
                                        R"({"type":"update","data":{"id":1,"v":"a"},"old":{"v":null}})"}),
              ElementsAre("+I[1, NULL]", "-U[1, NULL]", "+U[1, a]"));
  EXPECT_THAT(Log{"maxwell-json"}.ByKey().Rows({R"({"type":"update","data":{"id":2,"v":"a"},"old":{"id":1}})"}),
              ElementsAre("-D[1, a, FALSE, NULL]", "+U[2, a, FALSE, NULL]"));
}

TEST(ChangelogTest, MetadataHasFlinksKeys) {
  const Log debezium = {.metadata = {"schema", "ingestion-timestamp", "source.timestamp", "source.database",
                                     "source.schema", "source.table", "source.properties"}};
  EXPECT_THAT(
      debezium.Rows({R"({"schema":{"type": "struct"},"payload":{"op":"c","after":{"id":1},"ts_ms":2,
                                 "source":{"ts_ms":1,"db":"d","table":"t"}}})"}),
      ElementsAre(R"(+I[1, NULL, {"type":"struct"}, 1970-01-01 00:00:00.002, 1970-01-01 00:00:00.001, d, NULL, )"
                  "t, {ts_ms=1, db=d, table=t}]"));
  const Log canal = {
      .format = "canal-json",
      .metadata = {"database", "table", "sql-type", "pk-names", "ingestion-timestamp", "event-timestamp"}};
  EXPECT_THAT(
      canal.Rows({R"({"type":"INSERT","data":[{"id":1},{"id":1}],"database":"d","table":"t",
                              "sqlType":{"id":4},"pkNames":["id"],"ts":2,"es":1})"}),
      AllOf(SizeIs(2), Each("+I[1, NULL, d, t, {id=4}, [id], 1970-01-01 00:00:00.002, 1970-01-01 00:00:00.001]")));
  const Log maxwell = {.format = "maxwell-json",
                       .metadata = {"database", "table", "primary-key-columns", "ingestion-timestamp"}};
  EXPECT_THAT(maxwell.Rows({R"({"type":"insert","data":{"id":1},"table":"t","primary_key_columns":["id"],"ts":2})"}),
              ElementsAre("+I[1, NULL, NULL, t, [id], 1970-01-01 00:00:02.000]"));
}

}  // namespace
}  // namespace weir
