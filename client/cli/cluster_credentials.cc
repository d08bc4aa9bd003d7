#include "client/cli/cluster_credentials.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "common/base/strings.h"
#include "common/net/openssl.h"

namespace weir {
namespace {

constexpr int kDaysValid = 3650;

template <typename Write>
StatusOr<std::string> PemOf(const Write& write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  if (write(bio.get()) != 1) return OpenSslError();
  char* text = nullptr;
  const auto size = BIO_get_mem_data(bio.get(), &text);
  return std::string(text, size);
}

StatusOr<std::string> NewToken() {
  std::string bytes(32, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size()) != 1) return OpenSslError();
  return BytesToHex(bytes);
}

struct Identity {
  PrivateKey key;
  Certificate certificate;
};

using Extensions = std::vector<std::pair<int, std::string>>;

// With no issuer, it signs itself.
StatusOr<Identity> Issue(const std::string& name, Extensions extensions, const Identity* issuer) {
  Identity made{PrivateKey(EVP_EC_gen("P-256")), Certificate(X509_new())};
  if (!made.key || !made.certificate) return OpenSslError();
  if (issuer == nullptr) issuer = &made;
  X509* certificate = made.certificate.get();
  uint64_t serial = 0;
  // It is valid from yesterday, for clocks that are behind.
  bool ok = RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof(serial)) == 1 &&
            X509_set_version(certificate, X509_VERSION_3) == 1 &&
            ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) == 1 &&
            X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) != nullptr &&
            X509_time_adj_ex(X509_getm_notAfter(certificate), kDaysValid, 0, nullptr) != nullptr &&
            X509_set_pubkey(certificate, made.key.get()) == 1 &&
            X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                       reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1 &&
            X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate.get())) == 1;
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer->certificate.get(), certificate, nullptr, nullptr, 0);
  extensions.insert(extensions.end(), {{NID_subject_key_identifier, "hash"}, {NID_authority_key_identifier, "keyid"}});
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    ok = ok && extension && X509_add_ext(certificate, extension.get(), -1) == 1;
  }
  if (!ok || X509_sign(certificate, issuer->key.get(), EVP_sha256()) <= 0) return OpenSslError();
  return made;
}

StatusOr<Credentials> IssueCredentials(const std::string& name, Extensions extensions, const Identity& authority) {
  extensions.insert(extensions.end(),
                    {{NID_basic_constraints, "critical,CA:FALSE"}, {NID_key_usage, "critical,digitalSignature"}});
  WEIR_ASSIGN_OR_RETURN(const Identity own, Issue(name, std::move(extensions), &authority));
  const auto pem_of = [](const Identity& identity) {
    return PemOf([&](BIO* out) { return PEM_write_bio_X509(out, identity.certificate.get()); });
  };
  const auto write_key = [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, own.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  };
  Credentials credentials;
  WEIR_ASSIGN_OR_RETURN(credentials.authority, pem_of(authority));
  WEIR_ASSIGN_OR_RETURN(credentials.certificate, pem_of(own));
  WEIR_ASSIGN_OR_RETURN(credentials.key, PemOf(write_key));
  return credentials;
}

StatusOr<std::string> AlternativeNameOf(const std::string& host) {
  constexpr size_t kLongestHost = 253;
  in6_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1 || inet_pton(AF_INET6, host.c_str(), &address) == 1)
    return "IP:" + host;
  const std::string_view name = std::string_view(host).substr(host.starts_with("*.") ? 2 : 0);
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_'; };
  if (name.empty() || name.size() > kLongestHost || !std::ranges::all_of(name, is_plain))
    return InvalidArgument("{} is neither a host's name nor an IP address; give it without a port", Quoted(host));
  return "DNS:" + host;
}

}  // namespace

StatusOr<ClusterCredentials> MakeClusterCredentials(std::span<const std::string> hosts) {
  std::string names = fmt::format("DNS:{},DNS:localhost,IP:127.0.0.1,IP:::1", kDaemonName);
  for (const std::string& host : hosts) {
    WEIR_ASSIGN_OR_RETURN(const std::string name, AlternativeNameOf(host));
    names += "," + name;
  }
  const Extensions signs = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                            {NID_key_usage, "critical,keyCertSign"}};
  const Extensions serves = {{NID_ext_key_usage, "serverAuth,clientAuth"}, {NID_subject_alt_name, names}};
  const Extensions calls = {{NID_ext_key_usage, "clientAuth"}};
  WEIR_ASSIGN_OR_RETURN(const Identity authority, Issue("Weir cluster " + RandomHex(8), signs, nullptr));
  ClusterCredentials all;
  WEIR_ASSIGN_OR_RETURN(all.daemon, IssueCredentials(kDaemonName, serves, authority));
  WEIR_ASSIGN_OR_RETURN(all.client, IssueCredentials("weir-client", calls, authority));
  WEIR_ASSIGN_OR_RETURN(all.monitor, IssueCredentials("weir-monitor", calls, authority));
  WEIR_ASSIGN_OR_RETURN(all.client.token, NewToken());
  WEIR_ASSIGN_OR_RETURN(all.monitor.token, NewToken());
  all.daemon.token = all.client.token;
  all.daemon.read_only_token = all.monitor.token;
  return all;
}

}  // namespace weir
