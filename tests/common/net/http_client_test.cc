#include "common/net/http/http_client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <httplib.h>

#include <future>
#include <thread>

#include "common/base/cancel.h"

namespace weir {
namespace {

using ::testing::HasSubstr;

class HttpClientTest : public ::testing::Test {
 protected:
  HttpClientTest() {
    server_.Put("/echo", [](const httplib::Request& request, httplib::Response& response) {
      response.status = 418;
      response.set_header("X-Who", request.get_header_value("Authorization"));
      response.set_header("X-Port", std::to_string(request.remote_port));
      response.set_content(request.body, "text/plain");
    });
    server_.Get("/silent", [this](const httplib::Request&, httplib::Response&) { released_.wait(); });
    url_ = fmt::format("http://127.0.0.1:{}", server_.bind_to_any_port("127.0.0.1"));
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::yield();
  }
  ~HttpClientTest() override {
    release_.set_value();
    server_.stop();
    thread_.join();
  }

  std::string Url(const std::string& path) const { return url_ + path; }

 private:
  httplib::Server server_;
  std::string url_;
  std::promise<void> release_;
  std::shared_future<void> released_ = release_.get_future();
  std::thread thread_;
};

TEST_F(HttpClientTest, SendsBytesAndCredentialsOverOneConnection) {
  HttpClient client;
  const std::string body("a\0b", 3);
  const auto first = client.Send({.method = "PUT", .url = Url("/echo"), .body = body, .credentials = {{"a", "b"}}});
  const auto second = client.Send({.method = "PUT", .url = Url("/echo")});
  ASSERT_TRUE(first.ok() && second.ok());
  EXPECT_EQ(first->status, 418);
  EXPECT_EQ(first->body, body);
  EXPECT_EQ(first->Header("x-who"), "Basic YTpi");
  EXPECT_EQ(second->Header("x-who"), "");
  EXPECT_EQ(first->Header("x-port"), second->Header("x-port"));
}

TEST_F(HttpClientTest, RefusesWhatItCannotSendOrHold) {
  HttpClient client;
  const auto refusal = [&](const HttpRequest& request) { return std::string(Message(client.Send(request).status())); };
  EXPECT_THAT(refusal({.url = "table.csv"}), HasSubstr("must begin with http://"));
  EXPECT_THAT(refusal({.url = Url("/echo"), .headers = {{"A", "b\r\nC: d"}}}), HasSubstr("control character"));
  const std::string large(5000, 'x');
  EXPECT_THAT(refusal({.method = "PUT", .url = Url("/echo"), .body = large, .max_response_bytes = 4000}),
              HasSubstr("larger than 4000 bytes"));
}

TEST_F(HttpClientTest, GivesUpOnASilentServer) {
  HttpClient client;
  EXPECT_TRUE(absl::IsUnavailable(client.Send({.url = Url("/silent"), .timeout = 50}).status()));
  const std::stop_source stop;
  stop.request_stop();
  const CancelScope scope(stop.get_token());
  EXPECT_TRUE(absl::IsCancelled(client.Send({.url = Url("/silent")}).status()));
}

TEST(UrlEscapeTest, KeepsOnlyUnreservedCharacters) { EXPECT_EQ(UrlEscape("a-b_~.1 /=é"), "a-b_~.1%20%2F%3D%C3%A9"); }

}  // namespace
}  // namespace weir
