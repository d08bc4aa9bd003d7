// A blocking client for http:// and https://. It follows no redirect and uses no proxy.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/base/status.h"

namespace weir {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

// Paths of PEM files. Without a CA file, the system's authorities are trusted.
struct HttpTls {
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  std::string key_password;
};

struct HttpCredentials {
  std::string user;
  std::string password;
  // Empty for basic authentication. Otherwise the request is signed with AWS Signature Version 4,
  // with `user` and `password` as the access key and the secret key. The URL is signed as written,
  // so its query must be sorted, and escaped by UrlEscape.
  std::string aws_region;
  std::string aws_service;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;
  // Borrowed until Send returns.
  std::string_view body;
  std::optional<HttpCredentials> credentials;
  Millis connect_timeout = 5'000;
  // For the whole exchange. 0 sets no limit.
  Millis timeout = 30'000;
  // For a time in which no byte moves, rounded up to seconds. 0 sets no limit.
  Millis stall_timeout = 0;
  size_t max_response_bytes = size_t{16} << 20;
};

struct HttpResponse {
  int status = 0;
  // Names are in lower case.
  HttpHeaders headers;
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
  // Empty if there is none. REQUIRES: `name` is in lower case.
  std::string_view Header(std::string_view name) const;
};

// Thread-safe. Connections stay open for later requests until the client is destroyed.
class HttpClient {
 public:
  explicit HttpClient(HttpTls tls = {});
  ~HttpClient();

  // Any answer is a response, whatever its status. Nothing is retried. Errors give the reason but
  // not the URL, which may hold a password, so callers say what they were doing:
  //   InvalidArgument     a bad URL or header, or a TLS file that cannot be used
  //   FailedPrecondition  the server's certificate is not trusted, or its answer is too large
  //   Unavailable         no answer came, and the server may or may not have acted
  //   Cancelled           the thread's work was cancelled, which is seen within a second
  StatusOr<HttpResponse> Send(const HttpRequest& request);

 private:
  struct HandleDeleter {
    void operator()(void* handle) const;
  };
  using Handle = std::unique_ptr<void, HandleDeleter>;

  Handle TakeHandle();
  void KeepHandle(Handle handle);

  const HttpTls tls_;
  Mutex mutex_;
  std::vector<Handle> idle_ ABSL_GUARDED_BY(mutex_);
};

// In lower case, and in brackets if it is an IPv6 address. Empty if `url` is none.
std::string UrlHost(const std::string& url);

// Percent-encodes all but letters, digits and "-._~", for a segment of a path or a query's value.
std::string UrlEscape(std::string_view text);
// As in a form, '+' is a space.
std::string UrlUnescape(std::string_view text);

}  // namespace weir
