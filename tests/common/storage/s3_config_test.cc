// URLs and paths as text. Nothing here sends a request.
#include "common/storage/s3/s3_config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "common/storage/s3/s3_xml.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using ::testing::HasSubstr;

std::string UrlOf(const Options::Map& options, const std::string& bucket = "b",
                  const std::string& region = "eu-west-1") {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the test has one thread.
  for (const char* name : {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"}) unsetenv(name);
  const StatusOr<std::string> url = S3Config(Must(Options::From(options))).BucketUrl(bucket, region);
  return url.ok() ? *url : std::string(Message(url.status()));
}

TEST(S3ConfigTest, NamesTheBucketInTheHostWhereThatCanWork) {
  EXPECT_EQ(UrlOf({}), "https://b.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(UrlOf({}, "b", "cn-north-1"), "https://b.s3.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(UrlOf({}, "a.b"), "https://s3.eu-west-1.amazonaws.com/a.b");
  EXPECT_EQ(UrlOf({{"s3.endpoint", "store.test/"}}), "https://b.store.test");
  EXPECT_EQ(UrlOf({{"s3.endpoint", "http://store.test:9"}, {"s3.path.style.access", "true"}}), "http://store.test:9/b");
  EXPECT_EQ(UrlOf({{"fs.s3a.endpoint", "localhost:9"}, {"s3.ssl.enabled", "false"}}), "http://localhost:9/b");
  EXPECT_EQ(UrlOf({{"s3.endpoint", "http://[::1]:9"}}), "http://[::1]:9/b");
}

TEST(S3ConfigTest, RefusesWhatWouldChangeTheHost) {
  EXPECT_THAT(UrlOf({}, "b", "store.test/"), HasSubstr("not the name of a region"));
  EXPECT_THAT(UrlOf({{"s3.endpoint", "ftp://store.test"}}), HasSubstr("not of the form"));
  EXPECT_THAT(UrlOf({{"s3.endpoint", "https://me:hush@store.test"}}), Not(HasSubstr("hush")));
  for (const char* path : {"s3://", "s3://me:hush@b/k", "s3://b#/k", "s3://../k", "s3://b/../k"}) {
    EXPECT_FALSE(S3Path::Parse(path).ok()) << path;
  }
}

TEST(S3PathTest, DropsSpareSlashesAndEscapesTheRest) {
  const S3Path path = Must(S3Path::Parse("s3a://b//dt=1/a b/"));
  EXPECT_EQ(path.ToString(), "s3a://b/dt=1/a b");
  EXPECT_EQ(path.WithKey(path.prefix()).EscapedKey(), "dt%3D1/a%20b/");
}

TEST(S3XmlTest, ReplacesEntitiesAndSurvivesAnyCut) {
  const std::string_view xml = "<R><Keys>x</Keys><Key>&lt;a&#34;&#x9;&amp;amp;&no;&</Key></R>";
  EXPECT_EQ(XmlText(xml, "Key"), "<a\"\t&amp;&no;&");
  for (size_t size = 0; size < xml.find("</R>"); ++size) EXPECT_EQ(XmlText(xml.substr(0, size), "Key"), "");
}

}  // namespace
}  // namespace weir
