#include "connectors/kafka/properties.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "connectors/kafka/java_security.h"

namespace weir {
namespace {

const std::string kPropertyPrefix = "properties.";

// Where librdkafka has two names for a setting, this makes them one, so that a user's replaces a default.
constexpr auto kRenamedProperties = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"compression.codec", "compression.type"},
    {"delivery.timeout.ms", "message.timeout.ms"},
    {"fetch.max.wait.ms", "fetch.wait.max.ms"},
    {"max.in.flight.requests.per.connection", "max.in.flight"},
    {"max.request.size", "message.max.bytes"},
    {"message.send.max.retries", "retries"},
    {"metadata.max.age.ms", "topic.metadata.refresh.interval.ms"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"request.required.acks", "acks"},
    {"sasl.mechanisms", "sasl.mechanism"},
    {"send.buffer.bytes", "socket.send.buffer.bytes"},
    {"ssl.keystore.certificate.chain", "ssl.certificate.pem"},
    {"ssl.keystore.key", "ssl.key.pem"},
    {"ssl.truststore.certificates", "ssl.ca.pem"},
});

struct PropertyRange {
  std::string_view name;
  int64_t least;
  int64_t most;
};

// Java's client takes any number from 0 for these, and librdkafka gets the nearest that it takes.
constexpr auto kNarrowerProperties = std::to_array<PropertyRange>({
    {"batch.size", 1, INT32_MAX},
    {"connections.max.idle.ms", 0, INT32_MAX},
    {"fetch.max.bytes", 1000, 2'000'000'000},
    {"fetch.max.wait.ms", 0, 300'000},
    {"fetch.min.bytes", 1, 100'000'000},
    {"linger.ms", 0, 900'000},
    {"max.in.flight.requests.per.connection", 1, 1'000'000},
    {"max.partition.fetch.bytes", 1, 1'000'000'000},
    {"max.request.size", 1000, 1'000'000'000},
    // It keeps metadata for three times this, and overflows if that is over 2^31 microseconds.
    {"metadata.max.age.ms", 100, 700'000},
    {"receive.buffer.bytes", 0, 100'000'000},
    {"reconnect.backoff.max.ms", 0, 3'600'000},
    {"reconnect.backoff.ms", 0, 3'600'000},
    {"request.timeout.ms", 1, 900'000},
    {"retry.backoff.ms", 1, 300'000},
    {"send.buffer.bytes", 0, 100'000'000},
    {"socket.connection.setup.timeout.ms", 1000, INT32_MAX},
});

std::string TakeProperty(std::map<std::string, std::string>& given, const std::string& name) {
  auto node = given.extract(name);
  return node ? std::move(node.mapped()) : "";
}

// librdkafka puts these into a shell command.
Status CheckKerberosText(const std::string& name, std::string_view value) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || std::strchr("@/._-", c) != nullptr; };
  if (!name.starts_with("sasl.kerberos.") || std::ranges::all_of(value, is_plain)) return OkStatus();
  return InvalidArgument("the option '{}{}' may hold only letters, digits and @/._-", kPropertyPrefix, name);
}

}  // namespace

KafkaProperties::KafkaProperties(TableOptions& options) {
  options.Required(kPropertyPrefix + "bootstrap.servers");
  offset_reset_ = options.Choice(kPropertyPrefix + "auto.offset.reset");
  std::map<std::string, std::string> given = options.WithPrefix(kPropertyPrefix);
  given.erase("auto.offset.reset");
  group_ = TakeProperty(given, "group.id");
  commits_offsets_ = options.Switch(kPropertyPrefix + "commit.offsets.on.checkpoint") && !group_.empty();
  given.erase("commit.offsets.on.checkpoint");
  jaas_ = TakeProperty(given, "sasl.jaas.config");
  if (!jaas_.empty() && !jaas_.starts_with("${")) options.Fail(ParseJaasLogin(jaas_).status());
  // A trust store tells its type by its first bytes.
  given.erase("ssl.truststore.type");
  trust_store_ = TakeProperty(given, "ssl.truststore.location");
  trust_store_password_ = TakeProperty(given, "ssl.truststore.password");
  TranslateKeyStore(given, options);
  for (auto& [name, value] : given) Translate(name, std::move(value), options);
}

void KafkaProperties::TranslateKeyStore(std::map<std::string, std::string>& given, TableOptions& options) {
  const std::string type = TakeProperty(given, "ssl.keystore.type");
  const std::string path = given.contains("ssl.keystore.location") ? given["ssl.keystore.location"] : "";
  if (path.empty()) return;
  if (EqualsIgnoreCase(type, "PEM")) {
    given.erase("ssl.keystore.location");
    settings_["ssl.certificate.location"] = settings_["ssl.key.location"] = path;
  } else if (!given.contains("ssl.keystore.password")) {
    options.Reject(kPropertyPrefix + "ssl.keystore.location", "needs 'properties.ssl.keystore.password'");
  }
}

void KafkaProperties::Translate(const std::string& name, std::string value, TableOptions& options) {
  const std::string key = kPropertyPrefix + name;
  std::string setting = name;
  for (const auto& [java, native] : kRenamedProperties) {
    if (name == java) setting = native;
  }
  if (name == "buffer.memory") {
    setting = "queue.buffering.max.kbytes";
    value = std::to_string(std::min<int64_t>(options.Integer(key, 1024).value_or(1024) / 1024, INT32_MAX));
  }
  if (name == "ssl.endpoint.identification.algorithm" && value.empty()) value = "none";
  if ((name.ends_with(".buffer.bytes") || name == "connections.max.idle.ms") && value == "-1") value = "0";
  const auto* range = std::ranges::find(kNarrowerProperties, name, &PropertyRange::name);
  if (const int64_t number = ToInteger(value).value_or(-1); range != kNarrowerProperties.end() && number >= 0)
    value = std::to_string(std::clamp(number, range->least, range->most));

  const std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> trial(rd_kafka_conf_new(),
                                                                                 rd_kafka_conf_destroy);
  std::array<char, 512> reason{};
  const auto verdict = rd_kafka_conf_set(trial.get(), setting.c_str(), value.c_str(), reason.data(), reason.size());
  if (verdict == RD_KAFKA_CONF_UNKNOWN)
    return options.Warn(fmt::format("the unknown option {} is ignored", Quoted(key)));
  if (!HasSecretReference(value)) {
    options.Fail(CheckKerberosText(name, value));
    if (verdict != RD_KAFKA_CONF_OK)
      options.Reject(key, IsSecretKey(key) ? "is not valid" : fmt::format("is not valid: {}", reason.data()));
  }
  settings_[setting] = std::move(value);
}

StatusOr<KafkaSettings> KafkaProperties::Resolve() const {
  KafkaSettings settings;
  for (const auto& [name, value] : settings_) {
    WEIR_ASSIGN_OR_RETURN(settings[name], ResolveSecret(value));
    WEIR_RETURN_IF_ERROR(CheckKerberosText(name, settings[name]));
  }
  if (!jaas_.empty()) {
    // References within the text are resolved after parsing, so that a password may hold quotes.
    const bool is_reference = jaas_.starts_with("${");
    WEIR_ASSIGN_OR_RETURN(const std::string text, is_reference ? ResolveSecret(jaas_) : jaas_);
    WEIR_ASSIGN_OR_RETURN(const JaasLogin login, ParseJaasLogin(text));
    WEIR_ASSIGN_OR_RETURN(settings["sasl.username"], is_reference ? login.user : ResolveSecret(login.user));
    WEIR_ASSIGN_OR_RETURN(settings["sasl.password"], is_reference ? login.password : ResolveSecret(login.password));
  }
  if (!trust_store_.empty()) {
    WEIR_ASSIGN_OR_RETURN(const std::string path, ResolveSecret(trust_store_));
    WEIR_ASSIGN_OR_RETURN(const std::string password, ResolveSecret(trust_store_password_));
    WEIR_ASSIGN_OR_RETURN(settings["ssl.ca.pem"], ReadTrustStore(path, password));
  }
  if (settings.contains("ssl.keystore.location"))
    WEIR_RETURN_IF_ERROR(CheckKeyStore(settings["ssl.keystore.location"]));
  return settings;
}

void KafkaProperties::WarnOfOverridden(const KafkaSettings& transactional, TableOptions& options) const {
  for (const std::string name : {"acks", "enable.idempotence", "retries"}) {
    const auto given = settings_.find(name);
    if (given == settings_.end() || given->second == "-1" || EqualsIgnoreCase(given->second, transactional.at(name)))
      continue;
    options.Warn(fmt::format("the option '{}{}' has no effect, as the sink is exactly once", kPropertyPrefix, name));
  }
}

std::string KafkaProperties::servers() const { return Quoted(HidePasswords(settings_.at("bootstrap.servers"))); }

}  // namespace weir
