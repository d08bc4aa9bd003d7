#include "common/net/http/http_client.h"

#include <absl/base/config.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <new>

#include "common/base/cancel.h"
#include "common/net/listening_socket.h"
#include "tests/support/test_support.h"
#include "worker/memory/heap_share.h"

namespace weir {
namespace {

using ::testing::HasSubstr;

// Answers with the request's body, and tells its credentials and the port that it came from.
class EchoServer {
 public:
  explicit EchoServer(ListeningSocket socket)
      : url_("http://" + socket.address()),
        daemon_(MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, OnRequest, &body_,
                                 MHD_OPTION_LISTEN_SOCKET, socket.Release(), MHD_OPTION_END)) {}
  EchoServer(const EchoServer&) = delete;
  EchoServer& operator=(const EchoServer&) = delete;
  ~EchoServer() { MHD_stop_daemon(daemon_); }

  const std::string& url() const { return url_; }

 private:
  // It is called with the headers, with each piece of the body, and then once more.
  static MHD_Result OnRequest(void* collected, MHD_Connection* connection, const char* /*path*/, const char* /*method*/,
                              const char* /*version*/, const char* piece, size_t* piece_size, void** seen) {
    std::string& body = *static_cast<std::string*>(collected);
    if (std::exchange(*seen, collected) == nullptr) {
      body.clear();
      return MHD_YES;
    }
    if (*piece_size > 0) {
      body.append(piece, std::exchange(*piece_size, 0));
      return MHD_YES;
    }
    MHD_Response* response = MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
    if (const char* who = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization"))
      MHD_add_response_header(response, "X-Who", who);
    const sockaddr* peer = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    const std::string port = std::to_string(ntohs(reinterpret_cast<const sockaddr_in*>(peer)->sin_port));
    MHD_add_response_header(response, "X-Port", port.c_str());
    const MHD_Result queued = MHD_queue_response(connection, 418, response);
    MHD_destroy_response(response);
    return queued;
  }

  const std::string url_;
  std::string body_;
  MHD_Daemon* const daemon_;
};

class HttpClientTest : public ::testing::Test {
 protected:
  std::string Url(const std::string& path) const { return server_.url() + path; }

 private:
  EchoServer server_{Must(ListeningSocket::Open("127.0.0.1:0"))};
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

int SocketsConnectedTo(const std::string& url) {
  int count = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    sockaddr_in peer = {};
    socklen_t size = sizeof(peer);
    if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) != 0 || peer.sin_family != AF_INET) continue;
    count += url.ends_with(":" + std::to_string(ntohs(peer.sin_port))) ? 1 : 0;
  }
  return count;
}

TEST_F(HttpClientTest, LeavesNoConnectionOpenWhenMemoryIsRefused) {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  GTEST_SKIP() << "the sanitizer's operator new refuses nothing";
#endif
  class FullShare final : public HeapShare {
    void Admit(size_t /*size*/) override { throw std::bad_alloc(); }
  };
  FullShare full;
  const std::string large(4 * HeapShare::kLeastRefusedBytes, 'x');
  const HttpRequest request = {.method = "PUT", .url = Url("/echo"), .body = large};
  {
    HttpClient client;
    EXPECT_OK(client.Send(request).status());
    EXPECT_EQ(SocketsConnectedTo(Url("")), 1);
    const HeapShare::Scope scope(&full);
    EXPECT_THROW(client.Send(request).IgnoreError(), std::bad_alloc);
  }
  EXPECT_EQ(SocketsConnectedTo(Url("")), 0);
}

TEST_F(HttpClientTest, GivesUpOnASilentServer) {
  const ListeningSocket never_accepts = Must(ListeningSocket::Open("127.0.0.1:0"));
  const std::string silent_url = "http://" + never_accepts.address();
  HttpClient client;
  EXPECT_TRUE(absl::IsUnavailable(client.Send({.url = silent_url, .timeout = 50}).status()));
  const std::stop_source stop;
  stop.request_stop();
  const CancelScope scope(stop.get_token());
  EXPECT_TRUE(absl::IsCancelled(client.Send({.url = silent_url}).status()));
}

TEST(UrlEscapeTest, KeepsOnlyUnreservedCharacters) { EXPECT_EQ(UrlEscape("a-b_~.1 /=é"), "a-b_~.1%20%2F%3D%C3%A9"); }

TEST(UrlEscapeTest, UnescapingKeepsWhatIsNoEscape) {
  EXPECT_EQ(UrlUnescape("a+b%2B%c3%A9%zz%4"), "a b+é%zz%4");
  EXPECT_EQ(UrlUnescape("%00"), std::string(1, '\0'));
  EXPECT_EQ(UrlUnescape(std::string_view("abc").substr(0, 0)), "");
}

}  // namespace
}  // namespace weir
