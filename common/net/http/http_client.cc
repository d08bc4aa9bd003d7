#include "common/net/http/http_client.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <new>

#include "common/base/cancel.h"
#include "common/base/strings.h"

namespace weir {
namespace {

constexpr size_t kMaxIdleHandles = 32;

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;
using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

// What libcurl's callbacks share.
struct Exchange {
  const HttpRequest& request;
  HttpResponse response;
  size_t received = 0;
  bool lacks_memory = false;

  bool Admit(size_t bytes) {
    received += bytes;
    return !too_large();
  }
  bool too_large() const { return received > request.max_response_bytes; }
};

size_t ReceiveBody(char* bytes, size_t /*one*/, size_t count, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  if (!exchange.Admit(count)) return 0;
  try {
    exchange.response.body.append(bytes, count);
    return count;
  } catch (const std::bad_alloc&) {
    // Thrown through libcurl, it would leave the connection open for good.
    exchange.lacks_memory = true;
    return 0;
  }
}

size_t ReceiveHeader(char* bytes, size_t /*one*/, size_t count, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  if (!exchange.Admit(count)) return 0;
  const std::string_view line(bytes, count);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    exchange.response.headers.emplace_back(ToLower(line.substr(0, colon)), TrimSpace(line.substr(colon + 1)));
  }
  return count;
}

int AskWhetherCancelled(void* /*context*/, curl_off_t /*to_receive*/, curl_off_t /*received*/, curl_off_t /*to_send*/,
                        curl_off_t /*sent*/) {
  return IsCancelled() ? 1 : 0;
}

bool HasControlCharacter(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return absl::ascii_iscntrl(c); });
}

StatusOr<HeaderList> MakeHeaderList(const HttpHeaders& headers) {
  HeaderList list(nullptr, &curl_slist_free_all);
  const auto add = [&](const std::string& line) { list.reset(curl_slist_append(list.release(), line.c_str())); };
  bool typed = false;
  for (const auto& [name, value] : headers) {
    if (HasControlCharacter(name) || HasControlCharacter(value)) {
      return InvalidArgument("the HTTP header {} holds a control character", Quoted(name));
    }
    typed = typed || EqualsIgnoreCase(name, "content-type");
    add(fmt::format("{}: {}", name, value));
  }
  // Or libcurl would call the body a form.
  if (!typed) add("Content-Type: application/octet-stream");
  return list;
}

void SetMethod(CURL* curl, const HttpRequest& request) {
  if (request.method == "HEAD") {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    return;
  }
  if (!request.body.empty() || request.method == "POST" || request.method == "PUT") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
}

void SetCredentials(CURL* curl, const HttpCredentials& credentials) {
  curl_easy_setopt(curl, CURLOPT_USERNAME, credentials.user.c_str());
  curl_easy_setopt(curl, CURLOPT_PASSWORD, credentials.password.c_str());
  if (credentials.aws_service.empty()) return;
  const std::string scope = fmt::format("aws:amz:{}:{}", credentials.aws_region, credentials.aws_service);
  curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope.c_str());
}

void SetTls(CURL* curl, const HttpTls& tls) {
  if (!tls.ca_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, tls.ca_file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  }
  if (!tls.certificate_file.empty()) curl_easy_setopt(curl, CURLOPT_SSLCERT, tls.certificate_file.c_str());
  if (!tls.key_file.empty()) curl_easy_setopt(curl, CURLOPT_SSLKEY, tls.key_file.c_str());
  // Set even if it is empty, or OpenSSL would ask for it at the terminal.
  curl_easy_setopt(curl, CURLOPT_KEYPASSWD, tls.key_password.c_str());
}

void SetTimeouts(CURL* curl, const HttpRequest& request) {
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(request.connect_timeout));
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout));
  if (request.stall_timeout > 0) {
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>((request.stall_timeout + 999) / 1000));
  }
}

Status TransferError(CURLcode code, const char* detail) {
  const std::string_view reason = *detail != '\0' ? detail : curl_easy_strerror(code);
  switch (code) {
    case CURLE_ABORTED_BY_CALLBACK: return Cancelled("the request was cancelled");
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_BAD_FUNCTION_ARGUMENT: return InvalidArgument("{}", reason);
    case CURLE_PEER_FAILED_VERIFICATION: return FailedPrecondition("{}", reason);
    default: return Unavailable("{}", reason);
  }
}

}  // namespace

std::string_view HttpResponse::Header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &HttpHeaders::value_type::first);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpClient::HttpClient(HttpTls tls) : tls_(std::move(tls)) {}

HttpClient::~HttpClient() = default;

void HttpClient::HandleDeleter::operator()(void* handle) const { curl_easy_cleanup(handle); }

HttpClient::Handle HttpClient::TakeHandle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  WEIR_CHECK(started == CURLE_OK);
  const MutexLock lock(mutex_);
  if (idle_.empty()) return Handle(curl_easy_init());
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  return handle;
}

void HttpClient::KeepHandle(Handle handle) {
  // This forgets the request, and keeps the connection.
  curl_easy_reset(handle.get());
  const MutexLock lock(mutex_);
  if (idle_.size() < kMaxIdleHandles) idle_.push_back(std::move(handle));
}

StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request) {
  const std::string scheme = ToLower(request.url.substr(0, request.url.find("://")));
  if (scheme != "http" && scheme != "https") return InvalidArgument("the URL must begin with http:// or https://");
  if (HasControlCharacter(request.url)) return InvalidArgument("the URL holds a control character");
  WEIR_ASSIGN_OR_RETURN(const HeaderList headers, MakeHeaderList(request.headers));
  Handle handle = TakeHandle();
  CURL* const curl = handle.get();
  WEIR_CHECK(curl != nullptr);

  Exchange exchange{request};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "weir");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &ReceiveBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &ReceiveHeader);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &AskWhetherCancelled);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  SetMethod(curl, request);
  if (request.credentials) SetCredentials(curl, *request.credentials);
  SetTls(curl, tls_);
  SetTimeouts(curl, request);

  const CURLcode code = curl_easy_perform(curl);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  KeepHandle(std::move(handle));
  if (exchange.lacks_memory) throw std::bad_alloc();
  if (exchange.too_large()) return FailedPrecondition("the answer is larger than {} bytes", request.max_response_bytes);
  if (code != CURLE_OK) return TransferError(code, detail.data());
  exchange.response.status = static_cast<int>(status);
  return std::move(exchange.response);
}

std::string UrlHost(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), &curl_url_cleanup);
  char* host = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), CURLUPART_HOST, &host, 0) != CURLUE_OK) {
    return "";
  }
  const CurlText owned(host, &curl_free);
  return ToLower(host);
}

std::string UrlEscape(std::string_view text) {
  // libcurl takes a size of 0 to mean that a zero byte ends the text.
  if (text.empty()) return "";
  const CurlText escaped(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), &curl_free);
  // It refuses megabytes, as it will a URL that holds them.
  return std::string(escaped ? escaped.get() : text);
}

std::string UrlUnescape(std::string_view text) {
  const std::string spaced = absl::StrReplaceAll({text.data(), text.size()}, {{"+", " "}});
  int size = 0;
  const CurlText plain(curl_easy_unescape(nullptr, spaced.c_str(), static_cast<int>(spaced.size()), &size), &curl_free);
  WEIR_CHECK(plain != nullptr);
  return std::string(plain.get(), size);
}

}  // namespace weir
