#include "connectors/kafka/client_settings.h"

#include <algorithm>

#include "common/base/options/options.h"
#include "common/base/strings.h"

namespace weir {
namespace {

std::optional<int64_t> NumberIn(const KafkaSettings& settings, const std::string& name) {
  return settings.contains(name) ? ToInteger(settings.at(name)) : std::nullopt;
}

// Leaves a setting that is absent alone.
void KeepWithin(KafkaSettings& settings, const std::string& name, int64_t least, int64_t most) {
  if (const std::optional<int64_t> value = NumberIn(settings, name))
    settings[name] = std::to_string(std::clamp(*value, least, most));
}

bool SuitsIdempotence(const KafkaSettings& settings) {
  const bool all_answer =
      !settings.contains("acks") || EqualsIgnoreCase(settings.at("acks"), "all") || settings.at("acks") == "-1";
  return all_answer && NumberIn(settings, "retries") != 0;
}

void ReconcileProducer(KafkaSettings& settings) {
  constexpr int64_t kMostIdempotentRequests = 5;
  constexpr int64_t kDefaultTransactionTimeout = 60'000;
  if (ParseSwitch(settings["enable.idempotence"]).value_or(true))
    KeepWithin(settings, "max.in.flight", 1, kMostIdempotentRequests);
  if (settings.contains("transactional.id")) {
    KeepWithin(settings, "socket.timeout.ms", 0,
               NumberIn(settings, "transaction.timeout.ms").value_or(kDefaultTransactionTimeout));
  }
}

// Java's max.request.size is a producer's alone, but librdkafka wants each fetch to have room for it.
void ReconcileConsumer(KafkaSettings& settings) {
  constexpr int64_t kDefaultMessageBytes = 1'000'000;
  settings["message.max.bytes"] = std::to_string(
      std::min(kDefaultMessageBytes, NumberIn(settings, "fetch.max.bytes").value_or(kDefaultMessageBytes)));
}

}  // namespace

KafkaSettings ClientSettings(KafkaSettings given, const KafkaClientConfig& config) {
  KafkaSettings settings = config.fixed;
  settings.merge(given);
  settings.insert(config.defaults.begin(), config.defaults.end());
  settings.insert({{"client.id", "weir"},
                   {"reconnect.backoff.max.ms", "1000"},
                   {"reconnect.backoff.ms", "100"},
                   {"socket.keepalive.enable", "true"},
                   {"socket.nagle.disable", "true"}});
  KeepWithin(settings, "reconnect.backoff.max.ms", NumberIn(settings, "reconnect.backoff.ms").value_or(0), INT64_MAX);
  if (config.produces) {
    settings.try_emplace("enable.idempotence", SuitsIdempotence(settings) ? "true" : "false");
    ReconcileProducer(settings);
  } else {
    ReconcileConsumer(settings);
  }
  return settings;
}

}  // namespace weir
