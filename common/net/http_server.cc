#include "common/net/http_server.h"

#include <arpa/inet.h>
#include <gnutls/gnutls.h>
#include <microhttpd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/net/security.h"

namespace weir {
namespace {

// Holds a request's line and headers.
constexpr intptr_t kConnectionBytes = 32 << 10;
constexpr const char* kTlsVersions = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";

constexpr auto kFixedHeaders = std::to_array<std::pair<const char*, const char*>>({
    {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
});

HttpReply Plain(int status, std::string_view line) { return {.status = status, .body = fmt::format("{}\n", line)}; }

std::string_view HeaderOf(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value != nullptr ? value : "";
}

// A browser sends the token as the password of any user.
std::string TokenOf(MHD_Connection* connection) {
  const std::string_view header = HeaderOf(connection, "Authorization");
  const std::string_view scheme = header.substr(0, header.find(' '));
  const std::string_view rest = TrimSpace(header.substr(scheme.size()));
  if (EqualsIgnoreCase(scheme, "Bearer")) return std::string(rest);
  std::string pair;
  return EqualsIgnoreCase(scheme, "Basic") && ReadBase64(rest, pair) ? pair.substr(pair.find(':') + 1) : "";
}

bool ShowsCertificate(MHD_Connection* connection) {
  const MHD_ConnectionInfo* info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
  unsigned faults = 0;
  return info != nullptr &&
         gnutls_certificate_verify_peers2(static_cast<gnutls_session_t>(info->tls_session), &faults) == 0 &&
         faults == 0;
}

// A link from elsewhere may open a page, which that site cannot read.
bool IsFromOtherSite(MHD_Connection* connection) {
  const std::string_view origin = HeaderOf(connection, "Origin");
  const std::string_view site = HeaderOf(connection, "Sec-Fetch-Site");
  if (site.empty()) return !origin.empty() && !origin.ends_with(fmt::format("://{}", HeaderOf(connection, "Host")));
  return site != "same-origin" && site != "none" && HeaderOf(connection, "Sec-Fetch-Dest") != "document";
}

MHD_Result Respond(MHD_Connection* connection, HttpReply reply) {
  MHD_Response* response = MHD_create_response_from_buffer(reply.body.size(), reply.body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, "Content-Type", reply.content_type.c_str());
  for (const auto& [name, value] : kFixedHeaders) MHD_add_response_header(response, name, value);
  if (reply.status == 401) MHD_add_response_header(response, "WWW-Authenticate", "Basic realm=\"Weir\"");
  if (reply.status == 405) MHD_add_response_header(response, "Allow", "GET, HEAD");
  const MHD_Result queued = MHD_queue_response(connection, reply.status, response);
  MHD_destroy_response(response);
  return queued;
}

class MicroHttpServer final : public HttpServer {
 public:
  MicroHttpServer(std::string address, HttpRoutes routes) : address_(std::move(address)), routes_(std::move(routes)) {}
  ~MicroHttpServer() override {
    if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
  }

  Status Serve(ListeningSocket socket) {
    const Security& security = Security::Current();
    unsigned flags = MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC;
    std::vector<MHD_OptionItem> options = {
        {MHD_OPTION_LISTEN_SOCKET, socket.Release(), nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, static_cast<intptr_t>(security.max_connections), nullptr},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes, nullptr},
        {MHD_OPTION_CONNECTION_TIMEOUT, kHandshakeSeconds, nullptr}};
    const auto add_text = [&](MHD_OPTION option, const char* text) {
      options.push_back({option, 0, const_cast<char*>(text)});
    };
    if (security.credentials) {
      flags |= MHD_USE_TLS;
      add_text(MHD_OPTION_HTTPS_MEM_KEY, security.credentials->key.c_str());
      add_text(MHD_OPTION_HTTPS_MEM_CERT, security.credentials->certificate.c_str());
      add_text(MHD_OPTION_HTTPS_PRIORITIES, kTlsVersions);
      // This asks for a certificate without insisting, as probes have none.
      if (security.mutual) add_text(MHD_OPTION_HTTPS_MEM_TRUST, security.credentials->authority.c_str());
    }
    options.push_back({MHD_OPTION_END, 0, nullptr});
    daemon_ =
        MHD_start_daemon(flags, 0, nullptr, nullptr, OnRequest, this, MHD_OPTION_ARRAY, options.data(), MHD_OPTION_END);
    return daemon_ != nullptr ? OkStatus() : Unavailable("cannot serve HTTP on {}", address_);
  }

  const std::string& address() const override { return address_; }

 private:
  // It is called once with the headers, and again with the body. An answer at the first call ends the connection.
  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path, const char* method,
                              const char* /*version*/, const char* /*body*/, size_t* body_size, void** seen) {
    if (std::string_view(method) != "GET" && std::string_view(method) != "HEAD")
      return Respond(connection, Plain(405, "this port only shows things; use the CLI or gRPC to change them"));
    if (std::exchange(*seen, self) == nullptr) return MHD_YES;
    if (*body_size != 0) return MHD_NO;
    return Respond(connection, static_cast<MicroHttpServer*>(self)->Answer(connection, path));
  }

  HttpReply Answer(MHD_Connection* connection, std::string_view path) const {
    if (path == "/healthz") return Plain(200, "ok");
    if (path == "/readyz") return routes_.ready() ? Plain(200, "ready") : Plain(503, "not ready");
    if (std::optional<HttpReply> refusal = Refusal(connection)) return *std::move(refusal);
    return routes_.get(path).value_or(Plain(404, "there is no such page"));
  }

  std::optional<HttpReply> Refusal(MHD_Connection* connection) const {
    const Security& security = Security::Current();
    if (IsFromOtherSite(connection)) return Plain(403, "the pages of other sites may not make requests here");
    if (!security.credentials) {
      if (IsOwnName(HeaderOf(connection, "Host"))) return std::nullopt;
      return Plain(403, fmt::format("this is not known as that host: use an IP address, or add the name to {}",
                                    opt::kAllowedHosts.key));
    }
    if (security.mutual && !ShowsCertificate(connection)) return Plain(403, "show one of this cluster's certificates");
    if (security.credentials->RightsOf(TokenOf(connection)) != Rights::kNone) return std::nullopt;
    return Plain(401, "give one of this cluster's tokens, as a bearer token or as the password");
  }

  // Any site can point a name of its own at this address, and its pages would then count as ours.
  bool IsOwnName(std::string_view header) const {
    const std::string_view host = header.substr(0, header.find(':'));
    const auto is_host = [&](const std::string& name) { return EqualsIgnoreCase(name, host); };
    in_addr address{};
    return host.empty() || host.starts_with('[') || inet_pton(AF_INET, std::string(host).c_str(), &address) == 1 ||
           is_host("localhost") || is_host(address_.substr(0, address_.rfind(':'))) ||
           std::ranges::any_of(Security::Current().allowed_hosts, is_host);
  }

  const std::string address_;
  const HttpRoutes routes_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace

StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(ListeningSocket socket, HttpRoutes routes) {
  auto server = std::make_unique<MicroHttpServer>(socket.address(), std::move(routes));
  WEIR_RETURN_IF_ERROR(server->Serve(std::move(socket)));
  return server;
}

}  // namespace weir
