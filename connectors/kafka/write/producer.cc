#include "connectors/kafka/write/producer.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>

#include "common/base/cancel.h"

namespace weir {
namespace {

constexpr size_t kRecordsQueuedAtOnce = 256;
constexpr size_t kLargestBatch = 512 << 10;
// For a topic that does not tell its limit. Any that Java's client can write to takes this much.
constexpr size_t kBatchBytesOfJava = 16 << 10;
constexpr Millis kRulesFreshness = 10'000;

// librdkafka tells empty from null by the pointer. It only reads from it.
void* PointerTo(const std::optional<std::string_view>& bytes) {
  return bytes ? const_cast<char*>(bytes->empty() ? "" : bytes->data()) : nullptr;
}

bool HasMetadata(const KafkaRecord& record) { return record.timestamp != 0 || !record.headers.empty(); }

// Unavailable only if the same call may be made again.
Status TransactionError(const KafkaClient& client, rd_kafka_error_t* error) {
  if (error == nullptr) return OkStatus();
  const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> owned(error, rd_kafka_error_destroy);
  Status status = client.Error(rd_kafka_error_code(error), rd_kafka_error_string(error));
  if (IsPermanent(status) || rd_kafka_error_is_retriable(error) != 0) return status;
  return absl::AbortedError(status.message());
}

// The broker's word on the topic, or if that is null, on itself.
rd_kafka_resp_err_t AskAbout(KafkaClient& client, rd_kafka_topic_t* topic, int timeout) {
  const rd_kafka_metadata_t* metadata = nullptr;
  rd_kafka_resp_err_t code = rd_kafka_metadata(client.handle(), 0, topic, &metadata, timeout);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return code;
  if (topic != nullptr) code = metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR__BAD_MSG;
  rd_kafka_metadata_destroy(metadata);
  return code;
}

}  // namespace

KafkaSettings TransactionSettings() {
  // The timeout of 0 means: as long as a transaction may take.
  return {{"acks", "all"}, {"enable.idempotence", "true"}, {"message.timeout.ms", "0"}, {"retries", "2147483647"}};
}

StatusOr<std::unique_ptr<KafkaProducer>> KafkaProducer::Open(const KafkaTable& table, const Identity& identity) {
  std::unique_ptr<KafkaProducer> producer(new KafkaProducer(table, identity));
  WEIR_RETURN_IF_ERROR(producer->Connect(kLargestBatch));
  KafkaClient& client = producer->client();
  WEIR_RETURN_IF_ERROR(client.Persist("reach Kafka", kFirstContact,
                                      [&](int timeout) { return client.Error(AskAbout(client, nullptr, timeout)); }));
  if (!table.topics.names.empty()) WEIR_RETURN_IF_ERROR(producer->FitBatchesTo(table.topics.names[0]));
  if (!identity.transactional_id.empty()) WEIR_RETURN_IF_ERROR(producer->Fence());
  return producer;
}

KafkaProducer::~KafkaProducer() {
  constexpr int kAbortTimeout = 1000;
  if (in_transaction_) rd_kafka_error_destroy(rd_kafka_abort_transaction(client_->handle(), kAbortTimeout));
}

Status KafkaProducer::Connect(size_t batch_bytes) {
  KafkaClientConfig config = {.produces = true,
                              .defaults = {{"batch.size", std::to_string(batch_bytes)},
                                           {"message.max.bytes", "1048576"},
                                           {"message.timeout.ms", "120000"},
                                           // As Kafka's Java client does.
                                           {"partitioner", "murmur2_random"},
                                           {"queue.buffering.max.kbytes", "32768"},
                                           {"queue.buffering.max.messages", "32768"}},
                              // librdkafka would make a deleted topic again each time that it refreshes its metadata.
                              .fixed = {{"allow.auto.create.topics", "false"}, {"delivery.report.only.error", "true"}}};
  if (!identity_.transactional_id.empty()) {
    config.fixed.merge(TransactionSettings());
    config.fixed["transactional.id"] = identity_.transactional_id;
  }
  if (table_.partitioner != "default") config.fixed["sticky.partitioning.linger.ms"] = "0";
  if (table_.partitioner == "fixed") config.only_partition = identity_.subtask;
  WEIR_ASSIGN_OR_RETURN(client_, KafkaClient::Make(table_.properties, config));
  max_message_bytes_ = std::min(client_->NumericSetting("message.max.bytes"),
                                client_->NumericSetting("queue.buffering.max.kbytes") * 1024);
  batch_bytes_ = std::min(client_->NumericSetting("batch.size"), max_message_bytes_);
  compresses_ = client_->Setting("compression.codec") != "none";
  return OkStatus();
}

// librdkafka cannot split a batch that is refused, nor change the size of its batches later.
Status KafkaProducer::FitBatchesTo(const std::string& topic) {
  const StatusOr<TopicRules> rules = client_->DescribeTopic(topic, patience_);
  if (!rules.ok()) return absl::IsNotFound(rules.status()) ? OkStatus() : rules.status();
  const size_t fitting = rules->known ? rules->max_bytes : kBatchBytesOfJava;
  return fitting < batch_bytes_ ? Connect(fitting) : OkStatus();
}

Status KafkaProducer::Fence() {
  const std::string action = fmt::format("begin transactions as '{}'", identity_.transactional_id);
  Status fenced = client_->Persist(action, patience_, [&](int timeout) {
    return TransactionError(*client_, rd_kafka_init_transactions(client_->handle(), timeout));
  });
  if (!absl::IsUnavailable(fenced)) return fenced;
  return Unavailable(
      "{}; check that the cluster has as many brokers as its transaction.state.log.replication.factor, {}",
      Message(fenced), kWithoutTransactions);
}

StatusOr<TopicRules> KafkaProducer::RulesOf(std::string_view name) {
  const auto found = topics_.find(name);
  if (found != topics_.end() && SteadyMillis() - found->second.described_at > kRulesFreshness) {
    // One short try, as rows can gather while the brokers are away.
    const StatusOr<TopicRules> rules = client_->DescribeTopic(found->first, {.limit = 0});
    found->second.described_at = SteadyMillis();
    if (rules.ok()) found->second.rules = *rules;
    if (absl::IsNotFound(rules.status())) topics_.erase(found);
  }
  WEIR_ASSIGN_OR_RETURN(const Topic* const topic, FindTopic(name));
  return topic->rules;
}

StatusOr<KafkaProducer::Topic*> KafkaProducer::FindTopic(std::string_view name) {
  if (const auto found = topics_.find(name); found != topics_.end()) return &found->second;
  const std::string owned_name(name);
  WEIR_ASSIGN_OR_RETURN(rd_kafka_topic_t* const handle, client_->Topic(owned_name));
  WEIR_RETURN_IF_ERROR(AwaitTopic(owned_name));
  TopicRules rules;
  // Another broker may not have heard of a new topic yet.
  WEIR_RETURN_IF_ERROR(client_->Persist(fmt::format("write to topic '{}'", name), patience_, [&](int /*timeout*/) {
    const StatusOr<TopicRules> described = client_->DescribeTopic(owned_name, patience_);
    rules = described.value_or(rules);
    return absl::IsNotFound(described.status()) ? Unavailable("it is still being created") : described.status();
  }));
  return &topics_.emplace(name, Topic{handle, rules, SteadyMillis()}).first->second;
}

Status KafkaProducer::AwaitTopic(const std::string& name) {
  // A broker calls a topic unknown while it creates it, too. The longer wait ends before `patience_` does.
  constexpr Millis kShortWait = 5000;
  constexpr Millis kLongWait = 50'000;
  const bool is_first = std::exchange(identity_.untried, false);
  const Millis give_up_at = SteadyMillis() + (is_first ? kShortWait : kLongWait);
  std::unique_ptr<KafkaClient> creator;
  return client_->Persist(fmt::format("write to topic '{}'", name), patience_, [&](int timeout) -> Status {
    WEIR_ASSIGN_OR_RETURN(rd_kafka_topic_t * topic, client_->Topic(name));
    const rd_kafka_resp_err_t code = AskAbout(*client_, topic, timeout);
    if (code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return client_->Error(code);
    if (!creator) {
      WEIR_ASSIGN_OR_RETURN(creator,
                            KafkaClient::Make(table_.properties, {.defaults = {{"allow.auto.create.topics", "true"}}}));
    }
    WEIR_ASSIGN_OR_RETURN(topic, creator->Topic(name));
    const bool is_denied = AskAbout(*creator, topic, timeout) == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    if (SteadyMillis() < give_up_at && !(is_denied && is_first)) return client_->Error(code);
    if (is_denied)
      return NotFound("there is no such topic; create it, or grant this user Create on it, or correct 'topic'");
    return NotFound("there is no such topic, and the broker does not create it; create it, or correct 'topic'");
  });
}

Status KafkaProducer::Send(std::span<const KafkaRecord> records) {
  while (!records.empty()) {
    WEIR_ASSIGN_OR_RETURN(Topic* const topic, FindTopic(records[0].topic));
    WEIR_ASSIGN_OR_RETURN(const size_t queued, Queue(*topic, records));
    records = records.subspan(queued);
    if (queued > 0) continue;
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    rd_kafka_poll(client_->handle(), 2);
    WEIR_RETURN_IF_ERROR(client_->DeliveryError());
  }
  return client_->DeliveryError();
}

StatusOr<size_t> KafkaProducer::Queue(Topic& topic, std::span<const KafkaRecord> records) {
  // A topic that takes less than a batch is given no more than its limit between two flushes.
  if (topic.rules.max_bytes < batch_bytes_) {
    records = records.first(1);
    if (topic.unflushed_bytes + BatchBytesOf(records[0]) > topic.rules.max_bytes) WEIR_RETURN_IF_ERROR(Flush());
    topic.unflushed_bytes += BatchBytesOf(records[0]);
  }
  return HasMetadata(records[0]) ? QueueWithMetadata(topic.handle, records[0]) : QueuePlain(topic.handle, records);
}

StatusOr<size_t> KafkaProducer::QueuePlain(rd_kafka_topic_t* topic, std::span<const KafkaRecord> records) {
  std::array<rd_kafka_message_t, kRecordsQueuedAtOnce> messages;
  size_t count = 0;
  for (const KafkaRecord& record : records.first(std::min(records.size(), messages.size()))) {
    if (HasMetadata(record) || !SameBytes(record.topic, records[0].topic)) break;
    messages[count++] = {.payload = PointerTo(record.value),
                         .len = record.value.value_or("").size(),
                         .key = PointerTo(record.key),
                         .key_len = record.key.value_or("").size()};
  }
  // Once the queue is full, it takes none of the later messages, so their order holds.
  const size_t queued =
      rd_kafka_produce_batch(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, messages.data(), count);
  for (size_t i = 0; i < count && queued < count; ++i) WEIR_RETURN_IF_ERROR(Refusal(messages[i].err, records[0].topic));
  return queued;
}

StatusOr<size_t> KafkaProducer::QueueWithMetadata(rd_kafka_topic_t* topic, const KafkaRecord& record) {
  rd_kafka_headers_t* headers = record.headers.empty() ? nullptr : rd_kafka_headers_new(4);
  for (ByteReader reader(record.headers); !reader.rest().empty();) {
    const KafkaHeader header = ReadHeader(reader);
    rd_kafka_header_add(headers, header.name.data(), header.name.size(), PointerTo(header.value),
                        header.value.value_or("").size());
  }
  const rd_kafka_resp_err_t code =
      rd_kafka_producev(client_->handle(), RD_KAFKA_VTYPE_RKT, topic, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
                        RD_KAFKA_VTYPE_KEY, PointerTo(record.key), record.key.value_or("").size(), RD_KAFKA_VTYPE_VALUE,
                        PointerTo(record.value), record.value.value_or("").size(), RD_KAFKA_VTYPE_TIMESTAMP,
                        record.timestamp, RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_END);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return 1;
  if (headers != nullptr) rd_kafka_headers_destroy(headers);
  WEIR_RETURN_IF_ERROR(Refusal(code, record.topic));
  return 0;
}

Status KafkaProducer::Refusal(int code, std::string_view topic) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR__QUEUE_FULL) return OkStatus();
  // An earlier message may be the cause.
  WEIR_RETURN_IF_ERROR(client_->DeliveryError());
  std::array<char, 512> reason{};
  if (code == RD_KAFKA_RESP_ERR__FATAL) code = rd_kafka_fatal_error(client_->handle(), reason.data(), reason.size());
  return Annotate(client_->Error(code, reason.data()), fmt::format("cannot write to topic '{}'", topic));
}

Status KafkaProducer::Flush() {
  // Messages have a timeout of their own.
  const Patience patience = {.limit = kMaxTime};
  WEIR_RETURN_IF_ERROR(client_->Persist("write to Kafka", patience, [&](int timeout) {
    return client_->Error(rd_kafka_flush(client_->handle(), timeout));
  }));
  for (auto& [name, topic] : topics_) topic.unflushed_bytes = 0;
  return client_->DeliveryError();
}

Status KafkaProducer::Transact(std::string_view records, const TopicNames& marker_topics, int64_t marker) {
  const std::string action =
      fmt::format("commit a transaction of '{}' to {}", identity_.transactional_id, TopicsText(marker_topics));
  const auto begin = [&] {
    return Annotate(TransactionError(*client_, rd_kafka_begin_transaction(client_->handle())), "cannot " + action);
  };
  WEIR_RETURN_IF_ERROR(begin());
  in_transaction_ = true;
  Status status = ForEachPart(records, [&](std::span<const KafkaRecord> part) { return Send(part); });
  if (status.ok()) status = MarkAndCommit(marker_topics, marker, action);
  in_transaction_ = !status.ok();
  if (status.ok()) return status;
  // One error brings on others. Within a transaction, `begin` only tells what has spoilt it.
  for (const Status& cause : {client_->DeliveryError(), status, begin()}) {
    if (IsPermanent(cause)) return cause;
  }
  WEIR_RETURN_IF_ERROR(client_->DeliveryError());
  return status;
}

Status KafkaProducer::MarkAndCommit(const TopicNames& marker_topics, int64_t marker, std::string_view action) {
  // A group that nobody has joined takes offsets from anyone.
  const std::unique_ptr<rd_kafka_consumer_group_metadata_t, decltype(&rd_kafka_consumer_group_metadata_destroy)> group(
      rd_kafka_consumer_group_metadata_new(identity_.transactional_id.c_str()),
      rd_kafka_consumer_group_metadata_destroy);
  const std::unique_ptr<rd_kafka_topic_partition_list_t, decltype(&rd_kafka_topic_partition_list_destroy)> offsets(
      rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
  for (const std::string& topic : marker_topics)
    rd_kafka_topic_partition_list_add(offsets.get(), topic.c_str(), 0)->offset = marker;
  WEIR_RETURN_IF_ERROR(client_->Persist(action, patience_, [&](int timeout) {
    return TransactionError(
        *client_, rd_kafka_send_offsets_to_transaction(client_->handle(), offsets.get(), group.get(), timeout));
  }));
  return client_->Persist(action, patience_, [&](int timeout) {
    return TransactionError(*client_, rd_kafka_commit_transaction(client_->handle(), timeout));
  });
}

}  // namespace weir
