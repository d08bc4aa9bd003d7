#include "formats/avro/schema_registry.h"

#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "common/base/json.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/data/scalar_text.h"

namespace weir::avro {
namespace {

constexpr int64_t kSchemaNotFound = 40403;
constexpr std::string_view kContentType = "application/vnd.schemaregistry.v1+json";

// Flink's key, and those under which it hands the same to Confluent's client.
std::optional<std::string> RegistrySetting(const std::string& format, const std::string& key, TableOptions& options) {
  std::string dotted = key;
  std::ranges::replace(dotted, '-', '.');
  const std::optional<std::string> own = options.Text(format + "." + key);
  const std::optional<std::string> passed = options.Text(format + ".properties." + dotted);
  const std::optional<std::string> prefixed = options.Text(format + ".properties.schema.registry." + dotted);
  return own ? own : passed ? passed : prefixed;
}

void CheckCredentialsSource(const std::string& format, const std::string& kind,
                            std::initializer_list<std::string_view> supported, TableOptions& options) {
  const std::string key = kind + ".credentials-source";
  const std::optional<std::string> source = RegistrySetting(format, key, options);
  if (!source || std::ranges::count(supported, ToUpper(*source)) > 0) return;
  options.Fail(
      Unsupported("the '{}.{}' {} is not supported; use '{}'", format, key, Quoted(*source), *supported.begin()));
}

// libcurl reads PEM, and not Java's stores.
std::string PemPath(const std::string& format, const std::string& store, TableOptions& options) {
  const std::string key = fmt::format("ssl.{}.location", store);
  std::string path = RegistrySetting(format, key, options).value_or("");
  const std::string type = ToUpper(RegistrySetting(format, fmt::format("ssl.{}.type", store), options).value_or("PEM"));
  if (type != "PEM" || path.ends_with(".jks") || path.ends_with(".p12") || path.ends_with(".pfx")) {
    options.Fail(Unsupported("a JKS or PKCS12 store in '{}.{}' is not supported; convert it to PEM", format, key));
  }
  return path;
}

}  // namespace

RegistryOptions RegistryOptions::Read(const std::string& format, TableOptions& options) {
  RegistryOptions registry = {.format = format};
  const std::string url_key = format + ".url";
  registry.urls = options.Required(url_key);
  for (const std::string_view url : SplitText(registry.urls, ',')) {
    if (registry.urls.empty() || HasSecretReference(registry.urls) || TrimSpace(url).starts_with("http://") ||
        TrimSpace(url).starts_with("https://")) {
      continue;
    }
    options.Reject(url_key, "must be one or more URLs such as 'http://HOST:8081', separated by commas");
  }
  CheckCredentialsSource(format, "basic-auth", {"USER_INFO", "URL"}, options);
  CheckCredentialsSource(format, "bearer-auth", {"STATIC_TOKEN"}, options);
  registry.user_info = RegistrySetting(format, "basic-auth.user-info", options).value_or("");
  registry.bearer_token = RegistrySetting(format, "bearer-auth.token", options).value_or("");
  registry.tls.ca_file = PemPath(format, "truststore", options);
  registry.tls.key_file = registry.tls.certificate_file = PemPath(format, "keystore", options);
  registry.tls.key_password = RegistrySetting(format, "ssl.keystore.password", options).value_or("");
  // Certificates in PEM are not encrypted.
  RegistrySetting(format, "ssl.truststore.password", options);
  registry.registers = options.Switch(format + ".properties.auto.register.schemas");
  return registry;
}

// Whichever of these a response has.
struct SchemaRegistry::Answer {
  static Answer Parse(const HttpResponse& response) {
    Answer answer = {.status = response.status};
    simdjson::dom::parser parser;
    const auto json = parser.parse(response.body);
    const auto text = [](const auto& value) {
      return std::string(value.is_string() ? value.get_string().value() : "");
    };
    const auto number = [](const auto& value) { return value.is_int64() ? value.get_int64().value() : -1; };
    answer.schema = text(json["schema"]);
    answer.schema_type = text(json["schemaType"]);
    answer.message = text(json["message"]);
    answer.id = number(json["id"]);
    answer.error_code = number(json["error_code"]);
    simdjson::dom::array references;
    if (json["references"].get(references) != simdjson::SUCCESS) return answer;
    for (const simdjson::dom::element reference : references) {
      answer.references.push_back(fmt::format("/subjects/{}/versions/{}?deleted=true",
                                              UrlEscape(text(reference["subject"])), number(reference["version"])));
    }
    return answer;
  }

  int status = 0;
  std::string schema;
  std::string schema_type;
  std::string message;
  int64_t id = -1;
  int64_t error_code = -1;
  // The paths to ask for them.
  std::vector<std::string> references;
};

StatusOr<SchemaPtr> SchemaRegistry::Fetch(uint32_t id) {
  Status unknown = InvalidArgument("{} has no schema with the id {}", Name(), id);
  if (id > INT32_MAX) return unknown;
  WEIR_ASSIGN_OR_RETURN(const Answer answer, Ask(fmt::format("/schemas/ids/{}", id)));
  if (answer.error_code == kSchemaNotFound) return unknown;
  if (answer.schema.empty()) return Refusal(answer, fmt::format("give the schema {}", id));
  if (!answer.schema_type.empty() && answer.schema_type != "AVRO")
    return InvalidArgument("the schema {} is of the type {}, and not Avro", id, Quoted(answer.schema_type));
  std::set<std::string> seen;
  std::vector<std::string> references;
  WEIR_RETURN_IF_ERROR(FetchReferences(answer, seen, references));
  const StatusOr<SchemaPtr> schema = Schema::Parse(answer.schema, references);
  return schema.ok() ? schema : Annotate(schema.status(), fmt::format("the schema {} is not valid", id));
}

Status SchemaRegistry::FetchReferences(const Answer& answer, std::set<std::string>& seen,
                                       std::vector<std::string>& texts) {
  constexpr size_t kMostReferences = 500;
  for (const std::string& path : answer.references) {
    if (!seen.insert(path).second) continue;
    if (seen.size() > kMostReferences) return InvalidArgument("a schema refers to over {} others", kMostReferences);
    WEIR_ASSIGN_OR_RETURN(const Answer referred, Ask(path));
    if (referred.schema.empty()) return Refusal(referred, "give " + path);
    WEIR_RETURN_IF_ERROR(FetchReferences(referred, seen, texts));
    texts.push_back(referred.schema);
  }
  return OkStatus();
}

StatusOr<uint32_t> SchemaRegistry::IdOf(const std::string& subject, const Schema& schema) {
  const std::string path = "/subjects/" + UrlEscape(subject) + (options_.registers ? "/versions" : "");
  WEIR_ASSIGN_OR_RETURN(const Answer answer, Ask(path, DumpJson({{"schema", schema.text()}})));
  if (answer.id >= 0 && answer.id <= INT32_MAX) return answer.id;
  return Refusal(answer, fmt::format("{} the table's schema under the subject {}",
                                     options_.registers ? "register" : "find", Quoted(subject)));
}

StatusOr<SchemaRegistry::Answer> SchemaRegistry::Ask(const std::string& path, const std::string& body) {
  constexpr Millis kTimeout = 10'000;
  WEIR_ASSIGN_OR_RETURN(HttpRequest request,
                        Authorize({.method = body.empty() ? "GET" : "POST", .body = body, .timeout = kTimeout}));
  request.headers.emplace_back(body.empty() ? "Accept" : "Content-Type", kContentType);
  WEIR_ASSIGN_OR_RETURN(const std::string list, ResolveSecret(options_.urls));
  const std::vector<std::string_view> urls = SplitText(list, ',');
  Status failure;
  for (size_t tried = 0; tried < urls.size(); ++tried, ++current_) {
    const std::string_view url = TrimSpace(urls[current_ % urls.size()]);
    request.url = std::string(url.substr(0, url.find_last_not_of('/') + 1)) + path;
    const StatusOr<HttpResponse> response = http_->Send(request);
    const bool is_busy =
        response.ok() && (response->status >= 500 || response->status == 429 || response->status == 408);
    if (response.ok() && !is_busy) return Answer::Parse(*response);
    failure = is_busy ? Unavailable("it answers with the status {}", response->status) : response.status();
  }
  // InvalidArgument would blame the message that is being read.
  const ErrorFactory error = IsPermanent(failure) ? FailedPrecondition : Unavailable;
  return error("cannot reach {}: {}; check the option '{}.url'", Name(), Message(failure), options_.format);
}

StatusOr<HttpRequest> SchemaRegistry::Authorize(HttpRequest request) {
  if (!http_) {
    HttpTls tls = options_.tls;
    WEIR_ASSIGN_OR_RETURN(tls.key_password, ResolveSecret(tls.key_password));
    http_ = std::make_unique<HttpClient>(std::move(tls));
  }
  WEIR_ASSIGN_OR_RETURN(const std::string user_info, ResolveSecret(options_.user_info));
  WEIR_ASSIGN_OR_RETURN(const std::string token, ResolveSecret(options_.bearer_token));
  if (!token.empty()) {
    request.headers.emplace_back("Authorization", "Bearer " + token);
  } else if (!user_info.empty()) {
    const size_t colon = std::min(user_info.find(':'), user_info.size());
    request.credentials = {user_info.substr(0, colon), user_info.substr(std::min(colon + 1, user_info.size()))};
  }
  return request;
}

Status SchemaRegistry::Refusal(const Answer& answer, std::string_view action) const {
  constexpr size_t kShownBytes = 600;
  if (answer.status == 401 || answer.status == 403) {
    return FailedPrecondition(
        "{0} refuses to {1} (status {2}); check the option '{3}.basic-auth.user-info' or '{3}.bearer-auth.token'",
        Name(), action, answer.status, options_.format);
  }
  if (answer.error_code < 0) {
    return FailedPrecondition("{} does not answer as a Schema Registry does (status {}); check the option '{}.url'",
                              Name(), answer.status, options_.format);
  }
  std::string reason = RepairUtf8(HidePasswords(answer.message).substr(0, kShownBytes));
  std::ranges::replace_if(reason, [](unsigned char c) { return c < ' '; }, ' ');
  return FailedPrecondition("{} does not {}: {} (status {})", Name(), action, reason, answer.status);
}

std::string SchemaRegistry::Name() const { return "the Schema Registry at " + Quoted(HidePasswords(options_.urls)); }

}  // namespace weir::avro
