#include "connectors/kafka/client.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <thread>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/connector/retry.h"
#include "common/connector/table.h"

namespace weir {
namespace {

// Long enough for the next of several addresses, or a broker's quick return.
constexpr Millis kPatienceWithoutBroker = 3000;

using PartitionList = std::unique_ptr<rd_kafka_topic_partition_list_t, void (*)(rd_kafka_topic_partition_list_t*)>;
using EventQueue = std::unique_ptr<rd_kafka_queue_t, decltype(&rd_kafka_queue_destroy)>;
using Event = std::unique_ptr<rd_kafka_event_t, decltype(&rd_kafka_event_destroy)>;

PartitionList ToPartitionList(const PartitionOffsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(offsets.size()), rd_kafka_topic_partition_list_destroy);
  for (const auto& [place, offset] : offsets)
    rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition)->offset = offset;
  return list;
}

Status FromPartitionList(const KafkaClient& client, const rd_kafka_topic_partition_list_t& list,
                         PartitionOffsets& offsets) {
  for (const rd_kafka_topic_partition_t& item : std::span(list.elems, list.cnt)) {
    const TopicPartition place = {item.topic, item.partition};
    WEIR_RETURN_IF_ERROR(Annotate(client.Error(item.err), place.ToString()));
    offsets[place] = item.offset;
  }
  return OkStatus();
}

// librdkafka gives the same codes for a connection that breaks during a handshake.
bool IsRefusal(int code, std::string_view reason) {
  const auto says = [&](std::string_view words) { return reason.find(words) != std::string_view::npos; };
  if (code == RD_KAFKA_RESP_ERR__SSL) return says("certificate");
  return code == RD_KAFKA_RESP_ERR__AUTHENTICATION && !says("Local: ");
}

// A broker that will not tell, for want of a right or of the feature, may still take messages.
StatusOr<TopicRules> RulesIn(const rd_kafka_ConfigResource_t* topic) {
  const rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(topic);
  if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return NotFound("there is no such topic");
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return TopicRules();
  size_t count = 0;
  const rd_kafka_ConfigEntry_t** entries = rd_kafka_ConfigResource_configs(topic, &count);
  std::map<std::string, std::string> settings;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry)) settings[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return TopicRules::From(settings);
}

KafkaClient& ClientOf(void* opaque) { return *static_cast<KafkaClient*>(opaque); }

}  // namespace

std::string TopicPartition::ToString() const { return fmt::format("partition {} of topic '{}'", partition, topic); }

StatusOr<std::unique_ptr<KafkaClient>> KafkaClient::Make(const KafkaProperties& properties,
                                                         const KafkaClientConfig& config) {
  WEIR_ASSIGN_OR_RETURN(KafkaSettings given, properties.Resolve());
  std::unique_ptr<KafkaClient> client(new KafkaClient);
  client->servers_ = properties.servers();
  WEIR_RETURN_IF_ERROR(client->Connect(ClientSettings(std::move(given), config), config));
  return client;
}

Status KafkaClient::Connect(KafkaSettings settings, const KafkaClientConfig& config) {
  std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> conf(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  std::array<char, 512> reason{};
  if (config.only_partition) {
    only_partition_ = *config.only_partition;
    rd_kafka_topic_conf_t* topics = rd_kafka_topic_conf_new();
    rd_kafka_topic_conf_set_opaque(topics, this);
    rd_kafka_topic_conf_set_partitioner_cb(
        topics, [](const rd_kafka_topic_t*, const void*, size_t, int32_t count, void* opaque, void*) {
          return static_cast<int32_t>(ClientOf(opaque).only_partition_ % count);
        });
    rd_kafka_conf_set_default_topic_conf(conf.get(), topics);
  }
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason.data(), reason.size()) != RD_KAFKA_CONF_OK)
      return InvalidArgument("the value of the Kafka property '{}' is not valid", name);
  }
  group_ = settings["group.id"];
  transactional_id_ = settings["transactional.id"];
  produces_ = config.produces;
  user_ = settings["sasl.username"];
  password_ = settings["sasl.password"];
  uses_scram_ = settings["sasl.mechanism"].starts_with("SCRAM");

  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t* handle, int, const char* facility, const char* text) {
    LogDebug("librdkafka: {}: {}", facility, HidePasswords(text));
    if (std::string_view(facility) == "FAIL") ClientOf(rd_kafka_opaque(handle)).OnError(0, text);
  });
  rd_kafka_conf_set_error_cb(
      conf.get(), [](rd_kafka_t*, int code, const char* text, void* opaque) { ClientOf(opaque).OnError(code, text); });
  if (config.produces) {
    rd_kafka_conf_set_dr_msg_cb(conf.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* opaque) {
      KafkaClient& client = ClientOf(opaque);
      const MutexLock lock(client.mutex_);
      if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR || IsPermanent(client.delivery_error_)) return;
      Status error =
          Annotate(client.Error(message->err),
                   fmt::format("cannot write to topic '{}' at {}", rd_kafka_topic_name(message->rkt), client.servers_));
      // The messages that a refusal purges can be reported before it.
      if (client.delivery_error_.ok() || IsPermanent(error)) client.delivery_error_ = std::move(error);
    });
  }
  handle_ =
      rd_kafka_new(config.produces ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf.get(), reason.data(), reason.size());
  if (handle_ == nullptr) return InvalidArgument("the 'properties.*' do not work: {}", HidePasswords(reason.data()));
  std::ignore = conf.release();
  return OkStatus();
}

KafkaClient::~KafkaClient() {
  if (handle_ == nullptr) return;
  for (const auto& [name, topic] : topics_) rd_kafka_topic_destroy(topic);
  rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void KafkaClient::OnError(int code, std::string_view reason) {
  const MutexLock lock(mutex_);
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    down_ = outage_is_news_ = true;
    ++outages_;
    return;
  }
  if (code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
      code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    ++absences_;
    return;
  }
  const bool refusal = IsRefusal(code, reason);
  if (refused_ && !refusal) return;
  refused_ = refusal;
  if (reason.starts_with("[thrd:")) reason.remove_prefix(std::min(reason.size(), reason.find("]: ") + 3));
  trouble_ = HidePasswords(reason.substr(0, reason.rfind(" (after ")));
  if (!refusal || code != RD_KAFKA_RESP_ERR__AUTHENTICATION) return;
  trouble_ += fmt::format("; check the password of user {}, and 'properties.sasl.mechanism'", Quoted(user_));
  constexpr int kFirstWithSoundScram = 0x020601ff;
  if (uses_scram_ && rd_kafka_version() < kFirstWithSoundScram)
    trouble_ += fmt::format("; SCRAM with Kafka 4 needs librdkafka 2.6.1, and this is {}", rd_kafka_version_str());
}

Status KafkaClient::Error(int code, std::string_view reason) const {
  const auto error = static_cast<rd_kafka_resp_err_t>(code);
  if (reason.empty()) reason = rd_kafka_err2str(error);
  switch (error) {
    case RD_KAFKA_RESP_ERR_NO_ERROR: return OkStatus();
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return FailedPrecondition(
          "{}; raise the topic's max.message.bytes, or lower 'properties.max.request.size' to it and set '{}' to put "
          "larger rows aside",
          reason, kDeadLetterPath);
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
      return FailedPrecondition(
          "{}; change the topic's settings, or set '{}' to put such rows aside, and grant this user DescribeConfigs on "
          "the topic so that they are found",
          reason, kDeadLetterPath);
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      return FailedPrecondition("{}; remove 'properties.transaction.timeout.ms', as no row is lost to it", reason);
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return FailedPrecondition("{}; grant this user {}", reason, CureOfDenial(code));
    case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED: return FailedPrecondition("{}", reason);
    default: return Unavailable("{}", reason);
  }
}

std::string KafkaClient::CureOfDenial(int code) const {
  if (code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED)
    return "Write on the topic, and before Kafka 2.8, IdempotentWrite on the cluster";
  const bool of_group = code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
  if (transactional_id_.empty()) {
    if (of_group) return fmt::format("Read on group {}", Quoted(group_));
    return produces_ ? "Write on the topic" : "Read on the topic";
  }
  if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
    return fmt::format("Write and Read on the topic, as a commit is marked by an offset in it, {}",
                       kWithoutTransactions);
  return fmt::format("{} that begin with the table's 'sink.transactional-id-prefix', as {} does, {}",
                     of_group ? "Read on the groups" : "Write on the transactional ids", Quoted(transactional_id_),
                     kWithoutTransactions);
}

std::string KafkaClient::Setting(const char* name) const {
  std::array<char, 32> text{};
  size_t size = text.size();
  rd_kafka_conf_get(rd_kafka_conf(handle_), name, text.data(), &size);
  return text.data();
}

size_t KafkaClient::NumericSetting(const char* name) const { return ToInteger(Setting(name)).value_or(0); }

StatusOr<rd_kafka_topic_t*> KafkaClient::Topic(const std::string& name) {
  // librdkafka keeps one object for each name, and counts its users.
  rd_kafka_topic_t* topic = rd_kafka_topic_new(handle_, name.c_str(), nullptr);
  if (topic == nullptr)
    return InvalidArgument("cannot use topic {}: {}", Quoted(name), rd_kafka_err2str(rd_kafka_last_error()));
  MutexLock lock(mutex_);
  const bool is_new = topics_.try_emplace(name, topic).second;
  lock.Unlock();
  if (!is_new) rd_kafka_topic_destroy(topic);
  return topic;
}

Status KafkaClient::Persist(std::string_view action, const Patience& patience,
                            const std::function<Status(int)>& attempt) {
  constexpr Millis kShortestTry = 500;
  constexpr Millis kLongestTry = 5000;
  constexpr Millis kPause = 20;
  const Millis start = SteadyMillis();
  Millis timeout = kShortestTry;
  const auto is_hopeless = [&] {
    const Millis waited = SteadyMillis() - start;
    const MutexLock lock(mutex_);
    // A slow answer needs a longer try, and a cancellation short ones.
    timeout = down_ ? kShortestTry : std::clamp(waited / 2, kShortestTry, kLongestTry);
    return std::exchange(refused_, false) || (patience.needs_broker && down_ && waited >= kPatienceWithoutBroker);
  };
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  const Status status =
      Retry({.limit = patience.limit, .first_pause = kPause, .longest_pause = kPause, .is_hopeless = is_hopeless}, [&] {
        Status tried = attempt(static_cast<int>(timeout));
        rd_kafka_poll(handle_, 0);
        return tried;
      });
  const std::string failure = fmt::format("cannot {} at {}", action, servers_);
  const MutexLock lock(mutex_);
  if (absl::IsUnavailable(status)) return Unavailable("{}: {}", failure, trouble_.empty() ? Message(status) : trouble_);
  trouble_.clear();
  refused_ = down_ = outage_is_news_ = false;
  return Annotate(status, failure);
}

StatusOr<std::map<std::string, int32_t>> KafkaClient::ListTopics(const Patience& patience) {
  std::map<std::string, int32_t> topics;
  WEIR_RETURN_IF_ERROR(Persist("reach Kafka", patience, [&](int timeout) {
    const rd_kafka_metadata_t* metadata = nullptr;
    WEIR_RETURN_IF_ERROR(Error(rd_kafka_metadata(handle_, 1, nullptr, &metadata, timeout)));
    for (const rd_kafka_metadata_topic_t& topic : std::span(metadata->topics, metadata->topic_cnt)) {
      if (topic.partition_cnt > 0) topics[topic.topic] = topic.partition_cnt;
    }
    rd_kafka_metadata_destroy(metadata);
    return OkStatus();
  }));
  return topics;
}

StatusOr<TopicRules> KafkaClient::DescribeTopic(const std::string& name, const Patience& patience) {
  const EventQueue answers(rd_kafka_queue_new(handle_), rd_kafka_queue_destroy);
  bool asked = false;
  TopicRules rules;
  WEIR_RETURN_IF_ERROR(Persist(fmt::format("describe topic '{}'", name), patience, [&](int timeout) -> Status {
    if (!asked) {
      rd_kafka_ConfigResource_t* topic = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name.c_str());
      rd_kafka_DescribeConfigs(handle_, &topic, 1, nullptr, answers.get());
      rd_kafka_ConfigResource_destroy(topic);
    }
    const Event answer(rd_kafka_queue_poll(answers.get(), timeout), rd_kafka_event_destroy);
    asked = answer == nullptr;
    const rd_kafka_resp_err_t code = answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE) return OkStatus();
    WEIR_RETURN_IF_ERROR(Error(code));
    size_t count = 0;
    const rd_kafka_ConfigResource_t** topics =
        rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(answer.get()), &count);
    if (count != 1) return Error(RD_KAFKA_RESP_ERR__BAD_MSG);
    WEIR_ASSIGN_OR_RETURN(rules, RulesIn(topics[0]));
    return OkStatus();
  }));
  return rules;
}

Status KafkaClient::FindOffsets(PartitionOffsets& times, const Patience& patience) {
  if (times.empty()) return OkStatus();
  const PartitionOffsets asked = times;
  return Persist("look up offsets", patience, [&](int timeout) {
    const PartitionList list = ToPartitionList(asked);
    WEIR_RETURN_IF_ERROR(Error(rd_kafka_offsets_for_times(handle_, list.get(), timeout)));
    return FromPartitionList(*this, *list, times);
  });
}

StatusOr<PartitionOffsets> KafkaClient::ReadCommitted(const PartitionOffsets& partitions, const Patience& patience) {
  PartitionOffsets offsets;
  WEIR_RETURN_IF_ERROR(Persist(fmt::format("read the offsets of group '{}'", group_), patience, [&](int timeout) {
    const PartitionList list = ToPartitionList(partitions);
    WEIR_RETURN_IF_ERROR(Error(rd_kafka_committed(handle_, list.get(), timeout)));
    return FromPartitionList(*this, *list, offsets);
  }));
  std::erase_if(offsets, [](const auto& entry) { return entry.second < 0; });
  return offsets;
}

Status KafkaClient::Commit(const PartitionOffsets& offsets, const Patience& patience) {
  const EventQueue answers(rd_kafka_queue_new(handle_), rd_kafka_queue_destroy);
  bool asked = false;
  return Persist(fmt::format("commit the offsets of group '{}'", group_), patience, [&](int timeout) {
    if (!asked) {
      WEIR_RETURN_IF_ERROR(
          Error(rd_kafka_commit_queue(handle_, ToPartitionList(offsets).get(), answers.get(), nullptr, nullptr)));
    }
    const Event answer(rd_kafka_queue_poll(answers.get(), timeout), rd_kafka_event_destroy);
    asked = answer == nullptr;
    const rd_kafka_resp_err_t code = answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID) return FailedPrecondition("other consumers have joined the group");
    return Error(code);
  });
}

std::optional<std::string> KafkaClient::TakeOutage() {
  rd_kafka_poll(handle_, 0);
  const MutexLock lock(mutex_);
  if (!std::exchange(outage_is_news_, false)) return std::nullopt;
  return fmt::format("waiting for Kafka at {}: {}", servers_, trouble_);
}

Status KafkaClient::DeliveryError() {
  rd_kafka_poll(handle_, 0);
  const MutexLock lock(mutex_);
  return delivery_error_;
}

// A broker's thread looks at a full queue again only after a second. This is the one call that wakes it and does
// nothing else.
void KafkaClient::Nudge() {
  rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(handle_, user_.c_str(), password_.c_str()));
}

StatusOr<std::unique_ptr<KafkaClient>> MakeGroupClient(const KafkaProperties& properties, const std::string& group) {
  return KafkaClient::Make(properties, {.fixed = {{"group.id", group},
                                                  {"enable.auto.commit", "false"},
                                                  // So that offsets in open transactions are waited for.
                                                  {"isolation.level", "read_committed"},
                                                  // Also how long a commit without a broker delays closing.
                                                  {"session.timeout.ms", "1000"}}});
}

}  // namespace weir
