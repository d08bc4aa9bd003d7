#include "connectors/kafka/java_security.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <map>
#include <memory>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

constexpr std::string_view kJksMagic = "\xFE\xED\xFE\xED";
constexpr uint64_t kMaxStoreBytes = 16 << 20;

// A word, or text in quotes with backslash escapes. Nothing if the quotes do not close.
std::optional<std::string> TakeJaasToken(std::string_view& text) {
  text = TrimSpace(text);
  if (!text.starts_with('"') && !text.starts_with('\'')) {
    std::string word(text.substr(0, text.find_first_of(" \t\r\n=;")));
    text = TrimSpace(text.substr(word.size()));
    return word;
  }
  std::string token;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[0]) {
      text = TrimSpace(text.substr(at + 1));
      return token;
    }
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    token += text[at];
  }
  return std::nullopt;
}

StatusOr<std::string> ReadStoreFile(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(path));
  WEIR_ASSIGN_OR_RETURN(const FileInfo file, files->Stat(path));
  if (file.size > kMaxStoreBytes) return InvalidArgument("'{}' is too large to be a store of certificates", path);
  return files->ReadAll(path);
}

void AppendPem(std::string_view der, std::string& out) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio(text.get(), "CERTIFICATE", "", reinterpret_cast<const unsigned char*>(der.data()), der.size());
  char* bytes = nullptr;
  const size_t size = BIO_get_mem_data(text.get(), &bytes);
  out.append(bytes, size);
}

// After the magic come a version and a count of entries. Numbers are big-endian, and certificates are not encrypted.
std::string JksCertificates(std::string_view store) {
  constexpr uint32_t kPrivateKeyTag = 1;
  ByteReader reader(store.substr(kJksMagic.size()));
  const auto number = [&] { return be32toh(reader.Fixed<uint32_t>()); };
  const auto skip_text = [&] { reader.Bytes(be16toh(reader.Fixed<uint16_t>())); };
  const bool names_types = number() > 1;
  std::string pem;
  for (uint32_t entries = number(); entries > 0 && reader.ok(); --entries) {
    const bool is_key = number() == kPrivateKeyTag;
    skip_text();
    reader.Fixed<uint64_t>();
    if (is_key) reader.Bytes(number());
    for (uint32_t chain = is_key ? number() : 1; chain > 0 && reader.ok(); --chain) {
      if (names_types) skip_text();
      const std::string_view certificate = reader.Bytes(number());
      if (!is_key && !certificate.empty()) AppendPem(certificate, pem);
    }
  }
  return reader.ok() ? pem : "";
}

std::string Pkcs12Certificates(std::string_view store, const std::string& password) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(store.data());
  const std::unique_ptr<PKCS12, decltype(&PKCS12_free)> parsed(d2i_PKCS12(nullptr, &bytes, store.size()), PKCS12_free);
  EVP_PKEY* key = nullptr;
  STACK_OF(X509)* certificates = nullptr;
  if (parsed) PKCS12_parse(parsed.get(), password.c_str(), &key, nullptr, &certificates);
  std::string pem;
  for (int i = 0; i < sk_X509_num(certificates); ++i) {
    unsigned char* der = nullptr;
    const int size = i2d_X509(sk_X509_value(certificates, i), &der);
    if (size > 0) AppendPem({reinterpret_cast<const char*>(der), static_cast<size_t>(size)}, pem);
    OPENSSL_free(der);
  }
  sk_X509_pop_free(certificates, X509_free);
  EVP_PKEY_free(key);
  ERR_clear_error();
  return pem;
}

}  // namespace

StatusOr<JaasLogin> ParseJaasLogin(std::string_view text) {
  Status malformed = InvalidArgument(
      "the option 'properties.sasl.jaas.config' must name a login module, then 'required', then a username and a "
      "password, each after an equals sign and in double quotes");
  const std::string module = TakeJaasToken(text).value_or("");
  if (!module.ends_with("LoginModule")) return malformed;
  if (!module.ends_with("PlainLoginModule") && !module.ends_with("ScramLoginModule")) {
    return Unsupported(
        "the option 'properties.sasl.jaas.config' is supported with PlainLoginModule and ScramLoginModule, not {}; set "
        "librdkafka's own 'properties.sasl.*' instead",
        Quoted(module.substr(module.rfind('.') + 1)));
  }
  TakeJaasToken(text);
  std::map<std::string, std::string> fields;
  while (!text.empty() && text != ";") {
    const std::optional<std::string> name = TakeJaasToken(text);
    if (!name || !text.starts_with('=')) return malformed;
    text.remove_prefix(1);
    std::optional<std::string> value = TakeJaasToken(text);
    if (!value) return malformed;
    fields[*name] = *std::move(value);
  }
  if (!fields.contains("username") || !fields.contains("password")) return malformed;
  if (EqualsIgnoreCase(fields["tokenauth"], "true"))
    return Unsupported("delegation tokens in the option 'properties.sasl.jaas.config' are not supported");
  return JaasLogin{fields["username"], fields["password"]};
}

StatusOr<std::string> ReadTrustStore(const std::string& path, const std::string& password) {
  WEIR_ASSIGN_OR_RETURN(std::string store, ReadStoreFile(path));
  if (store.find("-----BEGIN CERTIFICATE-----") != std::string::npos) return store;
  std::string pem = store.starts_with(kJksMagic) ? JksCertificates(store) : Pkcs12Certificates(store, password);
  if (!pem.empty()) return pem;
  return InvalidArgument(
      "no certificate can be read from the trust store '{}'; it must be JKS, PKCS12 or PEM, and for PKCS12, check "
      "'properties.ssl.truststore.password'",
      path);
}

Status CheckKeyStore(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(const std::string store, ReadStoreFile(path));
  if (!store.starts_with(kJksMagic)) return OkStatus();
  return Unsupported(
      "the key store '{}' is in the JKS format, which is not supported; convert it with keytool -importkeystore "
      "-deststoretype PKCS12",
      path);
}

}  // namespace weir
