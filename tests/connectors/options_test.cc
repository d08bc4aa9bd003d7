#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "common/format/format.h"
#include "tests/support/test_support.h"
#include "weir/v1/operators.pb.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Values = std::map<std::string, std::string>;

constexpr std::array kDeclared = {
    declare::Integer("tries", "", 1, 9).Default("3").Formerly("attempts"),
    declare::Choice("mode", "fast|Slow", "").Default("fast"),
    declare::Text("pin", "").Secret(),
    declare::Switch("column.*.on", ""),
    declare::Refused("class", "use 'mode'"),
    declare::OnlyTunesFlink("slots"),
};

struct Reading {
  explicit Reading(Values given) : values(std::move(given)) { options.Declare(kDeclared); }
  std::string Error() { return std::string(Message(options.Finish())); }

  Values values;
  std::vector<std::string> warnings;
  TableOptions options{values, &warnings};
};

v1::Table TableOf(const Values& values) {
  v1::Table table;
  table.mutable_options()->insert(values.begin(), values.end());
  return table;
}

TEST(DeclaredOptions, GiveDefaultsAndTakeOlderNames) {
  EXPECT_EQ(Reading({}).options.Integer("tries"), 3);
  EXPECT_EQ(Reading(Values{{"attempts", "5"}}).options.Integer("tries"), 5);
  EXPECT_EQ(Reading({{"attempts", "5"}, {"tries", "6"}}).options.Integer("tries"), 6);
  EXPECT_EQ(Reading(Values{{"mode", "SLOW"}}).options.Choice("mode"), "Slow");
}

TEST(DeclaredOptions, AnOlderNameIsNotIgnoredSilently) {
  Reading both({{"attempts", "5"}, {"tries", "6"}});
  EXPECT_EQ(both.Error(), "");
  EXPECT_THAT(both.warnings, ElementsAre("the option 'attempts' is ignored, as 'tries' replaces it"));
}

TEST(DeclaredOptions, AKafkaSinkTakesItsGuaranteeUnderOneName) {
  TableSpec table = {.row_type = Type::Row({{"a", Type::String()}}),
                     .options = {{"connector", "kafka"},
                                 {"topic", "a"},
                                 {"format", "json"},
                                 {"properties.bootstrap.servers", "127.0.0.1:1"},
                                 {"sink.semantic", "exactly-once"}}};
  EXPECT_OK(MakeSink(table).status());
  table.options["sink.delivery-guarantee"] = "at-least-once";
  EXPECT_THAT(std::string(Message(MakeSink(table).status())),
              HasSubstr("'sink.semantic' = 'exactly-once' cannot be set together with 'sink.delivery-guarantee'"));
}

TEST(DeclaredOptions, AreCheckedThoughNothingReadsThem) {
  EXPECT_EQ(Reading(Values{{"attempts", "10"}}).Error(), "the option 'attempts' = '10' must be an integer from 1 to 9");
  EXPECT_EQ(Reading(Values{{"mode", "x"}}).Error(), "the option 'mode' = 'x' must be one of 'fast', 'Slow'");
  EXPECT_EQ(Reading(Values{{"class", "x"}}).Error(), "the option 'class' is not supported; use 'mode'");
  EXPECT_EQ(Reading(Values{{"mdoe", "fast"}}).Error(), "unknown option 'mdoe'; did you mean 'mode'?");
  Reading tuned(Values{{"slots", "2"}});
  EXPECT_EQ(tuned.Error(), "");
  EXPECT_THAT(tuned.warnings, ElementsAre(HasSubstr("'slots' only tunes Flink")));
}

TEST(DeclaredOptions, APatternKnowsOnlyTheKeysThatAreRead) {
  Reading reading({{"column.a.on", "true"}, {"column.b.on", "true"}});
  EXPECT_TRUE(reading.options.Switch("column.a.on"));
  EXPECT_THAT(reading.Error(), HasSubstr("unknown option 'column.b.on'"));
}

TEST(DeclaredOptions, AnUndeclaredKeyCannotBeRead) {
  Reading reading({});
  reading.options.Text("other");
  EXPECT_THAT(reading.Error(), HasSubstr("not declared"));
}

TEST(DeclaredOptions, ASecretIsHiddenWhateverItsName) {
  Reading reading(Values{{"pin", "1234"}});
  reading.options.Reject("pin", "is too short");
  EXPECT_EQ(reading.Error(), "the option 'pin' = '******' is too short");
}

TEST(DeclaredOptions, EveryDefaultIsAValidValue) {
  std::vector<DeclaredOption> all(OptionsOfAnyTable().begin(), OptionsOfAnyTable().end());
  for (const Connector& connector : RegisteredConnectors())
    all.insert(all.end(), connector.options.begin(), connector.options.end());
  for (const FormatFactory& format : RegisteredFormats())
    all.insert(all.end(), format.options.begin(), format.options.end());
  for (DeclaredOption option : all) {
    const std::string_view key = std::exchange(option.key, "key");
    for (const std::string_view value : {option.fallback, option.unpinned}) {
      if (value.empty()) continue;
      const Values values = {{"key", std::string(value)}};
      TableOptions options(values, nullptr);
      options.Declare({&option, 1});
      EXPECT_OK(options.Finish()) << key;
    }
  }
}

TEST(DeclaredOptions, PathsBecomeAbsoluteButNotReferencesOrWords) {
  TableSpec table = {.options = {{"connector", "kafka"},
                                 {"topic", "a"},
                                 {"dead-letter.path", "a"},
                                 {"properties.ssl.key.location", "a"},
                                 {"properties.ssl.ca.location", "probe"},
                                 {"properties.ssl.crl.location", "${env:A}"}}};
  Values expected = table.options;
  expected["dead-letter.path"] = expected["properties.ssl.key.location"] = std::filesystem::absolute("a");
  ResolvePaths(table);
  EXPECT_EQ(table.options, expected);
}

TEST(DeclaredOptions, TellWhereReferencesMayStand) {
  EXPECT_EQ(SecrecyOf("properties.client.id", "kafka"), Secrecy::kReferences);
  EXPECT_EQ(SecrecyOf("properties.group.instance.id", "kafka"), Secrecy::kReferences);
  EXPECT_EQ(SecrecyOf("properties.group.id", "kafka"), Secrecy::kPlain);
  EXPECT_EQ(SecrecyOf("properties.sasl.password", "kafka"), Secrecy::kSecret);
  EXPECT_EQ(SecrecyOf("value.avro-confluent.schema-registry.url", "kafka"), Secrecy::kReferences);
}

TEST(DeclaredOptions, AUrlUnderAPatternLosesItsPassword) {
  const std::string key = "avro-confluent.properties.schema.registry.url";
  v1::Table table = TableOf({{"connector", "kafka"}, {key, "https://me:hunter2@127.0.0.1"}});
  RemoveSecrets(table);
  EXPECT_EQ(table.options().at(key), "https://me:${env:WEIR_SECRET_NOT_SAVED}@127.0.0.1");
}

TEST(DeclaredOptions, TellWhichEditsVoidPositions) {
  const auto voids = [](const char* connector, const char* key, const char* before, const char* after) {
    return OptionThatVoidsPositions(TableOf({{"connector", connector}, {key, before}}),
                                    TableOf({{"connector", connector}, {key, after}})) == key;
  };
  EXPECT_TRUE(voids("filesystem", "format", "csv", "json"));
  EXPECT_FALSE(voids("kafka", "format", "csv", "json"));
  EXPECT_TRUE(voids("filesystem", "source.monitor-interval", "", "1 s"));
  EXPECT_FALSE(voids("filesystem", "source.monitor-interval", "2 s", "1 s"));
  EXPECT_TRUE(voids("kafka", "topic", "a;b", "c"));
  EXPECT_FALSE(voids("kafka", "topic", "a;b", "c; b"));
}

}  // namespace
}  // namespace weir
