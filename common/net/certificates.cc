#include "common/net/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <vector>

#include "common/net/openssl.h"

namespace weir {
namespace {

Bio BioOf(const std::string& pem) { return Bio(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size()))); }

std::vector<Certificate> ReadCertificates(const std::string& pem) {
  const Bio bio = BioOf(pem);
  std::vector<Certificate> chain;
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, nullptr, nullptr)) chain.emplace_back(next);
  ERR_clear_error();
  return chain;
}

// Null for one that needs a password, which OpenSSL would ask the terminal for.
PrivateKey ReadKey(const std::string& pem) {
  const auto no_password = [](char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; };
  return PrivateKey(PEM_read_bio_PrivateKey(BioOf(pem).get(), nullptr, no_password, nullptr));
}

Status CheckIsOfDaemon(const std::vector<Certificate>& chain, const std::vector<Certificate>& authorities) {
  const Owned<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  for (const Certificate& authority : authorities) X509_STORE_add_cert(store.get(), authority.get());
  for (size_t i = 1; i < chain.size(); ++i) X509_STORE_add_cert(store.get(), chain[i].get());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  if (X509_STORE_CTX_init(check.get(), store.get(), chain[0].get(), nullptr) != 1) return OpenSslError();
  if (X509_verify_cert(check.get()) != 1) {
    return InvalidArgument("ca.crt does not vouch for tls.crt ({})",
                           X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
  }
  if (X509_check_host(chain[0].get(), kDaemonName, 0, 0, nullptr) == 1) return OkStatus();
  return InvalidArgument("tls.crt lacks the name {}, so it is not a daemon's", kDaemonName);
}

}  // namespace

Status CheckCertificates(const Credentials& credentials, Credentials::Use use) {
  const std::vector<Certificate> authorities = ReadCertificates(credentials.authority);
  if (authorities.empty()) return InvalidArgument("ca.crt holds no certificate in PEM");
  if (use == Credentials::Use::kCalling && credentials.certificate.empty() && credentials.key.empty())
    return OkStatus();
  const std::vector<Certificate> chain = ReadCertificates(credentials.certificate);
  if (chain.empty()) return InvalidArgument("tls.crt holds no certificate in PEM");
  const PrivateKey key = ReadKey(credentials.key);
  if (!key) return InvalidArgument("tls.key holds no private key in PEM, or one that needs a password");
  if (X509_check_private_key(chain[0].get(), key.get()) != 1)
    return InvalidArgument("tls.key is not the key of tls.crt");
  return use == Credentials::Use::kServing ? CheckIsOfDaemon(chain, authorities) : OkStatus();
}

Status InstallCertificates(const Credentials& credentials, ssl_ctx_st* context) {
  const std::vector<Certificate> chain = ReadCertificates(credentials.certificate);
  bool ok = SSL_CTX_use_certificate(context, chain[0].get()) == 1 &&
            SSL_CTX_use_PrivateKey(context, ReadKey(credentials.key).get()) == 1;
  for (size_t i = 1; i < chain.size(); ++i) ok = ok && SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1;
  for (const Certificate& authority : ReadCertificates(credentials.authority))
    ok = ok && X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) == 1;
  return ok ? OkStatus() : OpenSslError();
}

}  // namespace weir
