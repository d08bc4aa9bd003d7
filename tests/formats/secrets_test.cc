#include "common/base/secrets.h"

#include <cstdlib>
#include <fstream>

#include "tests/support/test_support.h"

namespace weir {
namespace {

using testing::HasSubstr;

std::string ProblemWith(const std::string& value) { return std::string(Message(ResolveSecret(value).status())); }

TEST(SecretsTest, ReferencesAreReplacedWhereverTheyStand) {
  const TempDir dir;
  std::ofstream(dir / "key") << "from ${env:FILE}\n";
  setenv("WEIR_TEST_SECRET", "from env", 1);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EQ(Must(ResolveSecret("a=${env:WEIR_TEST_SECRET}, b=${file:" + dir / "key" + "}")),
            "a=from env, b=from ${env:FILE}");
  EXPECT_EQ(Must(ResolveSecret("$$ ${other} $${env:X}")), "$$ ${other} ${env:X}");
}

TEST(SecretsTest, ReferenceThatLeadsNowhereIsNamed) {
  const TempDir dir;
  std::ofstream(dir / "large") << std::string(2 << 20, 'x');
  EXPECT_THAT(ProblemWith("${env:WEIR_TEST_UNSET}"), HasSubstr("'WEIR_TEST_UNSET' is not set"));
  EXPECT_THAT(ProblemWith("${file:" + dir / "none" + "}"), HasSubstr(dir / "none"));
  EXPECT_THAT(ProblemWith("${file:" + dir / "large" + "}"), HasSubstr("larger than 1 MB"));
  EXPECT_THAT(ProblemWith("${file:key}"), HasSubstr("must be absolute"));
  EXPECT_THAT(ProblemWith("${env:X"), HasSubstr("closing brace"));
}

TEST(SecretsTest, KeysOfSecretsAreKnown) {
  for (const char* key : {"password", "properties.sasl.jaas.config", "properties.ssl.key.pem", "s3.secret-key",
                          "s3.access.key", "s3.session-token", "value.avro-confluent.basic-auth.user-info",
                          "avro-confluent.bearer-auth.token", "properties.ssl.keystore.key", "PASSWORD"}) {
    EXPECT_TRUE(IsSecretKey(key)) << key;
  }
  for (const char* key : {"username", "key.fields", "fields.password.length", "properties.ssl.key.location",
                          "avro-confluent.basic-auth.credentials-source", "sasl.oauthbearer.token.endpoint.url"}) {
    EXPECT_FALSE(IsSecretKey(key)) << key;
  }
}

TEST(SecretsTest, PasswordsInsideTextAreHidden) {
  EXPECT_EQ(HidePasswords("https://me:p/a@ss@host:8081/x?a=b@c"), "https://me:******@host:8081/x?a=b@c");
  EXPECT_EQ(HidePasswords("http://a:1234@one,http://b:pw@two"), "http://a:******@one,http://b:******@two");
  EXPECT_EQ(HidePasswords("jdbc:postgresql://h:5432/db?user=me@corp&password=pw&ssl=true"),
            "jdbc:postgresql://h:5432/db?user=me@corp&password=******&ssl=true");
  EXPECT_EQ(HidePasswords(R"(required username="me" password = "a \" b";)"),
            R"(required username="me" password = "******";)");
  EXPECT_EQ(ShownValue("password", "${env:PW}"), "${env:PW}");
  EXPECT_EQ(ShownValue("password", "half${env:PW}"), "******");
  EXPECT_EQ(ShownValue("url", "http://me:${env:PW}@host"), "http://me:${env:PW}@host");
}

}  // namespace
}  // namespace weir
