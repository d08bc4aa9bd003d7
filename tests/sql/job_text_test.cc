// The SQL that a job carries.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/utf8.h"
#include "sql/script.h"
#include "sql/script_limits.h"
#include "sql/session.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::vector<std::string> TextsOf(std::string_view script, const ScriptSetting& setting = {}) {
  const Script planned = Must(PlanScript(script, "job.sql", Options(), nullptr, setting));
  std::vector<std::string> texts;
  for (const ScriptStep& step : planned.steps) {
    if (HasJob(step)) texts.push_back(step.job->script());
  }
  return texts;
}

std::string TextOf(const std::string& before) { return TextsOf(before + "\nSELECT 1").at(0); }

std::string TableWith(std::string_view options) { return fmt::format("CREATE TABLE t (n INT) WITH ({});", options); }

TEST(JobText, OfOneJobIsTheInitFileAndTheScript) {
  const std::string script =
      "-- Why.\nSET 'pipeline.name' = 'n'; /* and\nhow */\n\nSELECT * FROM v;  -- So.\n-- End.\n";
  EXPECT_THAT(TextsOf("\uFEFF" + script, {.init_files = {{"init.sql", "CREATE VIEW v AS SELECT 1"}}}),
              ElementsAre("CREATE VIEW v AS SELECT 1\n" + script));
}

TEST(JobText, LeavesOtherJobsOut) {
  EXPECT_THAT(TextsOf("CREATE VIEW v AS SELECT 1;\n-- One.\nTABLE v; -- 1\nSHOW TABLES;\nRESET;\n-- Two.\nSELECT 2"),
              ElementsAre("CREATE VIEW v AS SELECT 1;\n-- One.\nTABLE v; -- 1\n",
                          "CREATE VIEW v AS SELECT 1;\nRESET;\n-- Two.\nSELECT 2\n"));
}

TEST(JobText, OfAShellHasItsEarlierDefinitions) {
  const std::unique_ptr<SqlSession> session = SqlSession::Make(Options(), {});
  std::string text;
  for (const char* typed : {"CREATE VIEW v AS SELECT 1;", "CREATE VIEW w AS SELECT oops;", "TABLE v;"}) {
    const auto note = [&](const Script& script) {
      if (!script.steps.empty()) text = script.steps[0].job->script();
      return true;
    };
    session->Execute(typed, "<input>", note).IgnoreError();
  }
  EXPECT_EQ(text, "CREATE VIEW v AS SELECT 1;\nTABLE v;\n");
}

TEST(JobText, HasNoSecret) {
  for (const std::string& script : {
           TableWith("'password' = 'hunter2'"),
           TableWith("'password'='it''s, hunter2'"),
           TableWith("'password' = 'one\nhunter2'"),
           TableWith(R"('password' = E'a\', hunter2')"),
           TableWith("'password' = U&'a,hunter2'"),
           TableWith("'password' /* The new one. */ = 'hunter2'"),
           TableWith("'password' = -- 'hunter2'\n 'hunter2'"),
           TableWith("'url' = 'jdbc:postgresql://me:hunter2@h/d?ssl=true&password=hunter2'"),
           TableWith(R"('properties.sasl.jaas.config' = 'PlainLoginModule required password="hunter2";')"),
           TableWith("'properties.other' = 'Module required password=''a hunter2'';'"),
           TableWith("'avro-confluent.basic-auth.user-info' = 'me:hunter2'"),
           TableWith("'a' = 'b'\n-- , 'password' = 'hunter2'\n"),
           std::string("SET 's3.secret-key' = 'hunter2';"),
           std::string("SET s3.secret-key=a,b)hunter2;"),
           std::string("--SET s3.secret-key=a b,hunter2;"),
           std::string("-- 'password' =\n--   'hunter2'"),
           std::string("// It's 'password' = 'one\n// hunter2'"),
           std::string("/* CREATE TABLE t (n INT) WITH ('password'='hunter2'*/"),
           std::string("-- psql postgres://me:hunter2@h/d"),
           std::string("-- Password: hunter2"),
           std::string("CREATE VIEW v AS SELECT 'https://me:hunter2@h/?token=hunter2';"),
       }) {
    EXPECT_THAT(TextOf(script), AllOf(Not(HasSubstr("hunter2")), EndsWith("\nSELECT 1\n"))) << script;
  }
}

TEST(JobText, ShowsAllElseButNotTheLengthOfASecret) {
  EXPECT_THAT(
      TextOf(TableWith("'password' = 'x', 'topic' = 't', 'url' = 'http://me:long-secret@h', 'token' = '${env:T}'")),
      HasSubstr("'password' = '******', 'topic' = 't', 'url' = 'http://me:******@h', 'token' = '${env:T}'"));
}

TEST(JobText, KeepsReferencesToVariables) {
  const ScriptSetting setting = {.variables = {{"v", "hunter2"}, {"key", "password"}}};
  const std::string script =
      TableWith("'password' = '${var:v}', 'url' = 'x://${var:v}:${var:v}@h', 'token' = ${var:v}") + "SELECT ${var:v}\n";
  EXPECT_THAT(TextsOf(script, setting), ElementsAre(script));
  EXPECT_THAT(TextsOf(TableWith("'${var:key}' = 'hunter2${var:v}'") + "SELECT 1", setting).at(0),
              HasSubstr("'${var:key}' = '******${var:v}'"));
}

TEST(JobText, IsBoundedAndValid) {
  std::string views;
  for (int i = 0; i < 2000; ++i) views += fmt::format("CREATE VIEW v{} AS SELECT 1; -- {:é<100}\n", i, "");
  const std::string latest = TextOf(views);
  EXPECT_THAT(latest, AllOf(StartsWith("-- Earlier lines are left out.\nCREATE VIEW"), EndsWith("\nSELECT 1\n")));
  const std::string first = TextsOf(fmt::format("SELECT 1 /* \xFF{:é<100000} */", "")).at(0);
  EXPECT_THAT(first, AllOf(StartsWith("SELECT 1"), EndsWith("-- The rest is left out.\n")));
  for (const std::string& text : {latest, first}) {
    EXPECT_LE(text.size(), sql::kMaxJobTextBytes);
    EXPECT_TRUE(IsValidUtf8(text));
  }
}

}  // namespace
}  // namespace weir
